/* A chat model's conversation: renders messages by its template. */
#include "../grammar/dialect.h"
#include "../model/baked.h"
#include "../session/text.h"

#define NO_TAIL SIZE_MAX

struct ng_dialogue {
  struct ng_arena arena;
  const struct ng_rule *schema;
  bool answered; /* an assistant's turn is still to be closed */
  /* The text of the sequence from `start` on, while that is `end` ids long; and with a new message.
   */
  struct ng_tail tail, trial;
  size_t start, end;
};

bool ng_dialogue_open(ng_session *session) {
  session->part->dialogue = calloc(1, sizeof(struct ng_dialogue));
  return session->part->dialogue &&
         ng_buffer_reserve(&session->part->cached, ng_model.description.context * sizeof(int32_t));
}

void ng_dialogue_reset(struct ng_dialogue *dialogue) {
  dialogue->answered = false;
  dialogue->end = NO_TAIL;
}

void ng_dialogue_close(struct ng_dialogue *dialogue) {
  ng_arena_free(&dialogue->arena);
  ng_free_tail(&dialogue->tail);
  ng_free_tail(&dialogue->trial);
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

static size_t length_of(const ng_session *session) {
  return ng_position(session) + ng_count(&session->part->pending);
}

/* What comes before a message: the start of the chat, or the end of the last answer. */
static void lead_in(const ng_session *session, struct ng_passages *passages) {
  if (session->part->dialogue->answered)
    ng_add_string(ng_language.chat, NG_CHAT_ASSISTANT_AFTER, passages);
  else if (!length_of(session))
    ng_open_chat(ng_language.chat, session->part->system.data, passages);
}

/* Where the part's prompt goes in the sequence, and where in that the trial's ids start. */
struct places {
  uint32_t prompt;
  size_t trial;
};

/* Puts what is pending and the passages in the part's prompt. They are encoded together with the
 * tail, so that the ids are those of the conversation as one text. */
static struct places render(ng_session *session, const struct ng_passages *passages) {
  struct ng_part *part = session->part;
  struct ng_dialogue *dialogue = part->dialogue;
  size_t length = length_of(session), position = ng_position(session);
  bool has_tail = dialogue->end == length;
  size_t start = has_tail ? dialogue->start : length;
  position = start < position ? start : position;
  ng_buffer_clear(&part->prompt);
  ng_buffer_append(&part->prompt, part->pending.data, (start - position) * sizeof(int32_t));
  ng_copy_tail(&dialogue->trial, has_tail ? &dialogue->tail : &(struct ng_tail){.inside = length});
  ng_extend_tail(&dialogue->trial, passages->items, passages->count);
  size_t open = ng_encode_tail(ng_language.tokenizer, &dialogue->trial, &part->prompt);
  return (struct places){(uint32_t)position, position + ng_count(&part->prompt) - open};
}

static void keep_trial(ng_session *session, size_t start) {
  struct ng_dialogue *dialogue = session->part->dialogue;
  struct ng_tail spare = dialogue->tail;
  dialogue->tail = dialogue->trial;
  dialogue->trial = spare;
  dialogue->start = start;
  dialogue->end = length_of(session);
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
    status = ng_advance_prompt(session, part->prompt.data, count);
    session->machine.state->position = 0; /* the first turn finds it in the cache */
  }
  return status ? status : (int)count;
}

static int add_passages(ng_session *session, const struct ng_passages *passages) {
  struct ng_part *part = session->part;
  struct places places = render(session, passages);
  struct ng_cursor cursor = {.position = places.prompt};
  if (part->prompt.failed)
    return ng_out_of_memory(session);
  int status = ng_check_room(session, &cursor, ng_count(&part->prompt));
  if (status)
    return status;
  struct ng_buffer spare = part->pending;
  part->pending = part->prompt;
  part->prompt = spare;
  *session->machine.state = cursor;
  part->dialogue->answered = false;
  keep_trial(session, places.trial);
  return NG_OK;
}

int ng_add_message(ng_session *session, int from_assistant, const char *text) {
  struct ng_passages passages = {0};
  int status = check_message(session, text);
  if (status)
    return status;
  lead_in(session, &passages);
  ng_add_turn(ng_language.chat, from_assistant, text, &passages);
  return add_passages(session, &passages);
}

int ng_add_system(ng_session *session, const char *text) {
  struct ng_passages passages = {0};
  int status = check_message(session, text);
  if (status)
    return status;
  if (!ng_language.chat->aside_before)
    return ng_fail(session, NG_UNSUPPORTED,
                   "this model's chat template has no place for a system message after the start");
  lead_in(session, &passages);
  ng_add_aside(ng_language.chat, text, &passages);
  return add_passages(session, &passages);
}

/* An answer keeps the ids that the model chose, unless the template would show it otherwise than it
 * was written. Then it joins the tail, and the next turn writes it anew. */
static void keep_answer(ng_session *session, size_t start, enum ng_manner manner) {
  struct ng_part *part = session->part;
  struct ng_dialogue *dialogue = part->dialogue;
  struct ng_passage shown = ng_as_shown(ng_language.chat, true, part->text.data);
  dialogue->answered = true;
  dialogue->end = NO_TAIL;
  if (manner == NG_ANSWER_RESUMED || shown.size == part->text.size)
    return;
  ng_extend_tail(&dialogue->trial, &shown, 1);
  if (!dialogue->trial.text.failed)
    keep_trial(session, start);
}

static int answer_passages(ng_session *session, const struct ng_passages *passages,
                           enum ng_manner manner, const ng_options *options, ng_answer *answer) {
  struct ng_dialogue *dialogue = session->part->dialogue;
  struct ng_cursor *cursor = session->machine.state;
  struct places places = render(session, passages);
  uint32_t before = cursor->position;
  cursor->position = places.prompt;
  int status = ng_generate(session, options, manner, dialogue->schema, answer);
  if (!status) {
    keep_answer(session, places.trial, manner);
  } else if (status == NG_INTERRUPTED && places.prompt < before) {
    ng_buffer_clear(
        &session->part->pending); /* the cache has lost the tail, but its text is kept */
    dialogue->end = places.prompt;
  } else {
    cursor->position = before;
  }
  return status;
}

int ng_chat(ng_session *session, const char *text, const ng_options *options, ng_answer *answer) {
  struct ng_passages passages = {0};
  int status = check_message(session, text);
  if (status)
    return status;
  lead_in(session, &passages);
  ng_add_turn(ng_language.chat, false, text, &passages);
  ng_add_string(ng_language.chat, NG_CHAT_ASSISTANT_BEFORE, &passages);
  return answer_passages(session, &passages, NG_ANSWER_NEW, options, answer);
}

int ng_reply(ng_session *session, const char *start, const ng_options *options, ng_answer *answer) {
  struct ng_passages passages = {0};
  int status = check_message(session, start ? start : "");
  if (status)
    return status;
  if (start && !ng_language.chat->resumed_before)
    return ng_fail(session, NG_UNSUPPORTED,
                   "this model's chat template cannot continue an assistant's message");
  if (start && session->part->dialogue->schema)
    return ng_fail(session, NG_UNSUPPORTED,
                   "an assistant's message cannot be continued under a schema");
  lead_in(session, &passages);
  if (start)
    ng_resume_turn(ng_language.chat, start, &passages);
  else
    ng_add_string(ng_language.chat, NG_CHAT_ASSISTANT_BEFORE, &passages);
  return answer_passages(session, &passages, start && *start ? NG_ANSWER_RESUMED : NG_ANSWER_NEW,
                         options, answer);
}
