/* POST /v1/chat/completions. A stream has a chunk with a `delta` for each event of the answer.
 * Any other reply is written from the result, once the answer has ended. */
#include "openai.h"

struct chat {
  bool begun;   /* the choice's `role` has been written */
  size_t calls; /* how many calls of this choice have been opened */
  /* For a reply that is not streamed: the last call that was opened, as far as it has got. */
  struct ng_buffer name, arguments;
};

static void open_message(struct ng_exchange *exchange) {
  struct chat *chat = exchange->own;
  ng_open_choice(exchange);
  ng_json_print(&exchange->out, ",%q:{%s", exchange->streams ? "delta" : "message",
                chat->begun ? "" : "\"role\":\"assistant\",");
  chat->begun = true;
}

static void close_message(struct ng_exchange *exchange, const char *reason) {
  size_t ready = exchange->result->logprob_count;
  ng_buffer_add(&exchange->out, "}");
  if (exchange->query.logprobs && (!exchange->streams || exchange->logprobs_sent < ready)) {
    ng_buffer_add(&exchange->out, ",\"logprobs\":{\"content\":");
    ng_write_logprobs(&exchange->out, exchange->result, exchange->logprobs_sent,
                      exchange->query.top_logprobs, NG_WITH_BYTES);
    ng_buffer_add(&exchange->out, "}");
    exchange->logprobs_sent = ready;
  }
  ng_close_choice(exchange, reason);
}

/* Only the delta of a stream has an `index`, by which clients join the parts of a call. */
static void write_call(struct ng_exchange *exchange, size_t index, const char *name, size_t size,
                       const char *arguments) {
  ng_json_print(&exchange->out, exchange->streams ? "{\"index\":%u,\"id\":" : "{\"id\":", index);
  ng_write_call_id(&exchange->out, exchange, index);
  ng_json_print(&exchange->out,
                ",\"type\":\"function\",\"function\":{\"name\":%b,\"arguments\":%q}}", name, size,
                arguments);
}

static void follow_call(struct chat *chat, int event, const char *text, size_t size) {
  if (event == NG_EVENT_CALL) {
    chat->calls++;
    ng_buffer_clear(&chat->name);
    ng_buffer_clear(&chat->arguments);
  }
  ng_buffer_append(event == NG_EVENT_CALL ? &chat->name : &chat->arguments, text, size);
}

static void write_event(struct ng_exchange *exchange, int event, const char *text, size_t size) {
  struct chat *chat = exchange->own;
  struct ng_buffer *out = &exchange->out;
  if (event == NG_EVENT_CALL || event == NG_EVENT_ARGUMENTS)
    follow_call(chat, event, text, size);
  if (!exchange->streams || event == NG_EVENT_START)
    return;
  open_message(exchange);
  if (event == NG_EVENT_TEXT || event == NG_EVENT_THOUGHT) {
    ng_json_print(out, "%q:%b", event == NG_EVENT_TEXT ? "content" : "reasoning_content", text,
                  size);
  } else {
    ng_buffer_add(out, "\"tool_calls\":[");
    if (event == NG_EVENT_CALL)
      write_call(exchange, chat->calls - 1, text, size, "");
    else
      ng_json_print(out, "{\"index\":%u,\"function\":{\"arguments\":%b}}", chat->calls - 1, text,
                    size);
    ng_buffer_add(out, "]");
  }
  close_message(exchange, NULL);
}

/* A call that the token limit has cut is listed with the arguments that it had so far, as it is in
 * a stream and in OpenAI's own replies. The `finish_reason` is then "length". */
static void end_choice(struct ng_exchange *exchange) {
  const struct chat *chat = exchange->own;
  const ng_result *result = exchange->result;
  const ng_call cut = {ng_buffer_text(&chat->name, ""), ng_buffer_text(&chat->arguments, "")};
  size_t calls = result->call_count + (result->cut_call && chat->calls > result->call_count);
  const char *reason = result->call_count ? "tool_calls" : "stop";
  struct ng_buffer *out = &exchange->out;
  open_message(exchange);
  out->failed |= chat->name.failed || chat->arguments.failed;
  if (calls && !result->size && ng_describe()->writes_text)
    ng_buffer_add(out, "\"content\":null");
  else
    ng_json_print(out, "\"content\":%b", result->text, exchange->streams ? 0 : result->size);
  if (!exchange->streams && *result->reasoning)
    ng_json_print(out, ",\"reasoning_content\":%q", result->reasoning);
  for (size_t i = 0; !exchange->streams && i < calls; i++) {
    const ng_call *call = i < result->call_count ? &result->calls[i] : &cut;
    ng_buffer_add(out, i ? "," : ",\"tool_calls\":[");
    write_call(exchange, i, call->name, strlen(call->name), call->arguments);
    ng_buffer_add(out, i + 1 < calls ? "" : "]");
  }
  close_message(exchange, result->truncated ? "length" : reason);
}

/* Checks each message's fields. A last one from the assistant is continued, unless the request asks
 * for a new one. */
static int check_messages(ng_session *session, const struct ng_json *request, ng_query *query) {
  const struct ng_json *resume = ng_given(request, "continue_final_message"),
                       *fresh = ng_given(request, "add_generation_prompt"),
                       *messages = ng_given(request, "messages"), *last = NULL;
  int status = NG_OK;
  for (const struct ng_json *message = messages ? messages->first : NULL; message && !status;
       message = message->next)
    status = ng_check_fields(session, last = message, NG_IN_MESSAGE);
  query->new_answer = !ng_json_is(ng_json_get(last, "role"), "assistant") ||
                      ng_json_is_false(resume) || ng_json_is_true(fresh);
  if (!status && query->new_answer && (ng_json_is_true(resume) || ng_json_is_false(fresh)))
    return ng_fail(session, NG_BAD_ARGUMENT,
                   "continue_final_message: true and add_generation_prompt: false need a last "
                   "message from the assistant, and may not disagree");
  return status;
}

static int read_logprobs(struct ng_exchange *exchange) {
  const struct ng_json *wanted = ng_given(exchange->request, "logprobs");
  ng_query *query = &exchange->query;
  if (wanted && wanted->type != NG_JSON_BOOLEAN)
    return ng_fail(exchange->session, NG_BAD_ARGUMENT, "logprobs must be true or false");
  query->logprobs = ng_json_is_true(wanted);
  int status = ng_read_bounded(exchange->session, ng_given(exchange->request, "top_logprobs"), 0,
                               NG_MAX_TOP_LOGPROBS, &query->top_logprobs);
  if (!status && query->top_logprobs && !query->logprobs)
    return ng_fail(exchange->session, NG_BAD_ARGUMENT, "top_logprobs needs logprobs: true");
  return status;
}

static int read_request(struct ng_exchange *exchange) {
  int status = read_logprobs(exchange);
  if (status || (status = ng_load_chat_settings(exchange, exchange->request)))
    return status;
  return check_messages(exchange->session, exchange->request, &exchange->query);
}

static void next_choice(struct ng_exchange *exchange) {
  struct chat *chat = exchange->own;
  chat->begun = false;
  chat->calls = 0;
}

void ng_serve_chat(struct ng_job *job, ng_session *session, const struct ng_server *server) {
  static const struct ng_dialect dialect = {NG_IN_CHAT,
                                            read_request,
                                            next_choice,
                                            write_event,
                                            end_choice,
                                            ng_end_choices,
                                            .id = "chatcmpl",
                                            .object = "chat.completion",
                                            .chunk = "chat.completion.chunk"};
  struct chat chat = {0};
  ng_run_exchange((struct ng_exchange){&dialect, &chat, job, session, .server = server});
  NG_FREE(chat.name.data, chat.arguments.data);
}
