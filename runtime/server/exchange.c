/* Runs one request for generated text, whichever endpoint it came to; see openai.h. Its choices
 * are decoded one after another in the same slot, so that they share the KV cache of their
 * prompt. */
#include "openai.h"

#include <stdatomic.h>
#include <time.h>

/* Hands what has been written to the connection. A reply that is not streamed is held until its
 * `last` part, so that an error can still replace it. Returns whether the client is still there. */
static bool flush(struct ng_exchange *exchange, bool last) {
  struct ng_buffer *out = &exchange->out;
  out->failed |= exchange->extras.failed;
  if (!last && !(exchange->streams && out->size))
    return ng_send(exchange->job, 0, false, NULL) && !out->failed;
  if (out->failed)
    return false;
  bool wanted = ng_send(exchange->job, 200, exchange->streams, out);
  exchange->sent |= wanted;
  ng_buffer_clear(out);
  return wanted;
}

static int take_event(int event, const char *text, size_t size, void *user) {
  struct ng_exchange *exchange = user;
  if (event == NG_EVENT_START)
    exchange->started = ng_seconds();
  exchange->dialect->write_event(exchange, event, text, size);
  return !flush(exchange, false);
}

static int is_unwanted(void *exchange) {
  return ng_is_unwanted(((struct ng_exchange *)exchange)->job);
}

/* Adds a finished choice to the usage. `start` is when its prefill began. */
static void count_choice(struct ng_exchange *exchange, double start) {
  const ng_result *result = exchange->result;
  struct ng_usage *usage = &exchange->usage;
  double now = ng_seconds(), started = exchange->started > 0 ? exchange->started : now;
  if (exchange->index % exchange->each == 0) {
    usage->prompt += result->prompt_count;
    usage->cached += result->cached_count;
  }
  /* The chat template's text around a tool call is added whole, so an answer may exceed max_tokens.
   * The excess is not counted: it is never computed, and clients check the count against the limit
   * that they set. */
  size_t limit = exchange->query.options.max_tokens;
  usage->written += smaller(result->count, limit ? limit : SIZE_MAX);
  usage->thought += result->reasoning_count;
  usage->prompt_seconds += started - start;
  usage->writing_seconds += now - started;
}

static void write_extras(struct ng_exchange *exchange) {
  const ng_result *result = exchange->result;
  ng_buffer_clear(&exchange->extras);
  if (result->report && !ng_describe()->writes_text)
    ng_json_print(&exchange->extras, ",\"needle\":%s", result->report);
  if (result->overruled_count)
    ng_json_print(&exchange->extras, ",\"overruled\":%s", ng_overruled(exchange->session));
  if (result->dropped_messages)
    ng_json_print(&exchange->extras, ",\"dropped_messages\":%u", result->dropped_messages);
  if (result->suppressed_count)
    ng_json_print(&exchange->extras, ",\"suppressed_calls\":%s",
                  ng_suppressed_calls(exchange->session));
}

/* Choice i of a prompt is the answer that the request would get alone with the seed plus i. */
static int run_choice(struct ng_exchange *exchange) {
  double start = ng_seconds();
  exchange->started = 0;
  exchange->logprobs_sent = 0;
  if (exchange->dialect->next_choice)
    exchange->dialect->next_choice(exchange);
  ng_query query = exchange->query;
  query.options.seed += exchange->index % exchange->each;
  int status = ng_ask(exchange->session, &query);
  if (status)
    return status;
  count_choice(exchange, start);
  write_extras(exchange);
  exchange->dialect->end_choice(exchange);
  return flush(exchange, false) ? NG_OK : NG_INTERRUPTED;
}

static int read_request(struct ng_exchange *exchange) {
  ng_session *session = exchange->session;
  const struct ng_json *count = ng_given(exchange->request, "n");
  int status = ng_load_sampling(exchange);
  if (status || (status = ng_read_bounded(session, count, 1, NG_MAX_ANSWERS, &exchange->each)) ||
      (status = exchange->dialect->read(exchange)))
    return status;
  if (exchange->prompts * exchange->each > NG_MAX_ANSWERS)
    return ng_fail(session, NG_BAD_ARGUMENT, "n times the number of prompts may be up to %d",
                   NG_MAX_ANSWERS);
  return ng_load_biases(exchange);
}

static void send_failure(struct ng_exchange *exchange, int status) {
  struct ng_buffer *out = &exchange->out;
  if (out->failed)
    status = ng_out_of_memory(exchange->session);
  else if (status == NG_INTERRUPTED) /* If the client left instead, nobody reads this. */
    ng_fail(exchange->session, status, NG_STOPPING);
  if (!exchange->sent) {
    ng_send_failure(exchange->job, exchange->session, status);
    return;
  }
  ng_buffer_clear(out);
  if (exchange->dialect->fail) {
    exchange->dialect->fail(exchange);
  } else {
    ng_buffer_add(out, "data: ");
    ng_write_failure(out, exchange->session, status);
    ng_buffer_add(out, "\n\n");
  }
  ng_break_stream(exchange->job, out);
}

void ng_run_exchange(struct ng_exchange exchange) {
  static atomic_size_t count;

  exchange.request = exchange.job->request.root;
  exchange.number = ++count;
  exchange.created = (size_t)time(NULL);
  exchange.streams = ng_json_is_true(ng_given(exchange.request, "stream"));
  exchange.prompts = exchange.each = 1;
  exchange.result = ng_last_result(exchange.session);
  exchange.query = exchange.server->query;
  exchange.query.skips_confidence = true;
  exchange.query.listener = take_event;
  exchange.query.interrupt = is_unwanted;
  exchange.query.user = &exchange;
  int status = read_request(&exchange);
  for (; !status && exchange.index < exchange.prompts * exchange.each; exchange.index++)
    status = run_choice(&exchange);
  if (!status)
    exchange.dialect->end(&exchange);
  if (status || !flush(&exchange, true))
    send_failure(&exchange, status ? status : NG_INTERRUPTED);
  NG_FREE(exchange.out.data, exchange.extras.data, exchange.messages.data, exchange.tools.data,
          exchange.schema.data, exchange.allowed.data, exchange.biases.data);
}

static void write_timing(struct ng_buffer *out, const char *name, size_t count, double seconds) {
  ng_json_print(out, "\"%s_n\":%u,\"%s_ms\":", name, count, name);
  ng_json_number(out, seconds * 1000, 3);
  ng_json_print(out, ",\"%s_per_second\":", name);
  ng_json_number(out, seconds > 0 ? (double)count / seconds : 0, 1);
}

/* The members have the names that llama.cpp's server gives them. */
void ng_write_timings(struct ng_buffer *out, const struct ng_usage *usage) {
  ng_buffer_add(out, "\"timings\":{");
  write_timing(out, "prompt", usage->prompt - usage->cached, usage->prompt_seconds);
  ng_buffer_add(out, ",");
  write_timing(out, "predicted", usage->written, usage->writing_seconds);
  ng_buffer_add(out, "}");
}

void ng_write_call_id(struct ng_buffer *out, const struct ng_exchange *exchange, size_t call) {
  ng_json_print(out, "\"call_%u_%u_%u_%u\"", exchange->created, exchange->number, exchange->index,
                call);
}
