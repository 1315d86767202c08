/* POST /v1/completions: continues a text without the chat template, as --raw does. Most of this
 * file writes log-probabilities, which this endpoint gives as four parallel lists. */
#include "../support/utf8.h"
#include "openai.h"

struct completion {
  const struct ng_json *prompt;
  struct ng_buffer ids;
  size_t sent;                /* the bytes of the choice's text that have been written */
  size_t counted, characters; /* its first `counted` bytes are this many characters */
};

/* A token that is not whole UTF-8 characters is written in escapes after "bytes:", as OpenAI
 * does. With U+FFFD instead, different tokens would become the same key. */
static void write_token(struct ng_buffer *out, int32_t id) {
  size_t size = 0;
  const char *spelling = ng_spelling(ng_language.tokenizer, id, &size);
  if (ng_utf8_valid(spelling, size) == size) {
    ng_json_quote(out, spelling, size);
    return;
  }
  ng_buffer_add(out, "\"bytes:");
  for (size_t i = 0; i < size; i++) {
    char escape[8];
    snprintf(escape, sizeof escape, "\\\\x%02x", (unsigned)(uint8_t)spelling[i]);
    ng_buffer_add(out, escape);
  }
  ng_buffer_add(out, "\"");
}

static bool is_spelt_among(int32_t id, const ng_logprob *tokens, size_t count) {
  size_t size = 0, other_size = 0;
  const char *spelling = ng_spelling(ng_language.tokenizer, id, &size);
  for (size_t i = 0; i < count; i++) {
    const char *other = ng_spelling(ng_language.tokenizer, tokens[i].id, &other_size);
    if (size == other_size && memcmp(spelling, other, size) == 0)
      return true;
  }
  return false;
}

static void write_spelling(struct ng_exchange *exchange, const ng_token *score) {
  write_token(&exchange->out, score->own.id);
}

static void write_logprob(struct ng_exchange *exchange, const ng_token *score) {
  if (score->known)
    ng_json_float(&exchange->out, score->own.logprob);
  else
    ng_buffer_add(&exchange->out, "null");
}

/* Writes the likeliest tokens, and the sampled one if it is not among them. */
static void write_top_logprobs(struct ng_exchange *exchange, const ng_token *score) {
  struct ng_buffer *out = &exchange->out;
  size_t count = exchange->query.top_logprobs;
  for (size_t i = 0; score->known && i <= count; i++) {
    ng_logprob listed = i < count ? score->top[i] : score->own;
    if (is_spelt_among(listed.id, score->top, i))
      continue;
    ng_buffer_add(out, i ? "," : "{");
    write_token(out, listed.id);
    ng_buffer_add(out, ":");
    ng_json_float(out, listed.logprob);
  }
  ng_buffer_add(out, score->known ? "}" : "null");
}

/* Writes where a token starts in the text, in characters. Tokens must come in order. */
static void write_offset(struct ng_exchange *exchange, const ng_token *score) {
  struct completion *completion = exchange->own;
  const ng_result *result = exchange->result;
  while (completion->counted < result->size) {
    size_t at = completion->counted;
    size_t next = at + ng_utf8_decode(result->text + at, result->size - at).size;
    if (next > score->start)
      break;
    completion->counted = next;
    completion->characters++;
  }
  ng_json_print(&exchange->out, "%u", completion->characters);
}

static void write_logprob_lists(struct ng_exchange *exchange) {
  static const struct {
    const char *name;
    void (*write)(struct ng_exchange *, const ng_token *);
  } lists[] = {{"tokens", write_spelling},
               {"token_logprobs", write_logprob},
               {"top_logprobs", write_top_logprobs},
               {"text_offset", write_offset}};
  const ng_result *result = exchange->result;
  struct ng_buffer *out = &exchange->out;
  for (size_t list = 0; list < sizeof lists / sizeof *lists; list++) {
    ng_json_print(out, list ? "],%q:[" : "{%q:[", lists[list].name);
    for (size_t i = exchange->logprobs_sent; i < result->logprob_count; i++) {
      ng_buffer_add(out, i > exchange->logprobs_sent ? "," : "");
      lists[list].write(exchange, &result->logprobs[i]);
    }
  }
  ng_buffer_add(out, "]}");
  exchange->logprobs_sent = result->logprob_count;
}

/* Writes a choice with the text and the log-probabilities that are new since the last call. */
static void write_choice(struct ng_exchange *exchange, const char *reason) {
  struct completion *completion = exchange->own;
  ng_open_choice(exchange);
  ng_json_print(&exchange->out,
                ",\"text\":%b,\"logprobs\":", exchange->result->text + completion->sent,
                exchange->result->size - completion->sent);
  completion->sent = exchange->result->size;
  if (exchange->query.logprobs)
    write_logprob_lists(exchange);
  else
    ng_buffer_add(&exchange->out, "null");
  ng_close_choice(exchange, reason);
}

static void write_event(struct ng_exchange *exchange, int event, const char *text, size_t size) {
  (void)text, (void)size;
  if (exchange->streams && event == NG_EVENT_TEXT)
    write_choice(exchange, NULL);
}

static void end_choice(struct ng_exchange *exchange) {
  write_choice(exchange, exchange->result->truncated ? "length" : "stop");
}

static int check_prompt(ng_session *session, const struct ng_json *prompt) {
  const int32_t *ids = NULL;
  size_t count = prompt->size;
  bool is_text = prompt->type == NG_JSON_STRING;
  int status = is_text ? ng_tokenize(session, prompt->text, prompt->size, &ids, &count) : NG_OK;
  count += is_text && ng_language.tokenizer->bos >= 0;
  if (!status && !count)
    return ng_fail(session, NG_BAD_ARGUMENT, "the prompt is empty");
  return status ? status : ng_check_room(session, &(struct ng_cursor){0}, count);
}

static void next_choice(struct ng_exchange *exchange) {
  struct completion *completion = exchange->own;
  if (exchange->index && exchange->index % exchange->each == 0)
    completion->prompt = completion->prompt->next;
  completion->sent = completion->counted = completion->characters = 0;
  ng_buffer_clear(&completion->ids);
  ng_append_ids(&completion->ids, completion->prompt);
  exchange->out.failed |= completion->ids.failed;
  exchange->query.text =
      completion->prompt->type == NG_JSON_STRING ? completion->prompt->text : NULL;
  exchange->query.ids = completion->ids.data;
  exchange->query.id_count = completion->ids.size / sizeof(int32_t);
  ng_reset(exchange->session);
}

/* Every prompt is checked before the first is answered. */
static int read_request(struct ng_exchange *exchange) {
  struct completion *completion = exchange->own;
  ng_session *session = exchange->session;
  const struct ng_json *top = ng_given(exchange->request, "logprobs");
  top = ng_json_is_false(top) ? NULL : top;
  exchange->query.kind = NG_ASK_RAW;
  exchange->query.echo = ng_json_is_true(ng_given(exchange->request, "echo"));
  exchange->query.logprobs = top != NULL;
  int status = ng_read_bounded(session, top, 0, NG_MAX_TOP_LOGPROBS, &exchange->query.top_logprobs);
  if (!status)
    status = ng_find_texts(session, exchange->request, "prompt", NG_MAX_ANSWERS,
                           &completion->prompt, &exchange->prompts);
  const struct ng_json *prompt = completion->prompt;
  for (size_t i = 1; !status && i < exchange->prompts; i++)
    status = check_prompt(session, prompt = prompt->next);
  return status;
}

void ng_serve_completions(struct ng_job *job, ng_session *session, const struct ng_server *server) {
  static const struct ng_dialect dialect = {NG_IN_COMPLETION,
                                            read_request,
                                            next_choice,
                                            write_event,
                                            end_choice,
                                            ng_end_choices,
                                            .id = "cmpl",
                                            .object = "text_completion",
                                            .chunk = "text_completion"};
  struct completion completion = {0};
  ng_run_exchange((struct ng_exchange){&dialect, &completion, job, session, .server = server});
  free(completion.ids.data);
}
