/* The prefix: the system facts and this turn's tools. It is the attention sink, so no later token
 * overwrites it in the cache, and going back to it takes only the head of the state. */
#include "../model/baked.h"
#include "dialogue.h"

enum { RETRIEVED = 5 };

static void add_tool(struct ng_buffer *tools, const struct ng_tool *tool) {
  ng_buffer_append(tools, &tool, sizeof(const struct ng_tool *));
}

bool ng_retrieves(const struct ng_dialogue *dialogue) {
  return !dialogue->extraction.tools && dialogue->declared.count > RETRIEVED &&
         ng_model.description.embedding_size;
}

/* A text that is longer than the context is embedded by its start. */
int ng_embed_text(ng_session *session, const char *text, float *embedding) {
  const struct ng_tokenizer *tokenizer = ng_language.tokenizer;
  struct ng_buffer *ids = &session->part->dialogue->scratch;
  int status = ng_check_text(session, text);
  if (status)
    return status;
  ng_buffer_clear(ids);
  ng_add_id(ids, tokenizer->bos);
  ng_encode(tokenizer,
            (struct ng_passage[]){{" ", tokenizer->dummy_prefix && *text, true}, ng_plain(text)}, 2,
            ids);
  size_t context = ng_model.description.context;
  return ids->failed
             ? ng_out_of_memory(session)
             : ng_embed_ids(session, ids->data, ng_count(ids) < context ? ng_count(ids) : context,
                            0, embedding);
}

/* The buffer has one more row, for the request. */
int ng_embed_tools(ng_session *session) {
  struct ng_dialogue *dialogue = session->part->dialogue;
  struct ng_buffer *embeddings = &dialogue->embeddings;
  size_t row = ng_model.description.embedding_size * sizeof(float),
         count = dialogue->declared.count, size = 0;
  if (embeddings->size)
    return NG_OK;
  ng_buffer_clear(embeddings);
  if (!ng_buffer_reserve(embeddings, (count + 1) * row))
    return ng_out_of_memory(session);
  const void *baked = ng_baked(NG_BAKED_EMBEDDINGS, &size);
  ng_buffer_append(embeddings, baked, dialogue->baked ? size : 0);
  for (size_t i = embeddings->size / row; i < count; i++) {
    int status = ng_embed_text(session, dialogue->declared.tools[i].text,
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

/* Names settle a tie, so that the order of the list cannot. */
static bool is_nearer(struct match a, struct match b) {
  return !b.tool || a.nearness > b.nearness ||
         (a.nearness == b.nearness && strcmp(a.tool->name, b.tool->name) < 0);
}

static int retrieve(ng_session *session, const char *request) {
  struct ng_dialogue *dialogue = session->part->dialogue;
  const struct ng_toolset *set = &dialogue->declared;
  size_t size = ng_model.description.embedding_size;
  int status = ng_embed_tools(session);
  float *rows = dialogue->embeddings.data;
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
        add_tool(&dialogue->trial, &set->tools[i]);
  return NG_OK;
}

/* Moves past the list's next name, and gives it without the spaces around it. */
static struct ng_passage next_name(const char **list) {
  struct ng_passage name = {*list, strcspn(*list, ","), false};
  *list += name.size + (name.text[name.size] == ',');
  return ng_trim(name);
}

static bool is_named(const struct ng_tool *tool, struct ng_passage name) {
  return strlen(tool->name) == name.size && memcmp(tool->name, name.text, name.size) == 0;
}

static int select_named(ng_session *session, const struct ng_toolset *set, const char *named) {
  for (const char *list = named; list && *list;) {
    struct ng_passage name = next_name(&list);
    size_t i = 0;
    while (i < set->count && !is_named(&set->tools[i], name))
      i++;
    if (i == set->count)
      return ng_fail(session, NG_BAD_ARGUMENT, "there is no tool named '%.*s'",
                     name.size < 60 ? (int)name.size : 60, name.text);
  }
  for (size_t i = 0; i < set->count; i++) {
    bool wanted = !named;
    for (const char *list = named; !wanted && *list;)
      wanted = is_named(&set->tools[i], next_name(&list));
    if (wanted)
      add_tool(&session->part->dialogue->trial, &set->tools[i]);
  }
  return NG_OK;
}

static void render(const struct ng_part *part) {
  const struct ng_tokenizer *tokenizer = ng_language.tokenizer;
  struct ng_dialogue *dialogue = part->dialogue;
  struct ng_buffer *tools = &dialogue->scratch;
  ng_buffer_clear(tools);
  ng_buffer_add(tools, "[");
  for (size_t i = 0; i < ng_tool_count(&dialogue->trial); i++) {
    ng_buffer_add(tools, i ? "," : "");
    ng_buffer_add(tools, ng_tool_at(&dialogue->trial, i)->text);
  }
  ng_buffer_add(tools, "]");
  struct ng_passage system = ng_trim(ng_plain(part->system.data ? part->system.data : ""));
  const struct ng_passage passages[] = {ng_marked(tokenizer->dummy_prefix ? " " : ""),
                                        ng_marked(system.size ? "<|im_start|>system\n" : ""),
                                        system,
                                        ng_marked(system.size ? "<|im_end|>\n" : ""),
                                        ng_marked("<|im_start|>user\n<tools>"),
                                        {tools->data, tools->size, false},
                                        ng_marked("</tools>")};
  ng_buffer_clear(&dialogue->prefix);
  ng_add_id(&dialogue->prefix, tokenizer->bos);
  ng_encode(tokenizer, passages, sizeof passages / sizeof *passages, &dialogue->prefix);
  dialogue->prefix.failed |= tools->failed || dialogue->trial.failed;
}

static bool is_equal(const struct ng_buffer *a, const struct ng_buffer *b) {
  return a->size == b->size && (!a->size || memcmp(a->data, b->data, a->size) == 0);
}

int ng_plan_prefix(ng_session *session, const char *request, const char *named) {
  struct ng_dialogue *dialogue = session->part->dialogue;
  const struct ng_toolset *set =
      dialogue->extraction.tools ? &dialogue->extraction : &dialogue->declared;
  int status = NG_OK;
  if (!set->tools)
    return ng_fail(session, NG_BAD_ARGUMENT,
                   "there are no tools to call: give them (--tools), or put `tools` in the spec");
  ng_buffer_clear(&dialogue->trial);
  if (!request && !named && dialogue->offered.size)
    ng_buffer_append(&dialogue->trial, dialogue->offered.data, dialogue->offered.size);
  else if (!named && ng_retrieves(dialogue))
    status = retrieve(session, request ? request : "");
  else
    status = select_named(session, set, named);
  if (status)
    return status;
  render(session->part);
  size_t count = ng_count(&dialogue->prefix), limit = ng_model.description.max_prefix;
  if (dialogue->prefix.failed || !ng_buffer_reserve(&session->part->cached, dialogue->prefix.size))
    return ng_out_of_memory(session);
  if (count > limit)
    return ng_fail(session, NG_CONTEXT_OVERFLOW,
                   "context overflow: the system facts and tools take %zu tokens, past the limit "
                   "of %zu (max_prefix)",
                   count, limit);
  if (ng_tool_count(&dialogue->trial) > NG_MAX_KEYS)
    return ng_fail(session, NG_CONTEXT_OVERFLOW,
                   "context overflow: one turn may offer up to %d tools", NG_MAX_KEYS);
  return NG_OK;
}

bool ng_has_prefix(const ng_session *session) {
  return ng_position(session) && is_equal(&session->part->cached, &session->part->dialogue->prefix);
}

int ng_enter_prefix(ng_session *session) {
  struct ng_part *part = session->part;
  struct ng_dialogue *dialogue = part->dialogue;
  const struct ng_buffer *prefix = &dialogue->prefix;
  size_t count = ng_count(prefix), head = ng_model.caches[0].offset, baked = 0;
  if (is_equal(&part->cached, prefix)) {
    memcpy(session->machine.state, dialogue->after_prefix, head);
    return 0;
  }
  ng_baked(NG_BAKED_IDS, &baked);
  if (baked == prefix->size && ng_load_baked(session, prefix->data, count)) {
    count = 0;
  } else {
    *session->machine.state =
        (struct ng_cursor){0, (uint32_t)count,
                           ng_model.description.has_confidence ? NG_HEAD_CONFIDENCE : NG_HEAD_NONE};
    if (ng_prefill(session, prefix->data, count, NULL))
      return NG_INTERRUPTED;
    ng_buffer_append(&part->cached, prefix->data, prefix->size);
  }
  memcpy(dialogue->after_prefix, session->machine.state, head);
  return (int)count;
}
