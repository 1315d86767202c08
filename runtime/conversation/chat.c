/* The protocol of chat models: renders each turn in the model's chat format, and tokenizes it.
 *
 * The tokens must be those of the whole conversation rendered and tokenized as one text, and yet
 * a turn should cost only what it adds. Two things are therefore kept as text, and encoded again
 * by the next turn. One is the tail, the text since the last special token, because what follows
 * it may change its tokens. The other is the latest messages, because a template may render a
 * message differently once others follow it; transcript.h calls a message "settled" when that
 * can no longer happen. The sequence finds which of the tokens have not changed, and computes
 * only the rest.
 *
 * Rendering again for every message of a long list would take quadratic time, so such messages
 * are queued, and rendered together. */
#include "../prompt/refusals.h"
#include "answer.h"

#define NO_TAIL SIZE_MAX

/* The text whose tokens are in the sequence from position `start` on: the tail of the settled
 * text, and then the messages that are not settled. */
struct rendering {
  struct ng_tail tail;
  struct ng_buffer messages;
  struct ng_transcript_progress progress; /* the renderer's state at the end of the tail */
  enum ng_speaker last;
  size_t start;
};

struct ng_protocol_state {
  struct rendering kept, trial; /* before the current turn, and with it */
  struct ng_buffer queued;      /* packed messages that follow `kept`, and are not rendered yet */
  /* The sequence's length when `kept` was made. If the length has changed since, by an answer or
   * by raw text, or if this is NO_TAIL, then `kept` has no text to continue. */
  size_t end;
  size_t calls; /* how many the last answer made */
};

static void reset(struct ng_conversation *conversation) {
  conversation->state->kept.progress = (struct ng_transcript_progress){0};
  conversation->state->kept.last = NG_BY_NOBODY;
  conversation->state->end = NO_TAIL;
  conversation->state->calls = 0;
  ng_buffer_clear(&conversation->state->queued);
}

/* A passage has a pointer, which a tail does not use, so only its other members are tracked. */
static void track_tail(struct ng_checkpoint *checkpoint, struct ng_tail *tail) {
  const struct ng_passage *saved = tail->passages.data;
  size_t count = ng_track_number(checkpoint, tail->passages.size / sizeof *saved), end = 0;
  ng_track_text(checkpoint, &tail->text);
  NG_TRACK(checkpoint, tail->inside);
  if (checkpoint->restores)
    ng_buffer_clear(&tail->passages);
  for (size_t i = 0; i < count && !checkpoint->saved.failed; i++) {
    struct ng_passage passage = checkpoint->restores ? (struct ng_passage){0} : saved[i];
    NG_TRACK(checkpoint, passage.size);
    NG_TRACK(checkpoint, passage.allow_special);
    NG_REQUIRE(checkpoint, passage.size <= tail->text.size - end &&
                               (((char *)tail->text.data)[end] & 0xC0) != 0x80);
    end += passage.size;
    if (checkpoint->restores)
      ng_buffer_append(&tail->passages, &passage, sizeof passage);
  }
  checkpoint->lacks_memory |= tail->passages.failed;
  NG_REQUIRE(checkpoint, end == tail->text.size);
}

/* Whether a buffer holds what ng_pack_message writes: a speaker and four strings, for each. */
static bool are_packed(const struct ng_buffer *messages) {
  const char *bytes = messages->data;
  bool sound =
      !messages->size || (!bytes[messages->size - 1] && ng_count_strings(messages) % 4 == 0);
  for (size_t at = 0; sound && at < messages->size;) {
    if (bytes[at] < NG_BY_SYSTEM || bytes[at] > NG_ASSISTANT_PREFILL)
      return false;
    const char *calls = ng_unpack_message(messages, &at).calls;
    struct ng_json_document list = ng_json_parse(calls, strlen(calls));
    sound = !*calls || ng_are_calls(list.root);
    ng_json_free(&list);
  }
  return sound;
}

static void track(struct ng_conversation *conversation, struct ng_checkpoint *checkpoint) {
  struct ng_protocol_state *state = conversation->state;
  struct rendering *kept = &state->kept;
  if (NG_TRACK(checkpoint, state->end) != NO_TAIL) { /* else these are left over, and never read */
    track_tail(checkpoint, &kept->tail);
    ng_track_text(checkpoint, &kept->messages);
    NG_TRACK(checkpoint, kept->start);
    NG_REQUIRE(checkpoint, kept->start <= state->end && are_packed(&kept->messages));
  }
  ng_track_text(checkpoint, &state->queued);
  NG_TRACK(checkpoint, kept->progress.last);
  NG_TRACK(checkpoint, kept->progress.has_preamble);
  NG_TRACK(checkpoint, kept->progress.in_user);
  NG_TRACK(checkpoint, kept->progress.has_question);
  NG_TRACK(checkpoint, kept->progress.calls);
  NG_TRACK(checkpoint, kept->progress.results);
  NG_TRACK(checkpoint, kept->last);
  NG_TRACK(checkpoint, state->calls);
  NG_REQUIRE(checkpoint, are_packed(&state->queued) && kept->last <= NG_ASSISTANT_PREFILL &&
                             kept->progress.last <= NG_ASSISTANT_PREFILL);
}

static void close_protocol(struct ng_conversation *conversation) {
  struct ng_protocol_state *state = conversation->state;
  ng_free_tail(&state->kept.tail);
  ng_free_tail(&state->trial.tail);
  NG_FREE(state->kept.messages.data, state->trial.messages.data, state->queued.data);
}

/* A prefix with today's date cannot be computed at build time. */
static int bake(struct ng_conversation *conversation, struct ng_buffer *parts) {
  (void)parts;
  if ((!conversation->system.data && !conversation->offer.declared.count) ||
      ng_language.chat->flags & NG_CHAT_DATED)
    return NG_OK;
  return ng_prepare(conversation->session);
}

/* Returns the length of the sequence, including its pending tokens. */
static size_t length_of(const struct ng_conversation *conversation) {
  return ng_position(conversation->session) + ng_count(&conversation->sequence.pending);
}

static struct ng_writer new_writer(const struct ng_conversation *conversation) {
  return ng_new_writer(ng_language.chat, ng_query_of(conversation)->thinks,
                       conversation->system.data, &conversation->offer.declared);
}

static const char *text_in(const struct ng_json *message, const char *key) {
  const struct ng_json *value = ng_json_get(message, key);
  return ng_is_text(value) ? value->text : "";
}

static struct ng_message message_of(const struct ng_conversation *conversation,
                                    const struct ng_turn *turn, const char *calls) {
  static const uint8_t speakers[NG_NO_MESSAGE + 1] = {
      [NG_SYSTEM] = NG_BY_SYSTEM,   [NG_USER] = NG_BY_USER,   [NG_ASSISTANT] = NG_BY_ASSISTANT,
      [NG_CALLS] = NG_BY_ASSISTANT, [NG_RESULT] = NG_BY_TOOL, [NG_OPENING] = NG_ASSISTANT_PREFILL};
  bool answers = turn->role == NG_ASSISTANT || turn->role == NG_CALLS || turn->role == NG_OPENING;
  return (struct ng_message){speakers[turn->role], turn->text,
                             answers ? text_in(conversation->message, "reasoning_content") : "",
                             calls, text_in(conversation->message, "tool_call_id")};
}

/* Refuses a message that the model's Jinja template would refuse, or that the chat format cannot
 * render as the template would. */
static int check_turn(const struct ng_conversation *conversation, const struct ng_turn *turn,
                      const struct ng_writer *writer, struct ng_message message) {
  ng_session *session = conversation->session;
  uint32_t edge_cases = ng_edge_cases(writer, conversation->state->kept.last, message);
  struct ng_passage word = ng_refused_word(writer, message);
  edge_cases &= turn->role == NG_PREFIX ? 1U << NG_EDGE_SYSTEM : ~0U;
  if (edge_cases & writer->chat->refused)
    return ng_fail(session, NG_UNSUPPORTED, "this model's chat template takes no %s",
                   ng_name_edge_case(edge_cases & writer->chat->refused));
  if (word.size)
    return ng_fail(session, NG_UNSUPPORTED,
                   "what this model's chat template does with '%.*s' is not supported",
                   (int)word.size, word.text);
  if (turn->calls && turn->calls->size > 1 && writer->format->flags & NG_CHAT_ONE_CALL)
    return ng_fail(session, NG_UNSUPPORTED,
                   "this model's chat template takes only one call in a turn");
  NG_EACH_JSON(call, NG_HAS_SYNTAX(writer->format) ? turn->calls : NULL) {
    const struct ng_json *arguments = ng_given(call, "arguments");
    if (arguments && arguments->type != NG_JSON_OBJECT && arguments->size)
      return ng_fail(session, NG_UNSUPPORTED,
                     "this model's chat template takes only a JSON object as a call's arguments");
  }
  if (turn->role == NG_OPENING && conversation->offer.schema.tools)
    return ng_fail(session, NG_UNSUPPORTED,
                   "an assistant's message cannot be continued under a schema");
  return NG_OK;
}

/* Appends the turn's message to `messages`. `result` is its text as JSON, if it answers calls.
 * After several calls, a list with as many items is split into one message for each. */
static void pack_turn(struct ng_buffer *messages, struct ng_message message,
                      const struct ng_json *result, size_t calls) {
  if (!result || result->type != NG_JSON_ARRAY || result->size != calls || result->size == 1) {
    if (message.speaker)
      ng_pack_message(messages, message);
    return;
  }
  for (const struct ng_json *item = result->first; item; item = item->next) {
    struct ng_buffer text = {0};
    ng_json_write_spaced(&text, item, 0);
    message.text = ng_buffer_text(&text, "");
    ng_pack_message(messages, message);
    messages->failed |= text.failed;
    free(text.data);
  }
}

/* Starts `trial` as a copy of `kept`, with the queued messages. If the sequence ends with tokens
 * that the model chose, or with raw ones, they are never encoded again, and the trial starts
 * empty after them. */
static void start_trial(const struct ng_conversation *conversation) {
  struct ng_protocol_state *state = conversation->state;
  const struct rendering *kept = &state->kept;
  struct rendering *trial = &state->trial;
  size_t length = length_of(conversation);
  bool has_text = state->end == length;
  ng_copy_tail(&trial->tail, has_text ? &kept->tail : &(struct ng_tail){.inside = length});
  ng_buffer_clear(&trial->messages);
  ng_buffer_append(&trial->messages, kept->messages.data, has_text ? kept->messages.size : 0);
  ng_buffer_append(&trial->messages, state->queued.data, state->queued.size);
  trial->start = has_text ? kept->start : length;
  trial->progress = kept->progress;
  trial->progress.has_preamble = has_text || length;
}

/* Renders and tokenizes the trial into the prompt, which may therefore start before the cursor.
 * The settled messages come first, and move the trial's `start` on. The others are written to a
 * copy of the tail, since the next turn will render them again. */
static void encode_turn(struct ng_conversation *conversation, struct ng_turn *turn,
                        struct ng_writer *writer) {
  struct rendering *trial = &conversation->state->trial;
  struct ng_buffer *prompt = &conversation->prompt;
  struct ng_tail whole = {0};
  writer->progress = trial->progress;
  writer->out = &trial->tail;
  ng_write_settled(writer, &trial->messages);
  trial->progress = writer->progress;
  if (trial->start < turn->cursor.position)
    turn->cursor.position = (uint32_t)trial->start;
  if (!prompt->failed)
    prompt->size = (trial->start - turn->cursor.position) * sizeof(int32_t);
  size_t open = ng_encode_tail(ng_language.tokenizer, &trial->tail, prompt);
  prompt->size -= open * sizeof(int32_t);
  trial->start = turn->cursor.position + ng_count(prompt);

  ng_copy_tail(writer->out = &whole, &trial->tail);
  ng_write_messages(writer, &trial->messages, turn->options && turn->role != NG_OPENING);
  ng_encode_tail(ng_language.tokenizer, &whole, prompt);
  ng_free_tail(&whole);
}

static int select_tools(struct ng_conversation *conversation, const ng_options *options) {
  struct ng_offer *offer = &conversation->offer;
  ng_buffer_clear(&offer->trial);
  int status = ng_select_named(conversation->session, offer, &offer->declared, options->tools);
  if (!status && options->must_call && !offer->trial.size)
    return ng_fail(conversation->session, NG_BAD_ARGUMENT,
                   "tool_choice asks for a call, but there are no tools");
  if (!status && ng_tool_count(&offer->trial) > NG_MAX_KEYS)
    return ng_fail(conversation->session, NG_BAD_ARGUMENT, "one turn may offer up to %d tools",
                   NG_MAX_KEYS);
  return status;
}

static void encode_prefix(struct ng_conversation *conversation, struct ng_writer *writer) {
  struct ng_tail opening = {0};
  writer->out = &opening;
  ng_write_preamble(writer);
  ng_encode_tail(ng_language.tokenizer, &opening, &conversation->prompt);
  ng_free_tail(&opening);
}

static int refuse_without_template(ng_session *session) {
  return ng_fail(session, NG_UNSUPPORTED,
                 "this model has no chat template: continue the text raw (--raw), or give `chat` "
                 "in the spec");
}

/* If the template takes the turn's message, appends it to `messages` and stores its speaker. */
static int take_message(struct ng_conversation *conversation, struct ng_turn *turn,
                        const struct ng_writer *writer, struct ng_buffer *messages,
                        enum ng_speaker *speaker) {
  struct ng_json_document result = {0};
  struct ng_buffer calls = {0};
  if (turn->role == NG_USER && conversation->offer.called)
    result = ng_json_parse(turn->text, strlen(turn->text));
  if (result.root)
    turn->role = NG_RESULT;
  if (turn->calls)
    ng_json_write(&calls, turn->calls);
  struct ng_message message = message_of(conversation, turn, ng_buffer_text(&calls, ""));
  int status = check_turn(conversation, turn, writer, message);
  if (!status) {
    pack_turn(messages, message, result.root, conversation->state->calls);
    *speaker = message.speaker;
  }
  if (!status && (calls.failed || messages->failed))
    status = ng_out_of_memory(conversation->session);
  ng_json_free(&result);
  free(calls.data);
  return status;
}

/* Whether the turn has no message and asks for no answer, as ng_render_queued makes it. */
static bool is_empty(const struct ng_turn *turn) {
  return turn->role == NG_NO_MESSAGE && !turn->options;
}

static int render(struct ng_conversation *conversation, struct ng_turn *turn) {
  struct rendering *trial = &conversation->state->trial;
  if (!ng_language.chat)
    return refuse_without_template(conversation->session);
  struct ng_writer writer = new_writer(conversation);
  start_trial(conversation);
  trial->last = conversation->state->kept.last;
  int status = is_empty(turn)
                   ? NG_OK
                   : take_message(conversation, turn, &writer, &trial->messages, &trial->last);
  if (!status && turn->options)
    status = select_tools(conversation, turn->options);
  if (!status && turn->role == NG_PREFIX)
    encode_prefix(conversation, &writer);
  else if (!status)
    encode_turn(conversation, turn, &writer);
  free(writer.system.data);
  return status;
}

static void note_calls(struct ng_conversation *conversation, const struct ng_turn *turn) {
  conversation->state->calls = turn->calls ? turn->calls->size : 0;
  conversation->offer.called = turn->calls;
}

/* Checks a message, and queues it without rendering it. The writer gets no system message: that may
 * be long, so it is checked only once, by the turn that renders the queue. */
static int queue(struct ng_conversation *conversation, struct ng_turn *turn) {
  struct ng_protocol_state *state = conversation->state;
  if (!ng_language.chat)
    return refuse_without_template(conversation->session);
  struct ng_writer writer = ng_new_writer(ng_language.chat, ng_query_of(conversation)->thinks, NULL,
                                          &conversation->offer.declared);
  int status = take_message(conversation, turn, &writer, &state->queued, &state->kept.last);
  if (!status)
    note_calls(conversation, turn);
  return status;
}

static int feed(struct ng_conversation *conversation, const struct ng_turn *turn) {
  size_t position = ng_position(conversation->session);
  int status =
      turn->options ? ng_begin_answer(conversation, turn->cursor.position, turn->options) : NG_OK;
  if (status)
    return status;
  ng_seek(&conversation->sequence, turn->cursor.position);
  status = ng_prefill(&conversation->sequence, conversation->prompt.data,
                      ng_count(&conversation->prompt), turn->options);
  if (status == NG_INTERRUPTED && turn->cursor.position < position) {
    ng_buffer_clear(&conversation->sequence.pending);
    /* The sequence has lost the tail's tokens, but the next turn can encode its text again. */
    conversation->state->end = turn->cursor.position;
  }
  return status;
}

static void keep(struct ng_conversation *conversation, const struct ng_turn *turn) {
  struct ng_protocol_state *state = conversation->state;
  struct rendering spare = state->kept;
  state->kept = state->trial;
  state->trial = spare;
  ng_buffer_clear(&state->queued);
  if (!is_empty(turn))
    note_calls(conversation, turn);
  if (turn->options) {
    state->end = NO_TAIL;
    ng_offer_trial(&conversation->offer);
  } else {
    ng_seek(&conversation->sequence, turn->cursor.position);
    state->end = length_of(conversation);
  }
}

/* The generation prompt may open the model's reasoning, close it, or leave that to the model. */
static enum ng_thinking thinking_of(const struct ng_writer *writer, const struct ng_turn *turn,
                                    enum ng_speaker last) {
  const char *const *strings = writer->format->strings;
  const char *generation_prompt =
      turn->role == NG_OPENING ? "" : ng_generation_prompt(writer->format, last);
  if (!(writer->format->flags & NG_CHAT_THINKS) ||
      strstr(generation_prompt, strings[NG_CHAT_END_THINK]))
    return NG_NO_THINKING;
  if (strstr(generation_prompt, strings[NG_CHAT_THINK]))
    return NG_IS_THINKING;
  /* A thought that comes although thinking is off must not leave its label in the text. */
  return writer->thinks || *strings[NG_CHAT_THOUGHT_LABEL] ? NG_MAY_THINK : NG_NO_THINKING;
}

/* Makes an answer part of the conversation. It normally keeps the tokens that the model chose,
 * so that none is computed again. That is not possible if the template would render the answer,
 * or what led to it, differently in later prompts. Nor is it unless `ids_match`, which says that
 * the tokens spell the answer that the caller was given. The answer then joins the unsettled
 * messages, and the next turn encodes it anew. */
static void remember(struct ng_conversation *conversation, struct ng_writer *writer,
                     struct ng_message answer, bool resumed, bool ids_match) {
  struct rendering *kept = &conversation->state->kept;
  const struct ng_buffer *ids = &conversation->decoder.ids;
  const char *const *strings = writer->format->strings;
  bool thought = ids->size && *(int32_t *)ids->data ==
                                  ng_find_added(ng_language.tokenizer, strings[NG_CHAT_THINK]);
  bool drops_thought =
      thought && (writer->format->modes[NG_MODE_THOUGHT_SOURCES] & NG_THOUGHT_IN_TEXT ||
                  *strings[NG_CHAT_THOUGHT_LABEL]);
  /* Results that are joined to their calls are rendered with them. */
  ids_match &= !(*answer.calls && NG_HAS_JOINTS(writer->format));
  struct ng_message bare = answer;
  bare.thought = "";
  kept->last = NG_BY_ASSISTANT;
  writer->progress = kept->progress;
  if (ids_match &&
      (resumed || (!drops_thought && ng_keep_as_written(writer, &kept->messages, bare)))) {
    kept->progress = writer->progress;
    kept->progress.last = NG_ASSISTANT_PREFILL;
    kept->progress.has_question = true;
    kept->progress.in_user = false;
    return;
  }
  ng_pack_message(&kept->messages, answer);
  conversation->prompt.failed |= kept->messages.failed;
  conversation->state->end = length_of(conversation);
}

static int answer(struct ng_conversation *conversation, const struct ng_turn *turn, size_t room) {
  const ng_result *result = &conversation->decoder.result;
  struct ng_writer writer = new_writer(conversation);
  bool ids_match = ng_read_answer(conversation, turn->role == NG_OPENING && *turn->text,
                                  thinking_of(&writer, turn, conversation->state->kept.last), room);
  remember(conversation, &writer,
           (struct ng_message){NG_BY_ASSISTANT, result->text, result->reasoning,
                               ng_buffer_text(&conversation->parts.calls, ""), ""},
           turn->role == NG_OPENING, ids_match);
  conversation->state->calls = result->call_count;
  conversation->offer.called = result->call_count > 0;
  free(writer.system.data);
  if (conversation->decoder.reports)
    ng_report_answer(conversation);
  return NG_OK;
}

const struct ng_protocol ng_protocol = {sizeof(struct ng_protocol_state),
                                        reset,
                                        close_protocol,
                                        render,
                                        feed,
                                        keep,
                                        answer,
                                        .bake = bake,
                                        track,
                                        queue};
