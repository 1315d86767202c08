/* POST /v1/responses. items.c first rewrites the request as that of a chat completion.
 *
 * The reply's `output` is a list of items: the reasoning, a message, and tool calls. The items
 * are built from the events of the answer, in the same way whether or not the reply is streamed.
 * One item is open at a time, and in a stream each change to it is also announced as an event. */
#include "openai.h"

enum kind { NO_ITEM, THOUGHT, MESSAGE, CALL };

static const struct {
  const char *id, *type;
  const char *events; /* as in the event response.output_text.delta */
} kinds[] = {[THOUGHT] = {"rs", "reasoning", "reasoning_text"},
             [MESSAGE] = {"msg", "message", "output_text"},
             [CALL] = {"fc", "function_call", "function_call_arguments"}};

struct response {
  struct ng_json_document chat; /* the request, rewritten as that of a chat completion */
  size_t events, items, calls;  /* so far; the open item does not count */
  struct ng_buffer output;      /* the closed items, with commas between */
  enum kind kind;               /* of the open item */
  struct ng_buffer text, name;
  bool answered; /* a message or a call has been opened */
};

static void write_id(struct ng_buffer *out, const struct ng_exchange *exchange) {
  const struct response *response = exchange->own;
  ng_json_print(out, "\"%s_%u_%u_%u\"", kinds[response->kind].id, exchange->created,
                exchange->number, response->items);
}

/* Writes the content of the open reasoning or message, which always has exactly one part. */
static void write_part(struct ng_buffer *out, const struct ng_exchange *exchange) {
  const struct response *response = exchange->own;
  ng_json_print(out, "{\"type\":%q,\"text\":%b", kinds[response->kind].events,
                (char *)response->text.data, response->text.size);
  if (response->kind == MESSAGE) {
    ng_buffer_add(out, ",\"annotations\":[],\"logprobs\":");
    ng_write_logprobs(out, exchange->result, response->text.size ? 0 : SIZE_MAX,
                      exchange->query.top_logprobs, NG_WITH_BYTES);
  }
  ng_buffer_add(out, "}");
}

/* Writes the open item. `status` is NULL if the item has only just been opened. */
static void write_item(struct ng_buffer *out, const struct ng_exchange *exchange,
                       const char *status) {
  const struct response *response = exchange->own;
  ng_buffer_add(out, "{\"id\":");
  write_id(out, exchange);
  ng_json_print(out, ",\"type\":%q,\"status\":%q,", kinds[response->kind].type,
                status ? status : "in_progress");
  if (response->kind == CALL) {
    ng_buffer_add(out, "\"call_id\":");
    ng_write_call_id(out, exchange, response->calls);
    ng_json_print(out, ",\"name\":%q,\"arguments\":%q}", ng_buffer_text(&response->name, ""),
                  ng_buffer_text(&response->text, ""));
    return;
  }
  ng_buffer_add(out, response->kind == MESSAGE ? "\"role\":\"assistant\"" : "\"summary\":[]");
  ng_buffer_add(out, ",\"content\":[");
  if (status)
    write_part(out, exchange);
  ng_buffer_add(out, "]}");
}

/* Starts an event of the type response.SUBJECT.WHAT, or response.WHAT if the subject is empty. */
static void open_event(struct ng_exchange *exchange, const char *subject, const char *what) {
  struct response *response = exchange->own;
  char type[64];
  snprintf(type, sizeof type, "response.%s%s%s", subject, *subject ? "." : "", what);
  ng_json_print(&exchange->out, "event: %s\ndata: {\"type\":%q,\"sequence_number\":%u,", type, type,
                response->events++);
}

static void close_event(struct ng_exchange *exchange) {
  ng_buffer_add(&exchange->out, "}\n\n");
}

/* Starts an event about the content of the open item. */
static void open_inner_event(struct ng_exchange *exchange, const char *subject, const char *what) {
  const struct response *response = exchange->own;
  open_event(exchange, subject, what);
  ng_buffer_add(&exchange->out, "\"item_id\":");
  write_id(&exchange->out, exchange);
  ng_json_print(&exchange->out, ",\"output_index\":%u,%s", response->items,
                response->kind == CALL ? "" : "\"content_index\":0,");
}

static void announce_item(struct ng_exchange *exchange, const char *status) {
  const struct response *response = exchange->own;
  open_event(exchange, "output_item", status ? "done" : "added");
  ng_json_print(&exchange->out, "\"output_index\":%u,\"item\":", response->items);
  write_item(&exchange->out, exchange, status);
  close_event(exchange);
}

static void announce_part(struct ng_exchange *exchange, const char *what) {
  if (((struct response *)exchange->own)->kind == CALL)
    return;
  open_inner_event(exchange, "content_part", what);
  ng_buffer_add(&exchange->out, "\"part\":");
  write_part(&exchange->out, exchange);
  close_event(exchange);
}

/* Announces the open item's text from `start` on as a delta, or with `done` its whole text. */
static void announce_text(struct ng_exchange *exchange, size_t start, bool done) {
  const struct response *response = exchange->own;
  const char *field = response->kind == CALL ? "arguments" : "text";
  open_inner_event(exchange, kinds[response->kind].events, done ? "done" : "delta");
  ng_json_print(&exchange->out, "%q:%b", done ? field : "delta",
                start ? (char *)response->text.data + start : response->text.data,
                response->text.size - start);
  if (response->kind == MESSAGE) {
    ng_buffer_add(&exchange->out, ",\"logprobs\":");
    ng_write_logprobs(&exchange->out, exchange->result, done ? 0 : exchange->logprobs_sent,
                      exchange->query.top_logprobs, 0);
    exchange->logprobs_sent = exchange->result->logprob_count;
  }
  close_event(exchange);
}

static void close_item(struct ng_exchange *exchange, const char *status) {
  struct response *response = exchange->own;
  if (response->kind == NO_ITEM)
    return;
  if (exchange->streams) {
    announce_text(exchange, 0, true);
    announce_part(exchange, "done");
    announce_item(exchange, status);
  }
  ng_buffer_add(&response->output, response->items ? "," : "");
  write_item(&response->output, exchange, status);
  exchange->out.failed |= response->output.failed || response->text.failed || response->name.failed;
  response->items++;
  response->calls += response->kind == CALL;
  response->kind = NO_ITEM;
}

static void open_item(struct ng_exchange *exchange, enum kind kind, const char *name, size_t size) {
  struct response *response = exchange->own;
  close_item(exchange, "completed");
  response->kind = kind;
  response->answered |= kind != THOUGHT;
  ng_buffer_clear(&response->text);
  ng_buffer_clear(&response->name);
  ng_buffer_append(&response->name, name, size);
  if (exchange->streams) {
    announce_item(exchange, NULL);
    announce_part(exchange, "added");
  }
}

static void start_choice(struct ng_exchange *exchange);

static void write_event(struct ng_exchange *exchange, int event, const char *text, size_t size) {
  static const enum kind kind_of[] = {
      [NG_EVENT_TEXT] = MESSAGE, [NG_EVENT_THOUGHT] = THOUGHT, [NG_EVENT_ARGUMENTS] = CALL};
  struct response *response = exchange->own;
  if (event == NG_EVENT_START) {
    start_choice(exchange);
    return;
  }
  if (event == NG_EVENT_CALL) {
    open_item(exchange, CALL, text, size);
    return;
  }
  if (response->kind != kind_of[event])
    open_item(exchange, kind_of[event], "", 0);
  size_t start = response->text.size;
  ng_buffer_append(&response->text, text, size);
  if (exchange->streams)
    announce_text(exchange, start, false);
}

static void end_choice(struct ng_exchange *exchange) {
  const struct response *response = exchange->own;
  bool whole = !exchange->result->truncated;
  if (whole && !response->answered)
    open_item(exchange, MESSAGE, "", 0);
  if (response->kind == CALL)
    whole = exchange->result->call_count > response->calls;
  close_item(exchange, whole ? "completed" : "incomplete");
}

/* OpenAI's response object repeats the settings of its request. */
static void write_settings(struct ng_exchange *exchange) {
  static const struct {
    const char *name, *absent;
  } settings[] = {{"instructions", "null"}, {"max_output_tokens", "null"},
                  {"metadata", "{}"},       {"parallel_tool_calls", "true"},
                  {"reasoning", "null"},    {"temperature", "null"},
                  {"text", "{}"},           {"tool_choice", "\"auto\""},
                  {"tools", "[]"},          {"top_p", "null"},
                  {"truncation", "null"}};
  for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
    const struct ng_json *value = ng_given(exchange->request, settings[i].name);
    if (value)
      ng_json_print(&exchange->out, ",%q:%j", settings[i].name, value);
    else
      ng_json_print(&exchange->out, ",%q:%s", settings[i].name, settings[i].absent);
  }
}

static void write_usage(struct ng_buffer *out, const struct ng_usage *usage) {
  ng_json_print(out,
                ",\"usage\":{\"input_tokens\":%u,\"output_tokens\":%u,\"total_tokens\":%u,"
                "\"input_tokens_details\":{\"cached_tokens\":%u,\"cache_write_tokens\":%u},"
                "\"output_tokens_details\":{\"reasoning_tokens\":%u},",
                usage->prompt, usage->written, usage->prompt + usage->written, usage->cached,
                usage->prompt - usage->cached, usage->thought);
  ng_write_timings(out, usage);
  ng_buffer_add(out, "}");
}

/* Starts the response object, which in a stream is wrapped in an event. The caller adds members,
 * and then calls close_response. */
static void open_response(struct ng_exchange *exchange, const char *event, const char *status) {
  const struct response *response = exchange->own;
  if (exchange->streams)
    open_event(exchange, "", event);
  ng_json_print(&exchange->out,
                "%s{\"id\":\"resp_%u_%u\",\"object\":\"response\",\"created_at\":%u,\"status\":%q,"
                "\"model\":%q,\"output\":[%s]",
                exchange->streams ? "\"response\":" : "", exchange->created, exchange->number,
                exchange->created, status, ng_describe()->name,
                ng_buffer_text(&response->output, ""));
  write_settings(exchange);
}

static void close_response(struct ng_exchange *exchange) {
  ng_buffer_add(&exchange->out, "}");
  if (exchange->streams)
    close_event(exchange);
}

static void start_choice(struct ng_exchange *exchange) {
  static const char *const events[] = {"created", "in_progress"};
  for (size_t i = 0; exchange->streams && i < sizeof events / sizeof *events; i++) {
    open_response(exchange, events[i], "in_progress");
    close_response(exchange);
  }
}

static void end(struct ng_exchange *exchange) {
  bool whole = !exchange->result->truncated;
  const char *status = whole ? "completed" : "incomplete";
  open_response(exchange, status, status);
  ng_json_print(&exchange->out, ",\"error\":null,\"incomplete_details\":%s%s",
                whole ? "null" : "{\"reason\":\"max_output_tokens\"}",
                ng_buffer_text(&exchange->extras, ""));
  write_usage(&exchange->out, &exchange->usage);
  close_response(exchange);
}

static void fail(struct ng_exchange *exchange) {
  open_response(exchange, "failed", "failed");
  ng_json_print(&exchange->out, ",\"error\":{\"code\":\"server_error\",\"message\":%q}",
                ng_error(exchange->session));
  close_response(exchange);
}

/* Of what `include` may ask for, only log-probabilities exist here, so its other entries are
 * ignored. */
static int read_logprobs(struct ng_exchange *exchange) {
  const struct ng_json *include = ng_given(exchange->request, "include");
  ng_query *query = &exchange->query;
  if (include && include->type != NG_JSON_ARRAY)
    return ng_fail(exchange->session, NG_BAD_ARGUMENT, "include must be a list");
  for (const struct ng_json *item = include ? include->first : NULL; item; item = item->next)
    query->logprobs |= ng_json_is(item, "message.output_text.logprobs");
  int status = ng_read_bounded(exchange->session, ng_given(exchange->request, "top_logprobs"), 0,
                               NG_MAX_TOP_LOGPROBS, &query->top_logprobs);
  query->logprobs |= query->top_logprobs > 0;
  return status;
}

static int read_request(struct ng_exchange *exchange) {
  struct response *response = exchange->own;
  ng_session *session = exchange->session;
  const struct ng_json *style = ng_given(exchange->request, "text");
  struct ng_buffer *text = &response->text;
  if (style && style->type != NG_JSON_OBJECT)
    return ng_fail(session, NG_BAD_ARGUMENT, "text must be an object");
  int status = ng_check_fields(session, style, NG_IN_RESPONSE);
  if (status || (status = read_logprobs(exchange)) ||
      (status = ng_translate_request(session, exchange->request, text)))
    return status;
  response->chat = ng_json_parse(text->data, text->size);
  if (!response->chat.root)
    return ng_fail(session, NG_BAD_ARGUMENT, "the request: %s", response->chat.error);
  exchange->query.new_answer = true;
  return ng_load_chat_settings(exchange, response->chat.root);
}

void ng_serve_responses(struct ng_job *job, ng_session *session, const struct ng_server *server) {
  static const struct ng_dialect dialect = {NG_IN_RESPONSE, read_request, NULL,        write_event,
                                            end_choice,     end,          .fail = fail};
  struct response response = {0};
  ng_run_exchange((struct ng_exchange){&dialect, &response, job, session, .server = server});
  ng_json_free(&response.chat);
  NG_FREE(response.output.data, response.text.data, response.name.data);
}
