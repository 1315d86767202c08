/* A chat model's form of a turn: the strings of its template. */
#include "conversation.h"

#define NO_TAIL SIZE_MAX

struct ng_form_state {
  bool answered; /* an assistant's turn is still to be closed */
  /* The text of the sequence from `start` on, while that is `end` ids long; and the same with the
   * turn in hand, from `trial_start` on. */
  struct ng_tail tail, trial;
  size_t start, end, trial_start;
};

static void reset(struct ng_conversation *conversation) {
  conversation->state->answered = false;
  conversation->state->end = NO_TAIL;
}

static void close_form(struct ng_conversation *conversation) {
  ng_free_tail(&conversation->state->tail);
  ng_free_tail(&conversation->state->trial);
}

static int bake(struct ng_conversation *conversation, struct ng_buffer *parts) {
  (void)parts;
  if (!conversation->system.data || ng_language.chat->habits & NG_CHAT_DATED)
    return NG_OK;
  return ng_prepare(conversation->session);
}

static const char *lacking(const struct ng_conversation *conversation, enum ng_role role) {
  const struct ng_chat_form *chat = ng_language.chat;
  if (!chat)
    return "this model has no chat template: continue the text raw (--raw), or give `chat` in the "
           "spec";
  if (conversation->system.data && chat->habits & NG_CHAT_NO_SYSTEM)
    return "this model's chat template takes no system message";
  if (role == NG_SYSTEM && !chat->aside_before)
    return "this model's chat template has no place for a system message after the start";
  if (role == NG_OPENING && !chat->resumed_before)
    return "this model's chat template cannot continue an assistant's message";
  if (role == NG_OPENING && conversation->offer.schema.tools)
    return "an assistant's message cannot be continued under a schema";
  return NULL;
}

static size_t length_of(const struct ng_conversation *conversation) {
  return ng_position(conversation->session) + ng_count(&conversation->sequence.pending);
}

static void list_passages(const struct ng_conversation *conversation, const struct ng_turn *turn,
                          struct ng_passages *passages) {
  const struct ng_chat_form *chat = ng_language.chat;
  if (turn->role == NG_PREFIX || !length_of(conversation))
    ng_open_chat(chat, conversation->system.data, passages);
  else if (conversation->state->answered)
    ng_add_string(chat, NG_CHAT_ASSISTANT_AFTER, passages);
  if (turn->role == NG_SYSTEM)
    ng_add_aside(chat, turn->text, passages);
  if (turn->role == NG_USER || turn->role == NG_ASSISTANT)
    ng_add_turn(chat, turn->role == NG_ASSISTANT, turn->text, passages);
  if (turn->role == NG_OPENING)
    ng_resume_turn(chat, turn->text, passages);
  else if (turn->options)
    ng_add_string(chat, NG_CHAT_ASSISTANT_BEFORE, passages);
}

/* A turn is encoded together with the tail, so that the ids are those of the conversation as one
 * text. Its prompt may thus start before the cursor. */
static int render(struct ng_conversation *conversation, struct ng_turn *turn) {
  struct ng_form_state *state = conversation->state;
  struct ng_buffer *prompt = &conversation->prompt;
  struct ng_passages passages = {0};
  if (lacking(conversation, turn->role))
    return ng_fail(conversation->session, NG_UNSUPPORTED, "%s", lacking(conversation, turn->role));
  list_passages(conversation, turn, &passages);
  if (turn->role == NG_PREFIX) {
    ng_encode(ng_language.tokenizer, passages.items, passages.count, prompt);
    return NG_OK;
  }
  size_t length = length_of(conversation);
  bool has_tail = state->end == length;
  size_t start = has_tail ? state->start : length;
  if (start < turn->cursor.position)
    turn->cursor.position = (uint32_t)start;
  if (!prompt->failed)
    prompt->size = (start - turn->cursor.position) * sizeof(int32_t);
  ng_copy_tail(&state->trial, has_tail ? &state->tail : &(struct ng_tail){.inside = length});
  ng_extend_tail(&state->trial, passages.items, passages.count);
  size_t open = ng_encode_tail(ng_language.tokenizer, &state->trial, prompt);
  state->trial_start = turn->cursor.position + ng_count(prompt) - open;
  return NG_OK;
}

static int feed(struct ng_conversation *conversation, const struct ng_turn *turn) {
  size_t position = ng_position(conversation->session);
  int status = ng_feed_prompt(conversation, turn->cursor, turn->options);
  if (status == NG_INTERRUPTED && turn->cursor.position < position) {
    ng_buffer_clear(&conversation->sequence.pending);
    conversation->state->end =
        turn->cursor.position; /* the tail's ids are lost, but not its text */
  }
  return status;
}

static void keep_trial(struct ng_conversation *conversation) {
  struct ng_form_state *state = conversation->state;
  struct ng_tail spare = state->tail;
  state->tail = state->trial;
  state->trial = spare;
  state->start = state->trial_start;
  state->end = length_of(conversation);
}

static void keep(struct ng_conversation *conversation, const struct ng_turn *turn) {
  conversation->state->answered = turn->options;
  conversation->state->end = NO_TAIL;
  if (turn->options)
    return;
  *conversation->session->machine.state = turn->cursor;
  keep_trial(conversation);
}

/* An answer keeps the ids that the model chose, unless the template would show it otherwise than it
 * was written. Then it joins the tail, and the next turn writes it anew. */
static int answer(struct ng_conversation *conversation, const struct ng_turn *turn, size_t room) {
  const struct ng_buffer *text = &conversation->decoder.text;
  bool resumed = turn->role == NG_OPENING && *turn->text;
  ng_answer_in_text(conversation, resumed ? NG_ANSWER_RESUMED : NG_ANSWER_NEW, room);
  struct ng_passage shown = ng_as_shown(ng_language.chat, true, text->data);
  if (resumed || shown.size == text->size)
    return NG_OK;
  ng_extend_tail(&conversation->state->trial, &shown, 1);
  if (!conversation->state->trial.text.failed)
    keep_trial(conversation);
  return NG_OK;
}

const struct ng_turn_form ng_turn_form = {
    sizeof(struct ng_form_state), reset, close_form, render, feed, keep, answer, NULL, bake};
