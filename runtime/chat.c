/* A chat model's conversation: renders messages by its template. */
#include "baked.h"
#include "dialect.h"
#include "text.h"

struct ng_dialogue {
  struct ng_arena arena;
  const struct ng_rule *schema;
  bool answered;            /* an assistant's turn is still to be closed */
  struct ng_buffer revised; /* that answer, if the template would show it otherwise than it was */
  size_t answer_start, answer_end;
};

bool ng_dialogue_open(ng_session *session) {
  session->part->dialogue = calloc(1, sizeof(struct ng_dialogue));
  return session->part->dialogue &&
         ng_buffer_reserve(&session->part->cached, ng_model.description.context * sizeof(int32_t));
}

void ng_dialogue_reset(struct ng_dialogue *dialogue) {
  dialogue->answered = false;
  dialogue->answer_end = 0;
}

void ng_dialogue_close(struct ng_dialogue *dialogue) {
  ng_arena_free(&dialogue->arena);
  free(dialogue->revised.data);
  free(dialogue);
}

int ng_dialogue_bake(ng_session *session, struct ng_buffer *parts) {
  int status = session->part->system.data && !(ng_language.chat->habits & NG_CHAT_DATED)
                   ? ng_prepare(session)
                   : NG_OK;
  ng_save_prefix(session, parts);
  return status;
}

int ng_set_schema(ng_session *session, const char *schema) {
  struct ng_dialogue *dialogue = session->part->dialogue;
  struct ng_arena arena = {0};
  const struct ng_rule *rule = NULL;
  if (schema) {
    struct ng_json_document document = ng_read_schema(&arena, schema, strlen(schema));
    rule = document.root ? ng_compile_schema(&arena, document.root, false) : NULL;
    ng_json_free(&document);
    if (!rule)
      return ng_fail_in(session, &arena, schema);
  }
  ng_arena_free(&dialogue->arena);
  dialogue->arena = arena;
  dialogue->schema = rule;
  return NG_OK;
}

static int check_message(ng_session *session, const char *text) {
  int status = ng_check_text(session, text);
  if (!status && !ng_language.chat)
    return ng_fail(session, NG_UNSUPPORTED,
                   "this model has no chat template: continue the text raw (--raw), or give "
                   "`chat` in the spec");
  if (!status && session->part->system.data && ng_language.chat->habits & NG_CHAT_NO_SYSTEM)
    return ng_fail(session, NG_UNSUPPORTED, "this model's chat template takes no system message");
  return status;
}

/* Puts a message, after what is pending, in the part's prompt. Returns the position that it goes
 * at, which is before the last answer if that is written anew. */
static size_t render(ng_session *session, bool from_assistant, const char *text, bool asks) {
  struct ng_part *part = session->part;
  const struct ng_dialogue *dialogue = part->dialogue;
  struct ng_passages passages = {0};
  size_t position = ng_position(session);
  ng_start_prompt(part);
  if (position && position == dialogue->answer_end) {
    position = dialogue->answer_start;
    ng_buffer_clear(&part->prompt);
    passages.items[passages.count++] = ng_plain(dialogue->revised.data);
  }
  if (dialogue->answered)
    ng_add_string(ng_language.chat, NG_CHAT_ASSISTANT_AFTER, &passages);
  if (!position && !part->pending.size)
    ng_open_chat(ng_language.chat, part->system.data, &passages);
  ng_add_turn(ng_language.chat, from_assistant, text, &passages);
  if (asks)
    ng_add_string(ng_language.chat, NG_CHAT_ASSISTANT_BEFORE, &passages);
  ng_encode(ng_language.tokenizer, passages.items, passages.count, &part->prompt);
  return position;
}

int ng_prepare(ng_session *session) {
  struct ng_part *part = session->part;
  struct ng_passages passages = {0};
  int status = check_message(session, "");
  if (status)
    return status;
  ng_open_chat(ng_language.chat, part->system.data, &passages);
  ng_buffer_clear(&part->prompt);
  ng_encode(ng_language.tokenizer, passages.items, passages.count, &part->prompt);
  size_t count = ng_count(&part->prompt);
  if (part->prompt.failed)
    return ng_out_of_memory(session);
  if ((status = ng_check_room(session, &(struct ng_cursor){0}, count)))
    return status;
  if (count && !ng_position(session)) {
    ng_advance_prompt(session, part->prompt.data, count);
    session->machine.state->position = 0; /* the first turn finds it in the cache */
  }
  return (int)count;
}

int ng_add_message(ng_session *session, int from_assistant, const char *text) {
  struct ng_part *part = session->part;
  int status = check_message(session, text);
  if (status)
    return status;
  struct ng_cursor cursor = {.position = (uint32_t)render(session, from_assistant, text, false)};
  if (part->prompt.failed)
    return ng_out_of_memory(session);
  if ((status = ng_check_room(session, &cursor, ng_count(&part->prompt))))
    return status;
  struct ng_buffer spare = part->pending;
  part->pending = part->prompt;
  part->prompt = spare;
  *session->machine.state = cursor;
  ng_dialogue_reset(part->dialogue);
  return NG_OK;
}

int ng_chat(ng_session *session, const char *text, const ng_options *options, ng_answer *answer) {
  struct ng_part *part = session->part;
  struct ng_dialogue *dialogue = part->dialogue;
  struct ng_cursor *cursor = session->machine.state, before = *cursor;
  int status = check_message(session, text);
  if (status)
    return status;
  cursor->position = (uint32_t)render(session, false, text, true);
  size_t start = cursor->position + ng_count(&part->prompt);
  if ((status = ng_generate(session, options, false, dialogue->schema, answer))) {
    *cursor = before;
    return status;
  }
  struct ng_passage shown = ng_as_shown(ng_language.chat, true, part->text.data);
  ng_buffer_clear(&dialogue->revised);
  ng_buffer_append(&dialogue->revised, shown.text, shown.size);
  dialogue->answered = true;
  dialogue->answer_start = start;
  dialogue->answer_end =
      shown.size < part->text.size && !dialogue->revised.failed ? cursor->position : 0;
  return NG_OK;
}
