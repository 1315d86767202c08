/* A Needle model's turns. */
#include "dialogue.h"

#include "../model/baked.h"
#include "../support/system.h"

enum { HEARD_BYTES = 8192, CLOSING_TOKENS = 2 };

bool ng_dialogue_open(ng_session *session) {
  struct ng_dialogue *dialogue = session->part->dialogue = calloc(1, sizeof *dialogue);
  return dialogue && (dialogue->after_prefix = malloc(ng_model.caches[0].offset)) &&
         !ng_set_tools(session, NULL);
}

void ng_dialogue_reset(struct ng_dialogue *dialogue) {
  ng_buffer_clear(&dialogue->history);
  ng_buffer_clear(&dialogue->heard);
  ng_buffer_clear(&dialogue->offered);
  dialogue->begun = dialogue->called = false;
}

void ng_dialogue_close(struct ng_dialogue *dialogue) {
  void *blocks[] = {dialogue->embeddings.data, dialogue->offered.data, dialogue->trial.data,
                    dialogue->names.data,      dialogue->prefix.data,  dialogue->after_prefix,
                    dialogue->history.data,    dialogue->heard.data,   dialogue->keys.data,
                    dialogue->scratch.data};
  for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++)
    free(blocks[i]);
  ng_arena_free(&dialogue->declared.arena);
  ng_arena_free(&dialogue->extraction.arena);
  free(dialogue);
}

int ng_dialogue_bake(ng_session *session, struct ng_buffer *parts) {
  const struct ng_dialogue *dialogue = session->part->dialogue;
  int status = dialogue->declared.tools ? ng_prepare(session) : NG_OK;
  ng_buffer_append(&parts[NG_BAKED_EMBEDDINGS], dialogue->embeddings.data,
                   dialogue->embeddings.size);
  if (session->part->cached.size)
    ng_enter_prefix(session);
  ng_save_prefix(session, parts);
  return status;
}

static bool same_tools(const struct ng_toolset *a, const struct ng_toolset *b) {
  bool same = a->count == b->count;
  for (size_t i = 0; same && i < a->count; i++)
    same = strcmp(a->tools[i].text, b->tools[i].text) == 0;
  return same;
}

int ng_set_tools(ng_session *session, const char *tools) {
  struct ng_dialogue *dialogue = session->part->dialogue;
  struct ng_toolset set = {0};
  size_t size = tools ? strlen(tools) : 0;
  const char *text = tools ? tools : ng_baked(NG_BAKED_TOOLS, &size);
  if ((tools || size) && !ng_read_tools(&set, text, size, ng_language.generation == 3))
    return ng_fail_in(session, &set.arena, text);
  if (!same_tools(&set, &dialogue->declared)) {
    ng_buffer_clear(&dialogue->embeddings);
    dialogue->baked = !tools;
  }
  ng_arena_free(&dialogue->declared.arena);
  dialogue->declared = set;
  ng_reset(session);
  return NG_OK;
}

int ng_set_schema(ng_session *session, const char *schema) {
  struct ng_dialogue *dialogue = session->part->dialogue;
  struct ng_toolset set = {0};
  if (schema && !ng_read_extraction(&set, schema, strlen(schema)))
    return ng_fail_in(session, &set.arena, schema);
  if (schema || dialogue->extraction.tools) {
    ng_buffer_clear(&dialogue->offered);
    dialogue->called = false;
  }
  ng_arena_free(&dialogue->extraction.arena);
  dialogue->extraction = set;
  return NG_OK;
}

const char *ng_selected_tools(const ng_session *session) {
  const struct ng_buffer *names = &session->part->dialogue->names;
  return names->size && !names->failed ? names->data : "[]";
}

static int check_message(ng_session *session, const char *text) {
  static const char *const markers[] = {"<|im_start|>", "<|im_end|>",  "<think>",     "</think>",
                                        "</tools>",     "<tool_call>", "</tool_call>"};
  int status = ng_check_text(session, text);
  for (size_t i = 0; !status && i < sizeof markers / sizeof *markers; i++)
    if (ng_find_added(ng_language.tokenizer, markers[i]) < 0)
      status = ng_fail(session, NG_UNSUPPORTED, "this model's tokenizer lacks the marker %s",
                       markers[i]);
  return status;
}

int ng_prepare(ng_session *session) {
  struct ng_dialogue *dialogue = session->part->dialogue;
  int status = check_message(session, "");
  if (status || (status = ng_plan_prefix(session, NULL, NULL)))
    return status;
  if (!ng_position(session) && !ng_retrieves(dialogue)) {
    status = ng_enter_prefix(session);
    *session->machine.state = (struct ng_cursor){0}; /* the first turn finds it in the cache */
  }
  return status < 0 ? status : (int)ng_count(&dialogue->prefix);
}

struct message {
  const char *text;
  struct ng_json_document json; /* of a result, or of the assistant's calls */
};

/* A text is a result only if it is JSON and answers a call. */
static struct message read_message(const struct ng_dialogue *dialogue, const char *text,
                                   bool from_assistant) {
  return (struct message){text, dialogue->called || from_assistant
                                    ? ng_json_parse(text, strlen(text))
                                    : (struct ng_json_document){0}};
}

/* Appends a message, and the opening of the answer if it is the user's. */
static void render(struct ng_dialogue *dialogue, const struct message *message, bool from_assistant,
                   struct ng_buffer *ids) {
  struct ng_buffer *compact = &dialogue->scratch;
  bool json = message->json.root;
  ng_buffer_clear(compact);
  if (json)
    ng_json_write(compact, message->json.root);
  const struct ng_passage passages[] = {
      ng_marked(from_assistant    ? "<tool_call>"
                : json            ? "\n<|im_start|>tool\n<tool_result>"
                : dialogue->begun ? "\n<|im_start|>user\n"
                                  : "\n"),
      json ? (struct ng_passage){compact->data, compact->size, false} : ng_plain(message->text),
      ng_marked(from_assistant ? "</tool_call>"
                : json         ? "</tool_result>"
                               : ""),
      ng_marked(from_assistant ? "<|im_end|>" : "<|im_end|>\n<|im_start|>assistant\n")};
  ng_encode(ng_language.tokenizer, passages, sizeof passages / sizeof *passages, ids);
  ids->failed |= compact->failed;
}

static void hear_value(struct ng_buffer *heard, const struct ng_json *value) {
  ng_fold(heard, value->key, value->key_size);
  ng_buffer_add(heard, "\n");
  ng_fold(heard, value->text, value->text ? value->size : 0);
  ng_buffer_add(heard, "\n");
  for (const struct ng_json *child = value->first; child; child = child->next)
    hear_value(heard, child);
}

static void hear(struct ng_dialogue *dialogue, const struct message *message) {
  ng_buffer_keep_last(&dialogue->heard, HEARD_BYTES);
  hear_value(&dialogue->heard,
             message->json.root
                 ? message->json.root
                 : &(struct ng_json){.text = message->text, .size = strlen(message->text)});
  dialogue->begun = true;
}

static void offer_trial(struct ng_dialogue *dialogue) {
  struct ng_buffer spare = dialogue->offered;
  dialogue->offered = dialogue->trial;
  dialogue->trial = spare;
  ng_buffer_clear(&dialogue->names);
  ng_buffer_add(&dialogue->names, "[");
  for (size_t i = 0; i < ng_tool_count(&dialogue->offered); i++) {
    const char *name = ng_tool_at(&dialogue->offered, i)->name;
    ng_buffer_add(&dialogue->names, i ? "," : "");
    ng_json_quote(&dialogue->names, name, strlen(name));
  }
  ng_buffer_add(&dialogue->names, "]");
}

/* Puts what is pending and the message in the part's prompt, and chooses its tools. Stores the room
 * that is left for an answer. */
static int plan_turn(ng_session *session, const struct message *message, bool from_assistant,
                     const char *named, size_t *room) {
  struct ng_part *part = session->part;
  struct ng_dialogue *dialogue = part->dialogue;
  ng_start_prompt(part);
  render(dialogue, message, from_assistant, &part->prompt);
  size_t count = ng_count(&part->prompt) + CLOSING_TOKENS;
  int status = part->prompt.failed ? ng_out_of_memory(session)
                                   : ng_check_room(session, &(struct ng_cursor){0}, count);
  if (status ||
      (status = ng_plan_prefix(session, message->json.root ? NULL : message->text, named)))
    return status;
  uint32_t prefix = (uint32_t)ng_count(&dialogue->prefix);
  struct ng_cursor cursor = {prefix, prefix, 0};
  if ((status = ng_check_room(session, &cursor, count)))
    return status;
  *room = ng_room(&cursor) - count;
  return NG_OK;
}

static void show_names(const struct ng_toolset *set, const struct ng_json *calls) {
  for (const struct ng_json *call = calls ? calls->first : NULL; call; call = call->next) {
    struct ng_json *name = (struct ng_json *)ng_json_get(call, "name");
    for (size_t i = 0; name && i < set->count; i++)
      if (ng_json_is(name, set->tools[i].name))
        name->size = strlen(name->text = set->tools[i].shown);
  }
}

int ng_add_message(ng_session *session, int from_assistant, const char *text) {
  struct ng_part *part = session->part;
  size_t room = 0;
  int status = check_message(session, text);
  if (status)
    return status;
  struct message message = read_message(part->dialogue, text, from_assistant);
  const struct ng_json *calls = from_assistant ? message.json.root : NULL;
  show_names(&part->dialogue->declared, calls);
  if (from_assistant && (!calls || calls->type != NG_JSON_ARRAY))
    status =
        ng_fail(session, NG_BAD_ARGUMENT, "an assistant's message must be a JSON list of calls");
  else if (!(status = plan_turn(session, &message, from_assistant, NULL, &room))) {
    struct ng_buffer spare = part->pending;
    part->pending = part->prompt;
    part->prompt = spare;
    part->dialogue->called = calls && calls->size;
    offer_trial(part->dialogue);
    if (!from_assistant)
      hear(part->dialogue, &message);
  }
  ng_json_free(&message.json);
  return status;
}

int ng_add_system(ng_session *session, const char *text) {
  (void)text;
  return ng_fail(session, NG_UNSUPPORTED, "Needle takes system facts only at the start");
}

int ng_reply(ng_session *session, const char *start, const ng_options *options, ng_answer *answer) {
  (void)start, (void)options, (void)answer;
  return ng_fail(session, NG_UNSUPPORTED, "Needle answers only a user's or a tool's message");
}

/* Feeds the part's prompt. A new prefix comes first, with as much of the conversation as the window
 * shows; then the prompt is made to list those too. Returns how many tokens were computed, or
 * NG_INTERRUPTED. */
static int feed_prompt(ng_session *session) {
  struct ng_part *part = session->part;
  struct ng_dialogue *dialogue = part->dialogue;
  struct ng_buffer *history = &dialogue->history;
  ng_buffer_keep_last(history, ng_model.description.window * sizeof(int32_t));
  size_t earlier = history->size, known = ng_count(history);
  int count = 0;
  ng_buffer_append(history, part->prompt.data, part->prompt.size);
  if (history->failed)
    return 0;
  if (!ng_has_prefix(session) || ng_position(session) > INT32_MAX) {
    known = 0;
    count = ng_enter_prefix(session);
    ng_buffer_clear(&part->prompt);
    ng_buffer_append(&part->prompt, dialogue->prefix.data, dialogue->prefix.size);
    ng_buffer_append(&part->prompt, history->data, history->size);
  }
  size_t fresh = ng_count(history) - known;
  if (count < 0 || ng_prefill(session, (int32_t *)history->data + known, fresh, part->logits)) {
    history->size = earlier;
    *session->machine.state = (struct ng_cursor){0}; /* the next turn reads the history again */
    return NG_INTERRUPTED;
  }
  ng_buffer_clear(&part->pending);
  return count + (int)fresh;
}

static int answer_turn(ng_session *session, const struct message *message,
                       const ng_options *options, size_t room, struct ng_outcome *outcome) {
  struct ng_part *part = session->part;
  if (ng_language.generation == 3)
    ng_encode(ng_language.tokenizer, (struct ng_passage[]){ng_marked("<think>\n")}, 1,
              &part->prompt);
  double start = ng_seconds(), count = feed_prompt(session), middle = ng_seconds();
  if (count < 0)
    return NG_INTERRUPTED;
  offer_trial(part->dialogue);
  hear(part->dialogue, message);
  ng_decode_calls(session, options, room, outcome);
  double end = ng_seconds();
  outcome->prefill_rate = middle > start ? count / (middle - start) : 0;
  outcome->decode_rate = end > middle ? (double)ng_count(&part->answer) / (end - middle) : 0;
  if (outcome->ending == NG_ENDED_BY_CONTEXT)
    ng_fail(session, NG_CONTEXT_OVERFLOW,
            "context overflow: the answer was cut at the context of %zu (max_seq_len)",
            ng_model.description.context);
  return NG_OK;
}

int ng_chat(ng_session *session, const char *text, const ng_options *options, ng_answer *answer) {
  struct ng_part *part = session->part;
  struct ng_dialogue *dialogue = part->dialogue;
  size_t room = 0;
  int status = check_message(session, text);
  if (status || (status = ng_check_options(session, &options)))
    return status;
  struct message message = read_message(dialogue, text, false);
  struct ng_outcome outcome = {NG_ENDED_BY_CONTEXT, .after_result = message.json.root};
  status = plan_turn(session, &message, false, options->tools, &room);
  ng_buffer_clear(&part->answer);
  if (!status)
    status = answer_turn(session, &message, options, room, &outcome);
  ng_json_free(&message.json);
  if (status && status != NG_CONTEXT_OVERFLOW)
    return status;
  bool called = ng_report(session, outcome.after_result ? NULL : text, &outcome);
  free(outcome.reasoning.data);
  if (part->text.failed || part->prompt.failed || part->answer.failed || part->pending.failed ||
      dialogue->history.failed) {
    ng_reset(session);
    return ng_fail(session, NG_OUT_OF_MEMORY, "out of memory, and the conversation is lost");
  }
  dialogue->called = status ? dialogue->called : called;
  ng_describe_answer(part, outcome.ending, answer);
  if (options->callback && outcome.ending != NG_ENDED_BY_CALLBACK)
    options->callback(part->text.data, part->text.size, options->user);
  return status;
}
