/* One request for text, whatever its endpoint. Its choices take turns in the one slot, so that they
 * share the cache of their prompt. */
#include "openai.h"

#include <stdatomic.h>
#include <time.h>

/* A reply that is no stream waits for its `last` part. Returns whether the client wants more. */
static bool flush(struct ng_exchange *exchange, bool last) {
  struct ng_buffer *out = &exchange->out;
  out->failed |= exchange->text.failed || exchange->notes.failed ||
                 exchange->scores.tokens.failed || exchange->stops.tail.failed;
  if (!last && !(exchange->streams && out->size))
    return ng_send(exchange->job, 0, false, NULL) && !out->failed;
  if (out->failed)
    return false;
  bool wanted = ng_send(exchange->job, 200, exchange->streams, out);
  exchange->sent |= wanted;
  ng_buffer_clear(out);
  return wanted;
}

static void settle(struct ng_exchange *exchange, size_t end) {
  size_t start = exchange->settled;
  if (end <= start)
    return;
  exchange->settled = end;
  ng_settle_scores(exchange, false);
  exchange->dialect->tell(exchange, NG_EVENT_TEXT, (char *)exchange->text.data + start,
                          end - start);
}

/* Adds to the choice's text, and tells what cannot be part of a stop string. Cuts the text at a
 * whole one. */
static void add_text(struct ng_exchange *exchange, const char *text, size_t size) {
  struct ng_stops *stops = &exchange->stops;
  if (stops->read < exchange->echoed)
    ng_restart_stops(stops, exchange->echoed);
  ng_buffer_append(&exchange->text, text, size);
  if (exchange->stopped || (exchange->stopped = ng_find_stop(stops, &exchange->text, "", 0)))
    exchange->text.size = smaller(stops->clear, exchange->text.size);
  settle(exchange, smaller(stops->clear, exchange->text.size));
}

/* A special token adds nothing to a chat's text, so its spelling is searched here. It comes after
 * all that the decoder has written, some of which may have been held back as the start of a call.
 */
static void take_token(void *user, int32_t id, size_t start, size_t end) {
  struct ng_exchange *exchange = user;
  const struct ng_buffer *written = &exchange->session->conversation->decoder.text;
  size_t size = 0, told = exchange->text.size;
  if (exchange->scores.wanted)
    ng_score_token(exchange, id, start, end);
  ng_text_of(id, &size);
  if (size || exchange->stopped || !*exchange->stops.strings ||
      exchange->dialect->place == NG_IN_COMPLETION)
    return;
  const char *spelling = ng_spelling(ng_language.tokenizer, id, &size);
  exchange->stopped = ng_find_stop(&exchange->stops, written, spelling, size);
  if (exchange->stopped)
    add_text(exchange, ng_buffer_text(written, "") + told, written->size - told);
}

/* The tokens that open and close a thought or a call never reach the text at all. Needle's are
 * the fixed frame of its answer, which is of no use in part. */
static bool has_stopped(struct ng_exchange *exchange) {
  const struct ng_buffer *ids = &exchange->session->conversation->decoder.ids;
  exchange->checked = smaller(exchange->checked, ng_count(ids)); /* some may have been taken back */
  while (!exchange->stopped && ng_describe()->writes_text && exchange->checked < ng_count(ids))
    if (ng_is_stop_token(&exchange->stops, ((const int32_t *)ids->data)[exchange->checked++])) {
      exchange->stopped = true;
      ng_restart_stops(&exchange->stops, exchange->text.size);
    }
  return exchange->stopped;
}

static int take_event(int event, const char *text, size_t size, void *user) {
  struct ng_exchange *exchange = user;
  if (event == NG_EVENT_TEXT) {
    add_text(exchange, text, size);
  } else if (!has_stopped(exchange)) {
    settle(exchange, exchange->text.size);
    ng_restart_stops(&exchange->stops, exchange->text.size);
    exchange->dialect->tell(exchange, event, text, size);
  }
  return !flush(exchange, false) || exchange->stopped;
}

int ng_take_text(const char *text, size_t size, void *exchange) {
  return take_event(NG_EVENT_TEXT, text, size, exchange);
}

static int take_piece(const char *text, size_t size, void *exchange) {
  return ng_is_unwanted(text, size, ((struct ng_exchange *)exchange)->job) || has_stopped(exchange);
}

static void start_writing(void *user) {
  struct ng_exchange *exchange = user;
  exchange->started = ng_seconds();
  if (exchange->dialect->start_choice)
    exchange->dialect->start_choice(exchange);
  flush(exchange, false);
}

/* `start` is when the choice's prompt was begun. */
static void count_choice(struct ng_exchange *exchange, const ng_answer *answer, double start) {
  const struct ng_conversation *conversation = exchange->session->conversation;
  struct ng_usage *usage = &exchange->usage;
  double now = ng_seconds(), started = exchange->started > 0 ? exchange->started : now;
  if (exchange->index % exchange->each == 0) {
    size_t count = answer->prompt_count;
    usage->prompt += count;
    usage->cached += count - smaller(conversation->sequence.prefilled, count);
  }
  usage->written += answer->count;
  usage->thought += answer->count ? conversation->told.thought_tokens : 0;
  usage->prompt_seconds += started - start;
  usage->writing_seconds += now - started;
}

static void end_choice(struct ng_exchange *exchange, const ng_answer *answer) {
  const ng_session *session = exchange->session;
  const struct ng_offer *offer = &session->conversation->offer;
  bool chats = exchange->dialect->place != NG_IN_COMPLETION;
  bool needle = chats && !ng_describe()->writes_text;
  struct ng_json_document report = {0};
  if (needle && offer->schema.tools) { /* its value comes whole */
    add_text(exchange, answer->text, answer->size);
  } else if (needle || (chats && offer->declared.count)) {
    report = ng_json_parse(answer->text, answer->size);
  }
  if (needle && report.root)
    ng_json_print(&exchange->notes, ",\"needle\":%s", answer->text);
  if (chats && ng_was_overruled(session))
    ng_json_print(&exchange->notes, ",\"overruled\":%s", ng_overruled(session));
  if (chats && strcmp(ng_suppressed_calls(session), "[]") != 0)
    ng_json_print(&exchange->notes, ",\"suppressed_calls\":%s", ng_suppressed_calls(session));
  const struct ng_json *calls = ng_json_get(report.root, "function_calls");
  exchange->calls = calls && calls->size ? calls : NULL;
  exchange->whole = exchange->stopped || answer->ending == NG_ENDED_BY_MODEL;
  exchange->out.failed |= report.error != NULL;
  settle(exchange, exchange->text.size);
  ng_settle_scores(exchange, true);
  exchange->dialect->end_choice(exchange);
  exchange->calls = NULL;
  ng_json_free(&report);
}

/* A choice is what the request would get alone with a seed that is higher by its number. */
static int run_choice(struct ng_exchange *exchange) {
  ng_options options = exchange->options;
  ng_answer answer = {0};
  double start = ng_seconds();
  options.seed += exchange->index % exchange->each;
  ng_buffer_clear(&exchange->text);
  ng_buffer_add(&exchange->text, "");
  ng_buffer_clear(&exchange->notes);
  ng_buffer_clear(&exchange->scores.tokens);
  exchange->echoed = exchange->settled = exchange->scores.told = exchange->scores.ready = 0;
  ng_restart_stops(&exchange->stops, 0);
  exchange->checked = 0;
  exchange->started = 0;
  exchange->stopped = false;
  exchange->session->conversation->sequence.prefilled = 0;
  int status = exchange->dialect->answer(exchange, &options, &answer);
  if (status)
    return status;
  count_choice(exchange, &answer, start);
  end_choice(exchange, &answer);
  return flush(exchange, false) ? NG_OK : NG_INTERRUPTED;
}

static int read_request(struct ng_exchange *exchange, struct ng_follower *follower) {
  ng_session *session = exchange->session;
  const struct ng_json *count = ng_given(exchange->request, "n");
  int status = ng_read_stops(session, ng_given(exchange->request, "stop"), &exchange->stops);
  if (status || (status = ng_load_sampling(exchange)) ||
      (status = ng_read_bounded(session, count, 1, NG_MAX_ANSWERS, &exchange->each)) ||
      (status = exchange->dialect->read(exchange)))
    return status;
  if (exchange->prompts * exchange->each > NG_MAX_ANSWERS)
    return ng_fail(session, NG_BAD_ARGUMENT, "n times the number of prompts may be up to %d",
                   NG_MAX_ANSWERS);
  return ng_start_scores(exchange, follower);
}

static void send_failure(struct ng_exchange *exchange, int status) {
  struct ng_buffer *out = &exchange->out;
  if (out->failed)
    status = ng_out_of_memory(exchange->session);
  else if (status == NG_INTERRUPTED) /* or else the client has left, and reads nothing */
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
  struct ng_conversation *conversation = exchange.session->conversation;
  struct ng_follower *follower = &conversation->decoder.chooser.follower;
  exchange.request = exchange.job->request.root;
  exchange.number = ++count;
  exchange.created = (size_t)time(NULL);
  exchange.streams = ng_json_is_true(ng_given(exchange.request, "stream"));
  exchange.prompts = exchange.each = 1;
  exchange.options = exchange.server->settings.options;
  exchange.options.callback = take_piece;
  exchange.options.user = &exchange;
  conversation->skips_confidence = true;
  *follower = (struct ng_follower){&exchange, .start = start_writing, .wrote = take_token};
  ng_set_listener(exchange.session, take_event, &exchange);
  int status = read_request(&exchange, follower);
  for (; !status && exchange.index < exchange.prompts * exchange.each; exchange.index++)
    status = run_choice(&exchange);
  if (!status)
    exchange.dialect->end(&exchange);
  if (status || !flush(&exchange, true))
    send_failure(&exchange, status ? status : NG_INTERRUPTED);
  *follower = (struct ng_follower){0};
  ng_set_listener(exchange.session, NULL, NULL);
  NG_FREE(exchange.out.data, exchange.text.data, exchange.notes.data, exchange.scores.tokens.data,
          exchange.scores.biases, exchange.scores.logits, exchange.stops.tail.data,
          exchange.stops.in_text.data, exchange.allowed.data);
}

static void write_timing(struct ng_buffer *out, const char *name, size_t count, double seconds) {
  ng_json_print(out, "\"%s_n\":%u,\"%s_ms\":", name, count, name);
  ng_json_number(out, seconds * 1000, 3);
  ng_json_print(out, ",\"%s_per_second\":", name);
  ng_json_number(out, seconds > 0 ? (double)count / seconds : 0, 1);
}

/* By the names that llama.cpp's server has for them. */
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
