/* POST /v1/chat/completions. */
#include "openai.h"

struct chat {
  bool resumes;
  bool begun;   /* the choice's message, or its first delta */
  size_t calls; /* of the choice that have been opened */
};

static void open_message(struct ng_exchange *exchange) {
  struct chat *chat = exchange->own;
  ng_open_choice(exchange);
  ng_json_print(&exchange->out, ",%q:{%s", exchange->streams ? "delta" : "message",
                chat->begun ? "" : "\"role\":\"assistant\",");
  chat->begun = true;
}

static void close_message(struct ng_exchange *exchange, const char *reason) {
  struct ng_scores *scores = &exchange->scores;
  ng_buffer_add(&exchange->out, "}");
  if (scores->wanted && (!exchange->streams || scores->told < scores->ready)) {
    ng_buffer_add(&exchange->out, ",\"logprobs\":{\"content\":");
    ng_write_scores(&exchange->out, scores, scores->told, true);
    ng_buffer_add(&exchange->out, "}");
    scores->told = scores->ready;
  }
  ng_close_choice(exchange, reason);
}

static void write_call(struct ng_exchange *exchange, const char *name, size_t size,
                       const char *arguments) {
  struct chat *chat = exchange->own;
  ng_json_print(&exchange->out, "{\"index\":%u,\"id\":", chat->calls);
  ng_write_call_id(&exchange->out, exchange, chat->calls++);
  ng_json_print(&exchange->out,
                ",\"type\":\"function\",\"function\":{\"name\":%b,\"arguments\":%q}}", name, size,
                arguments);
}

static void tell(struct ng_exchange *exchange, int event, const char *text, size_t size) {
  const struct chat *chat = exchange->own;
  struct ng_buffer *out = &exchange->out;
  if (!exchange->streams)
    return;
  open_message(exchange);
  if (event == NG_EVENT_TEXT || event == NG_EVENT_THOUGHT) {
    ng_json_print(out, "%q:%b", event == NG_EVENT_TEXT ? "content" : "reasoning_content", text,
                  size);
  } else {
    ng_buffer_add(out, "\"tool_calls\":[");
    if (event == NG_EVENT_CALL)
      write_call(exchange, text, size, "");
    else
      ng_json_print(out, "{\"index\":%u,\"function\":{\"arguments\":%b}}", chat->calls - 1, text,
                    size);
    ng_buffer_add(out, "]");
  }
  close_message(exchange, NULL);
}

static void write_calls(struct ng_exchange *exchange, const struct ng_json *calls) {
  struct ng_buffer *out = &exchange->out, arguments = {0};
  ng_buffer_add(out, ",\"tool_calls\":[");
  for (const struct ng_json *call = calls->first; call; call = call->next) {
    ng_buffer_clear(&arguments);
    ng_json_write(&arguments, call->first->next);
    write_call(exchange, call->first->text, call->first->size, ng_buffer_text(&arguments, ""));
    ng_buffer_add(out, call->next ? "," : "]");
    out->failed |= arguments.failed;
  }
  free(arguments.data);
}

static void end_choice(struct ng_exchange *exchange) {
  const struct ng_buffer *text = &exchange->text;
  const char *thought = ng_reasoning(exchange->session);
  const char *reason = exchange->calls ? "tool_calls" : "stop";
  struct ng_buffer *out = &exchange->out;
  open_message(exchange);
  if (exchange->calls && !text->size && ng_describe()->writes_text)
    ng_buffer_add(out, "\"content\":null");
  else
    ng_json_print(out, "\"content\":%b", (char *)text->data, exchange->streams ? 0 : text->size);
  if (!exchange->streams && *thought)
    ng_json_print(out, ",\"reasoning_content\":%q", thought);
  if (!exchange->streams && exchange->calls)
    write_calls(exchange, exchange->calls);
  close_message(exchange, exchange->whole ? reason : "length");
}

/* Checks each message's fields. A last one from the assistant is continued, unless the request asks
 * for a new one. */
static int check_messages(ng_session *session, const struct ng_json *request, bool *resumes) {
  const struct ng_json *resume = ng_given(request, "continue_final_message"),
                       *fresh = ng_given(request, "add_generation_prompt"),
                       *messages = ng_given(request, "messages"), *last = NULL;
  int status = NG_OK;
  for (const struct ng_json *message = messages ? messages->first : NULL; message && !status;
       message = message->next)
    status = ng_check_fields(session, last = message, NG_IN_MESSAGE);
  *resumes = ng_json_is(ng_json_get(last, "role"), "assistant") && !ng_json_is_false(resume) &&
             !ng_json_is_true(fresh);
  if (!status && !*resumes && (ng_json_is_true(resume) || ng_json_is_false(fresh)))
    return ng_fail(session, NG_BAD_ARGUMENT,
                   "continue_final_message: true and add_generation_prompt: false need a last "
                   "message from the assistant, and may not disagree");
  return status;
}

static int read_scores(struct ng_exchange *exchange) {
  const struct ng_json *wish = ng_given(exchange->request, "logprobs");
  struct ng_scores *scores = &exchange->scores;
  if (wish && wish->type != NG_JSON_BOOLEAN)
    return ng_fail(exchange->session, NG_BAD_ARGUMENT, "logprobs must be true or false");
  scores->wanted = ng_json_is_true(wish);
  int status = ng_read_bounded(exchange->session, ng_given(exchange->request, "top_logprobs"), 0,
                               NG_MAX_RIVALS, &scores->rivals);
  if (!status && scores->rivals && !scores->wanted)
    return ng_fail(exchange->session, NG_BAD_ARGUMENT, "top_logprobs needs logprobs: true");
  return status;
}

static int read_request(struct ng_exchange *exchange) {
  struct chat *chat = exchange->own;
  int status = read_scores(exchange);
  if (status || (status = ng_load_chat_settings(exchange, exchange->request)))
    return status;
  return check_messages(exchange->session, exchange->request, &chat->resumes);
}

static int answer_choice(struct ng_exchange *exchange, const ng_options *options,
                         ng_answer *answer) {
  struct chat *chat = exchange->own;
  *chat = (struct chat){.resumes = chat->resumes};
  return ng_answer_messages(exchange->session, ng_given(exchange->request, "messages"),
                            exchange->server->system, chat->resumes, options, answer);
}

void ng_serve_chat(struct ng_job *job, ng_session *session, const struct ng_server *server) {
  static const struct ng_dialect dialect = {NG_IN_CHAT,
                                            read_request,
                                            answer_choice,
                                            tell,
                                            end_choice,
                                            ng_end_choices,
                                            .id = "chatcmpl",
                                            .object = "chat.completion",
                                            .chunk = "chat.completion.chunk"};
  ng_run_exchange(
      (struct ng_exchange){&dialect, &(struct chat){0}, job, session, .server = server});
}
