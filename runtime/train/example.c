/* Turns a training example into token ids; see model/trainer.h. The prompt comes from the code that
 * renders a program's prompts. The answer is laid out as conversation/answer.c reads one, so the
 * text that the reader supplies by itself is tokenized apart from what the model writes. */
#include "../conversation/conversation.h"
#include "../model/trainer.h"
#include "../prompt/call_syntax.h"
#include "../prompt/transcript.h"
#include "../support/ascii.h"

static void add_id(struct ng_buffer *ids, int32_t id) {
  ng_buffer_append(ids, &id, sizeof id);
}

static void add_template_text(struct ng_buffer *ids, const char *text) {
  ng_encode_inside(ng_language.tokenizer, ng_with_specials(text), ids);
}

/* Appends the stop token with which the template closes an answer, or else the model's first. */
static void add_stop(struct ng_buffer *ids, const struct ng_chat_format *format) {
  struct ng_buffer closing = {0};
  int32_t stop = *ng_language.stops;
  add_template_text(&closing, format->strings[NG_CHAT_ASSISTANT_AFTER]);
  for (size_t i = ng_count(&closing); i-- > 0;)
    if (ng_is_stop(((const int32_t *)closing.data)[i]))
      stop = ((const int32_t *)closing.data)[i];
  if (stop >= 0)
    add_id(ids, stop);
  ids->failed |= closing.failed;
  free(closing.data);
}

static void extend(struct ng_tail *written, struct ng_passage passage) {
  ng_extend_tail(written, &passage, 1);
}

/* Appends the ids of what the model has written since the reader last supplied text. */
static void flush(struct ng_buffer *ids, struct ng_tail *written) {
  ng_encode_tail(ng_language.tokenizer, written, ids);
  ng_free_tail(written);
  *written = (struct ng_tail){.inside = true};
}

/* See NG_BEFORE_PADDING. Tokenizers keep a space apart from digits, so those need none. */
static void write_padded(struct ng_buffer *out, const struct ng_json *arguments) {
  struct ng_buffer plain = {0};
  ng_json_write_spaced(&plain, arguments, 0);
  const char *text = ng_buffer_text(&plain, "");
  for (const char *end; (end = strstr(text, NG_BEFORE_PADDING)); text = end) {
    end += strlen(NG_BEFORE_PADDING);
    ng_buffer_append(out, text, (size_t)(end - text));
    ng_buffer_add(out, ng_is_digit(*end) || *end == '"' ? "" : " ");
  }
  ng_buffer_add(out, text);
  out->failed |= plain.failed;
  free(plain.data);
}

static void write_json_call(struct ng_tail *written, const struct ng_chat_format *format,
                            const struct ng_json *call) {
  struct ng_buffer text = {0};
  ng_json_print(&text, "{\"name\": %j, %q: ", ng_json_get(call, "name"),
                format->tool_strings[NG_TOOL_ARGUMENTS_KEY]);
  write_padded(&text, ng_json_get(call, "arguments"));
  ng_buffer_add(&text, "}");
  extend(written, ng_plain(ng_buffer_text(&text, "")));
  written->text.failed |= text.failed;
  free(text.data);
}

/* Appends the token that follows the last call. Gemma's templates do not close the answer there,
 * but open the first result. */
static void add_end_of_calls(struct ng_buffer *ids, const struct ng_chat_format *format) {
  size_t count = ng_count(ids);
  if (!NG_HAS_JOINTS(format)) {
    add_stop(ids, format);
    return;
  }
  add_template_text(ids, format->tool_strings[ng_joint_at(false, false, NG_TO_RESULT)]);
  ids->size = smaller(ng_count(ids), count + 1) * sizeof(int32_t);
}

/* `before` is NG_TOOL_CALL_BEFORE, or the end of it. The reader ends the answer by itself when a
 * list of calls closes, so that needs no stop token. */
static void add_calls(struct ng_buffer *ids, struct ng_tail *written,
                      const struct ng_chat_format *format, const struct ng_json *calls,
                      const char *before) {
  const char *const *strings = format->tool_strings;
  const char *after = strings[NG_TOOL_CALL_AFTER], *between = strings[NG_TOOL_CALL_BETWEEN];
  bool listed = *after == ']';
  if (!listed && strncmp(between, after, strlen(after)) == 0)
    between += strlen(after);
  for (const struct ng_json *call = calls->first; call; call = call->next) {
    extend(written, ng_with_specials(call == calls->first ? before : between));
    if (call == calls->first && strpbrk(before, " \n"))
      flush(ids, written);
    if (NG_HAS_SYNTAX(format))
      ng_write_call(written, format, call);
    else
      write_json_call(written, format, call);
    if (listed && !call->next)
      extend(written, ng_plain("]"));
    if (!listed || !call->next)
      flush(ids, written);
    if (!listed)
      add_template_text(ids, after);
  }
  if (!listed)
    add_end_of_calls(ids, format);
}

static int add_answer(ng_session *session, const char *text, const struct ng_json *calls,
                      struct ng_buffer *ids) {
  struct ng_conversation *conversation = session->conversation;
  struct ng_writer writer = ng_new_writer(ng_language.chat, conversation->settings.thinks,
                                          conversation->system.data, &conversation->offer.declared);
  const struct ng_chat_format *format = writer.format;
  const char *const *strings = format->strings, *opening = strings[NG_CHAT_GENERATION_PROMPT];
  const char *before = format->tool_strings[NG_TOOL_CALL_BEFORE];
  free(writer.system.data);
  if (calls->size > 1 && format->flags & NG_CHAT_ONE_CALL)
    return ng_fail(session, NG_UNSUPPORTED,
                   "this model's chat template takes only one call in a turn");
  /* A prompt that opens a thought leaves the model to close it. */
  if (format->flags & NG_CHAT_THINKS && strstr(opening, strings[NG_CHAT_THINK]) &&
      !strstr(opening, strings[NG_CHAT_END_THINK])) {
    add_template_text(ids, strings[NG_CHAT_END_THINK]);
    add_template_text(ids, strings[NG_CHAT_AFTER_THINKING]);
    /* The line break after the thought may also be the one before a call. */
    before += format->flags & NG_CHAT_TRIMS_BEFORE_CALLS && !*text && *before == '\n';
  }
  struct ng_tail written = {.inside = true};
  if (calls->size && format->flags & NG_CHAT_CALLS_ALONE)
    text = "";
  extend(&written, ng_plain(text));
  if (calls->size) {
    extend(&written, ng_with_specials(*text ? format->tool_strings[NG_TOOL_AFTER_TEXT] : ""));
    add_calls(ids, &written, format, calls, before);
  } else {
    flush(ids, &written);
    add_stop(ids, format);
  }
  return ids->failed ? ng_out_of_memory(session) : NG_OK;
}

static int add_prompt(ng_session *session, const struct ng_json *messages, struct ng_buffer *ids) {
  struct ng_conversation *conversation = session->conversation;
  struct ng_turn turn = {NG_NO_MESSAGE, .text = ""};
  int status = ng_replace_messages(session, messages, false);
  if (status || (status = ng_start_turn(conversation, &turn.options)))
    return status;
  status = ng_protocol.render(conversation, &turn);
  ng_buffer_append(ids, conversation->prompt.data, conversation->prompt.size);
  ids->failed |= conversation->prompt.failed;
  return status;
}

int ng_encode_example(ng_session *session, const char *messages, const char *text,
                      const char *calls, struct ng_buffer *ids, size_t *answer) {
  struct ng_json_document list = ng_json_parse(messages, strlen(messages));
  struct ng_json_document made = ng_json_parse(calls, strlen(calls));
  int status = ng_out_of_memory(session);
  if (list.root && made.root && !(status = add_prompt(session, list.root, ids))) {
    *answer = ng_count(ids);
    status = add_answer(session, text, made.root, ids);
  }
  ng_json_free(&list);
  ng_json_free(&made);
  return status;
}
