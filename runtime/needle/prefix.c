/* Needle's prefix: the system message and the tools of one turn. The prefix is the attention
 * sink, so no later token overwrites it in the KV cache, and going back to it needs only a
 * snapshot of the recurrent state.
 *
 * With more than RETRIEVED tools, a turn is offered only those whose embeddings are nearest to
 * its request's. */
#include "../model/baked.h"
#include "needle.h"

enum { RETRIEVED = 5 };

bool ng_retrieves(const struct ng_offer *offer) {
  return !offer->schema.tools && offer->declared.count > RETRIEVED &&
         ng_model.description.embedding_size;
}

void ng_encode_to_embed(const char *text, struct ng_buffer *ids) {
  const struct ng_tokenizer *tokenizer = ng_language.tokenizer;
  ng_add_id(ids, tokenizer->bos);
  ng_encode(tokenizer,
            (struct ng_passage[]){{" ", tokenizer->dummy_prefix && *text, true}, ng_plain(text)}, 2,
            ids);
}

/* A text that is longer than the context is embedded by its start. */
int ng_embed_text(ng_session *session, const char *text, float *embedding) {
  struct ng_buffer *ids = &session->conversation->state->scratch;
  int status = ng_check_string(session, text);
  if (status)
    return status;
  ng_buffer_clear(ids);
  ng_encode_to_embed(text, ids);
  size_t context = ng_model.description.context;
  return ids->failed
             ? ng_out_of_memory(session)
             : ng_embed_ids(session, ids->data, ng_count(ids) < context ? ng_count(ids) : context,
                            0, embedding);
}

/* Embeds each declared tool, unless that has been done or was baked. The buffer gets room for
 * one more row, which is for the request. */
static int embed_tools(ng_session *session) {
  struct ng_offer *offer = &session->conversation->offer;
  struct ng_buffer *embeddings = &offer->embeddings;
  size_t row = ng_model.description.embedding_size * sizeof(float), count = offer->declared.count,
         size = 0;
  if (embeddings->size)
    return NG_OK;
  ng_buffer_clear(embeddings);
  if (!ng_buffer_reserve(embeddings, (count + 1) * row))
    return ng_out_of_memory(session);
  const void *baked = ng_baked(NG_BAKED_EMBEDDINGS, &size);
  ng_buffer_append(embeddings, baked, offer->from_spec ? size : 0);
  for (size_t i = embeddings->size / row; i < count; i++) {
    int status = ng_embed_text(session, offer->declared.tools[i].text,
                               (float *)((char *)embeddings->data + i * row));
    if (status)
      return status;
  }
  embeddings->size = count * row;
  return NG_OK;
}

struct match {
  const struct ng_tool *tool;
  float nearness;
};

/* A tie is broken by name, so that the order of the list of tools does not matter. */
static bool is_nearer(struct match a, struct match b) {
  return !b.tool || a.nearness > b.nearness ||
         (a.nearness == b.nearness && strcmp(a.tool->name, b.tool->name) < 0);
}

static int retrieve(ng_session *session, const char *request) {
  struct ng_offer *offer = &session->conversation->offer;
  const struct ng_toolset *set = &offer->declared;
  size_t size = ng_model.description.embedding_size;
  int status = embed_tools(session);
  float *rows = offer->embeddings.data;
  if (status || (status = ng_embed_text(session, request, rows + set->count * size)))
    return status;
  struct match best[RETRIEVED] = {0};
  for (size_t i = 0; i < set->count; i++) {
    struct match match = {&set->tools[i], 0};
    for (size_t k = 0; k < size; k++)
      match.nearness += rows[i * size + k] * rows[set->count * size + k];
    for (size_t rank = 0; rank < RETRIEVED && match.tool; rank++)
      if (is_nearer(match, best[rank])) {
        struct match lower = best[rank];
        best[rank] = match;
        match = lower;
      }
  }
  for (size_t i = 0; i < set->count; i++)
    for (size_t rank = 0; rank < RETRIEVED; rank++)
      if (best[rank].tool == &set->tools[i])
        ng_add_tool(&offer->trial, &set->tools[i]);
  return NG_OK;
}

static void render(const struct ng_conversation *conversation) {
  const struct ng_tokenizer *tokenizer = ng_language.tokenizer;
  const struct ng_offer *offer = &conversation->offer;
  struct ng_protocol_state *state = conversation->state;
  struct ng_buffer *tools = &state->scratch;
  ng_buffer_clear(tools);
  ng_buffer_add(tools, "[");
  for (size_t i = 0; i < ng_tool_count(&offer->trial); i++)
    ng_json_print(tools, i ? ",%s" : "%s", ng_tool_at(&offer->trial, i)->text);
  ng_buffer_add(tools, "]");
  struct ng_passage system = ng_trim(ng_plain(ng_buffer_text(&conversation->system, "")));
  const struct ng_passage passages[] = {ng_with_specials(tokenizer->dummy_prefix ? " " : ""),
                                        ng_with_specials(system.size ? "<|im_start|>system\n" : ""),
                                        system,
                                        ng_with_specials(system.size ? "<|im_end|>\n" : ""),
                                        ng_with_specials("<|im_start|>user\n<tools>"),
                                        {tools->data, tools->size, false},
                                        ng_with_specials("</tools>")};
  ng_buffer_clear(&state->prefix);
  ng_add_id(&state->prefix, tokenizer->bos);
  ng_encode(tokenizer, passages, sizeof passages / sizeof *passages, &state->prefix);
  state->prefix.failed |= tools->failed || offer->trial.failed;
}

int ng_plan_prefix(struct ng_conversation *conversation, const char *request, const char *named) {
  ng_session *session = conversation->session;
  struct ng_offer *offer = &conversation->offer;
  const struct ng_protocol_state *state = conversation->state;
  const struct ng_toolset *set = offer->schema.tools ? &offer->schema : &offer->declared;
  int status = NG_OK;
  if (!set->tools)
    return ng_fail(session, NG_BAD_ARGUMENT,
                   "there are no tools to call: give them (--tools), or put `tools` in the spec");
  ng_buffer_clear(&offer->trial);
  if (!request && !named && offer->offered.size)
    ng_buffer_append(&offer->trial, offer->offered.data, offer->offered.size);
  else if (!named && ng_retrieves(offer))
    status = retrieve(session, request ? request : "");
  else
    status = ng_select_named(session, offer, set, named);
  if (status)
    return status;
  render(conversation);
  size_t count = ng_count(&state->prefix), limit = ng_model.description.max_prefix;
  if (state->prefix.failed)
    return ng_out_of_memory(session);
  if (count > limit)
    return ng_fail(session, NG_CONTEXT_OVERFLOW,
                   "context overflow: the system facts and tools take %zu tokens, past the limit "
                   "of %zu (max_prefix)",
                   count, limit);
  if (ng_tool_count(&offer->trial) > NG_MAX_KEYS)
    return ng_fail(session, NG_CONTEXT_OVERFLOW,
                   "context overflow: one turn may offer up to %d tools", NG_MAX_KEYS);
  return NG_OK;
}

/* Returns the head that accumulates its input as the conversation goes on. */
static enum ng_head followed_head(void) {
  return ng_model.description.has_confidence ? NG_HEAD_CONFIDENCE : NG_HEAD_NONE;
}

bool ng_has_prefix(const struct ng_conversation *conversation) {
  const struct ng_cursor *cursor = conversation->session->machine.state;
  const struct ng_buffer *prefix = &conversation->state->prefix;
  return cursor->sink == ng_count(prefix) && cursor->position >= cursor->sink &&
         cursor->head == followed_head() &&
         memcmp(conversation->sequence.log.data, prefix->data, prefix->size) == 0;
}

int ng_enter_prefix(struct ng_conversation *conversation) {
  struct ng_sequence *sequence = &conversation->sequence;
  const struct ng_buffer *prefix = &conversation->state->prefix;
  ng_restart(sequence, ng_count(prefix), followed_head());
  int status = ng_prefill(sequence, prefix->data, ng_count(prefix), false);
  if (!status)
    /* If this fails, the prefix is merely computed again. */
    ng_snapshot(sequence, NG_SINK_SNAPSHOT);
  return status;
}
