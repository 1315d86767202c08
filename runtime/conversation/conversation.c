/* Opens, resets and closes a session's conversation, and changes its settings: the system
 * message, the tools, the schema and the sampler's. */
#include "conversation.h"

#include "../model/baked.h"
#include "../support/hash.h"
#include "../support/utf8.h"
#ifdef NG_HAS_DRAFT_MODEL
#include "../session/draft_model.h"
#endif

enum { MAX_TEXT_BYTES = 16 << 20, TEST_TOKENS = 72 };

static bool thinks_by_default(void) {
  if (!ng_model.description.thinks)
    return ng_model.description.always_thinks ||
           (ng_language.chat && ng_language.chat->flags & NG_CHAT_THINKS);
  return !(ng_language.chat->flags & NG_CHAT_THINKING_OFF);
}

static bool open_conversation(ng_session *session) {
  const ng_description *model = &ng_model.description;
  struct ng_conversation *conversation = session->conversation = calloc(1, sizeof *conversation);
  if (!conversation)
    return false;
  struct ng_sampler *sampler = &conversation->decoder.sampler;
  conversation->session = session;
  conversation->state = calloc(1, ng_protocol.state_bytes);
  conversation->settings = (ng_query){.speculate = NG_MAX_DRAFTS,
                                      .min_confidence = ng_language.least_confidence,
                                      .thinks = thinks_by_default()};
  sampler->query = &conversation->settings;
  ng_start_output(&conversation->decoder);
  ng_start_drafter(&conversation->decoder.drafter);
#ifdef NG_HAS_DRAFT_MODEL
  if (!ng_open_draft_model(&conversation->decoder.drafter, session))
    return false;
#endif
  sampler->sequence = &conversation->sequence;
  sampler->logits = malloc(ng_model.kept * model->vocabulary * sizeof *sampler->logits);
  sampler->weights = malloc(model->vocabulary * sizeof *sampler->weights);
  sampler->candidates = malloc(model->vocabulary * sizeof *sampler->candidates);
  return conversation->state && sampler->logits && sampler->weights && sampler->candidates &&
         ng_open_sequence(&conversation->sequence, session) && !ng_set_system(session, NULL) &&
         !ng_set_tools(session, NULL);
}

static void reset_conversation(ng_session *session) {
  struct ng_conversation *conversation = session->conversation;
  conversation->system = conversation->own_system;
  ng_restart(&conversation->sequence, 0, NG_HEAD_NONE);
  ng_buffer_clear(&conversation->sequence.pending);
  ng_forget_calls(&conversation->offer);
  conversation->has_turns = false;
  conversation->queued = 0;
  ng_start_history(&conversation->history,
                   conversation->has_own_system ? conversation->system.data : NULL);
  ng_protocol.reset(conversation);
}

static void close_conversation(ng_session *session) {
  struct ng_conversation *conversation = session->conversation;
  struct ng_decoder *decoder = &conversation->decoder;
  struct ng_sampler *sampler = &decoder->sampler;
  struct ng_offer *offer = &conversation->offer;
  struct ng_answer_parts *parts = &conversation->parts;
  struct ng_history *history = &conversation->history;
  if (conversation->state)
    ng_protocol.close(conversation);
  ng_arena_free(&offer->declared.arena);
  ng_arena_free(&offer->schema.arena);
  ng_close_sequence(&conversation->sequence);
#ifdef NG_HAS_DRAFT_MODEL
  ng_close_draft_model(&decoder->drafter);
#endif
  ng_stream_free(&sampler->stream);
  ng_free_constraint(&decoder->constraint);
  NG_FREE(parts->thought.data, parts->report.data, parts->call_strings.data, parts->paths.data,
          parts->call_array.data, parts->path_array.data, parts->calls.data, parts->suppressed.data,
          parts->overruled.data);
  NG_FREE(history->system.data, history->messages.data, history->call_ids.data,
          conversation->listed_messages.data, conversation->saved_state.data);
  NG_FREE(offer->embeddings.data, offer->offered.data, offer->trial.data, offer->names.data,
          offer->keys.data, decoder->drafter.forced_text.data, sampler->logits, sampler->weights,
          sampler->candidates, decoder->ids.data, decoder->text.data,

          conversation->own_system.data, conversation->listed_system.data,
          conversation->prompt.data, sampler->own_logits.data, decoder->logprobs.data,
          decoder->stops.tail.data, decoder->stops.in_text.data, sampler->context.data,
          decoder->drafter.forced.data, conversation->state, conversation);
}

/* Hashes the logits of a fixed input, for the self-test. The input is one batch that crosses the
 * end of a block of the KV cache, and then single tokens, so both prefill and decoding are
 * covered. */
static uint64_t hash_logits(ng_session *session) {
  const ng_description *model = &ng_model.description;
  float *logits = session->conversation->decoder.sampler.logits;
  int32_t ids[TEST_TOKENS];
  size_t count = model->context < TEST_TOKENS ? model->context : TEST_TOKENS;
  uint64_t hash = 0;
  for (size_t i = 0; i < count; i++)
    ids[i] = (int32_t)((i + 1) * 7919 % model->vocabulary);
#ifdef NG_EMBEDS
  return ng_hash_embedding(session, ids, count);
#endif
  for (size_t at = 0, batch = count > 4 ? count - 3 : 1; at < count; at += batch, batch = 1) {
    ng_advance(&session->conversation->sequence, ids + at, batch, logits, 1);
    hash = ng_hash(hash, logits, model->vocabulary * sizeof *logits);
  }
  return hash;
}

static int bake(ng_session *session, struct ng_buffer *parts) {
  int status = ng_protocol.bake(session->conversation, parts);
  ng_bake_prefix(&session->conversation->sequence, parts);
#ifdef NG_HAS_DRAFT_MODEL
  ng_bake_draft_model(&session->conversation->decoder.drafter, &session->conversation->sequence,
                      parts);
#endif
  return status;
}

const struct ng_kind ng_kind = {open_conversation, reset_conversation, close_conversation,
                                hash_logits, bake};

int ng_check_text(ng_session *session, const char *text, size_t size) {
  if (!ng_language.tokenizer)
    return ng_fail(session, NG_UNSUPPORTED,
                   "this model was built without a tokenizer, so it takes only token ids");
  if (!text)
    return ng_fail(session, NG_BAD_ARGUMENT, "the text is NULL");
  if (size > MAX_TEXT_BYTES)
    return ng_fail(session, NG_BAD_ARGUMENT, "the text is longer than the limit of 16 MiB");
  size_t valid = ng_utf8_valid(text, size);
  if (valid < size)
    return ng_fail(session, NG_BAD_ARGUMENT, "the text is not UTF-8, at byte %zu", valid + 1);
  return NG_OK;
}

int ng_check_string(ng_session *session, const char *text) {
  return ng_check_text(session, text, text ? strlen(text) : 0);
}

int ng_set_system(ng_session *session, const char *text) {
  struct ng_buffer system = {0};
  size_t size = 0;
  const char *baked = ng_baked(NG_BAKED_SYSTEM, &size);
  int status = text ? ng_check_string(session, text) : NG_OK;
  if (status)
    return status;
  if (text || size)
    ng_buffer_add(&system, text ? text : baked);
  if (system.failed)
    return ng_out_of_memory(session);
  free(session->conversation->own_system.data);
  session->conversation->own_system = system;
  session->conversation->has_own_system = text;
  ng_reset(session);
  return NG_OK;
}

/* Reports the arena's error in compiling `text`, with its line and column. */
static int fail_in(ng_session *session, const struct ng_arena *arena, const char *text) {
  size_t line = 1, column = 1;
  for (size_t at = ng_utf8_bom(text, strlen(text)); at < arena->offset && text[at]; at++) {
    line += text[at] == '\n';
    column = text[at] == '\n' ? 1 : column + ((text[at] & 0xC0) != 0x80);
  }
  return ng_fail(session, NG_BAD_ARGUMENT, "line %zu, column %zu: %s", line, column, arena->error);
}

static bool same_tools(const struct ng_toolset *a, const struct ng_toolset *b) {
  bool same = a->count == b->count;
  for (size_t i = 0; same && i < a->count; i++)
    same = strcmp(a->tools[i].text, b->tools[i].text) == 0;
  return same;
}

int ng_load_tools(ng_session *session, const char *tools, struct ng_toolset *set) {
  size_t size = tools ? strlen(tools) : 0;
  const char *text = tools ? tools : ng_baked(NG_BAKED_TOOLS, &size);
  struct ng_call_style style = {ng_language.snake_case, .chat = ng_language.chat};
  if (ng_language.chat)
    style.arguments_key = ng_language.chat->tool_strings[NG_TOOL_ARGUMENTS_KEY];
  if (tools && !ng_model.description.calls_tools)
    return ng_fail(session, NG_UNSUPPORTED,
                   "this model has no chat template, so it cannot call tools");
  if ((tools || size) && !ng_read_tools(set, text, size, style))
    return fail_in(session, &set->arena, text);
  const struct ng_tool *other =
      ng_find_unlearnt(set, ng_language.learnt_tools, ng_language.learnt_count);
  return other ? ng_fail(session, NG_UNSUPPORTED, NG_UNLEARNT_TOOL, other->name) : NG_OK;
}

int ng_load_schema(ng_session *session, const char *schema, struct ng_toolset *set) {
  bool read = !schema || ng_read_extraction(set, schema, strlen(schema));
  return read ? NG_OK : fail_in(session, &set->arena, schema);
}

static void swap_sets(struct ng_toolset *a, struct ng_toolset *b) {
  struct ng_toolset spare = *a;
  *a = *b;
  *b = spare;
}

void ng_swap_tools(ng_session *session, struct ng_toolset *set, bool from_spec) {
  struct ng_offer *offer = &session->conversation->offer;
  if (!same_tools(set, &offer->declared)) {
    ng_buffer_clear(&offer->embeddings);
    offer->from_spec = from_spec;
  }
  swap_sets(set, &offer->declared);
  ng_reset(session);
}

void ng_swap_schema(struct ng_offer *offer, struct ng_toolset *set) {
  if (set->tools || offer->schema.tools)
    ng_forget_calls(offer);
  swap_sets(set, &offer->schema);
}

int ng_set_tools(ng_session *session, const char *tools) {
  struct ng_toolset set = {0};
  int status = ng_load_tools(session, tools, &set);
  if (!status)
    ng_swap_tools(session, &set, !tools);
  ng_arena_free(&set.arena);
  return status;
}

int ng_set_schema(ng_session *session, const char *schema) {
  struct ng_toolset set = {0};
  int status = ng_load_schema(session, schema, &set);
  if (!status)
    ng_swap_schema(&session->conversation->offer, &set);
  ng_arena_free(&set.arena);
  return status;
}

const char *ng_selected_tools(const ng_session *session) {
  return ng_buffer_text(&session->conversation->offer.names, "[]");
}

static int change_settings(ng_session *session, const ng_query *settings) {
  int status = ng_check_query(session, settings);
  if (!status)
    session->conversation->settings = *settings;
  return status;
}

int ng_set_sampling(ng_session *session, const ng_sampling *sampling) {
  ng_query settings = session->conversation->settings;
  settings.sampling = sampling ? *sampling : (ng_sampling){0};
  return change_settings(session, &settings);
}

int ng_set_min_confidence(ng_session *session, float least) {
  ng_query settings = session->conversation->settings;
  settings.min_confidence = least < 0 ? ng_language.least_confidence : least;
  return change_settings(session, &settings);
}

int ng_set_thinking(ng_session *session, int on) {
  ng_query settings = session->conversation->settings;
  settings.thinks = on;
  return change_settings(session, &settings);
}

void ng_set_speculation(ng_session *session, size_t most) {
  session->conversation->settings.speculate = most;
}

/* A session's listener does not get NG_EVENT_START, which only that of a query does. */
static int pass_event_on(int event, const char *text, size_t size, void *user) {
  const struct ng_conversation *conversation = user;
  return event != NG_EVENT_START &&
         conversation->listener(event, text, size, conversation->listener_user);
}

void ng_set_listener(ng_session *session, ng_listener listener, void *user) {
  struct ng_conversation *conversation = session->conversation;
  conversation->listener = listener;
  conversation->listener_user = user;
  conversation->settings.listener = listener ? pass_event_on : NULL;
  conversation->settings.user = conversation;
}
