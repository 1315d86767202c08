/* POST /v1/completions: a text is continued as it stands, as by --raw. */
#include "../support/utf8.h"
#include "openai.h"

struct completion {
  const struct ng_json *prompt;
  struct ng_buffer ids;
  size_t unseen; /* so many first ids are a BOS that the text does not have */
  bool echoes;
  size_t told;                /* of the choice's text */
  size_t counted, characters; /* so many of its bytes are so many characters */
};

/* One that is not whole characters is written as OpenAI does, so that no two look alike. */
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

static bool is_spelt_among(int32_t id, const struct ng_chance *chances, size_t count) {
  size_t size = 0, other_size = 0;
  const char *spelling = ng_spelling(ng_language.tokenizer, id, &size);
  for (size_t i = 0; i < count; i++) {
    const char *other = ng_spelling(ng_language.tokenizer, chances[i].id, &other_size);
    if (size == other_size && memcmp(spelling, other, size) == 0)
      return true;
  }
  return false;
}

static void write_spelling(struct ng_exchange *exchange, const struct ng_score *score) {
  write_token(&exchange->out, score->own.id);
}

static void write_logarithm(struct ng_exchange *exchange, const struct ng_score *score) {
  if (score->known)
    ng_write_real(&exchange->out, score->own.logarithm);
  else
    ng_buffer_add(&exchange->out, "null");
}

/* The likeliest tokens, and the chosen one if it is not among them. */
static void write_rivals(struct ng_exchange *exchange, const struct ng_score *score) {
  struct ng_buffer *out = &exchange->out;
  size_t count = exchange->scores.rivals;
  for (size_t i = 0; score->known && i <= count; i++) {
    struct ng_chance chance = i < count ? score->rivals[i] : score->own;
    if (is_spelt_among(chance.id, score->rivals, i))
      continue;
    ng_buffer_add(out, i ? "," : "{");
    write_token(out, chance.id);
    ng_buffer_add(out, ":");
    ng_write_real(out, chance.logarithm);
  }
  ng_buffer_add(out, score->known ? "}" : "null");
}

/* In characters. The scores must come in order. */
static void write_offset(struct ng_exchange *exchange, const struct ng_score *score) {
  struct completion *completion = exchange->own;
  const struct ng_buffer *text = &exchange->text;
  while (completion->counted < text->size) {
    size_t at = completion->counted;
    size_t next = at + ng_utf8_decode((char *)text->data + at, text->size - at).size;
    if (next > score->start)
      break;
    completion->counted = next;
    completion->characters++;
  }
  ng_json_print(&exchange->out, "%u", completion->characters);
}

static void write_scores(struct ng_exchange *exchange) {
  static const struct {
    const char *name;
    void (*write)(struct ng_exchange *, const struct ng_score *);
  } lists[] = {{"tokens", write_spelling},
               {"token_logprobs", write_logarithm},
               {"top_logprobs", write_rivals},
               {"text_offset", write_offset}};
  struct ng_scores *scores = &exchange->scores;
  struct ng_buffer *out = &exchange->out;
  for (size_t list = 0; list < sizeof lists / sizeof *lists; list++) {
    ng_json_print(out, list ? "],%q:[" : "{%q:[", lists[list].name);
    for (size_t i = scores->told; i < scores->ready; i++) {
      ng_buffer_add(out, i > scores->told ? "," : "");
      lists[list].write(exchange, ng_score_at(scores, i));
    }
  }
  ng_buffer_add(out, "]}");
  scores->told = scores->ready;
}

/* With all that is settled and has not been told. */
static void write_choice(struct ng_exchange *exchange, const char *reason) {
  struct completion *completion = exchange->own;
  ng_open_choice(exchange);
  ng_json_print(&exchange->out, ",\"text\":%b,\"logprobs\":",
                ng_buffer_text(&exchange->text, "") + completion->told,
                exchange->settled - completion->told);
  completion->told = exchange->settled;
  if (exchange->scores.wanted)
    write_scores(exchange);
  else
    ng_buffer_add(&exchange->out, "null");
  ng_close_choice(exchange, reason);
}

static void start_choice(struct ng_exchange *exchange) {
  if (exchange->streams && exchange->settled)
    write_choice(exchange, NULL);
}

static void tell(struct ng_exchange *exchange, int event, const char *text, size_t size) {
  (void)event, (void)text, (void)size;
  if (exchange->streams)
    write_choice(exchange, NULL);
}

static void end_choice(struct ng_exchange *exchange) {
  write_choice(exchange, exchange->whole ? "stop" : "length");
}

static int encode(ng_session *session, struct completion *completion,
                  const struct ng_json *prompt) {
  struct ng_buffer *ids = &completion->ids;
  ng_buffer_clear(ids);
  completion->unseen = prompt->type == NG_JSON_STRING && ng_language.tokenizer->bos >= 0;
  if (completion->unseen)
    ng_add_id(ids, ng_language.tokenizer->bos);
  if (prompt->type == NG_JSON_STRING) {
    const int32_t *own = NULL;
    size_t count = 0;
    int status = ng_tokenize(session, prompt->text, prompt->size, &own, &count);
    if (status)
      return status;
    ng_buffer_append(ids, own, count * sizeof *own);
  } else {
    ng_append_ids(ids, prompt);
  }
  if (ids->failed)
    return ng_out_of_memory(session);
  if (!ids->size)
    return ng_fail(session, NG_BAD_ARGUMENT, "the prompt is empty");
  return ng_check_room(session, &(struct ng_cursor){0}, ng_count(ids));
}

/* Adds the score of the echo's next token. A space that the tokenizer put first takes no room. */
static void score_next(struct ng_exchange *exchange, int32_t id, const float *logits) {
  const struct ng_scores *scores = &exchange->scores;
  size_t count = ng_score_count(scores), size = 0;
  size_t start = count ? ng_score_at(scores, count - 1)->end : 0;
  const char *spelling = ng_spelling(ng_language.tokenizer, id, &size);
  size -= size && *spelling == ' ' && ng_buffer_text(&exchange->text, "")[start] != ' ';
  ng_add_score(exchange,
               (struct ng_score){start, smaller(start + size, exchange->text.size), .own.id = id},
               logits);
}

/* Reads the prompt for the logits of all its tokens, a pass's rows at a time. */
static int score_prompt(struct ng_exchange *exchange) {
  const struct completion *completion = exchange->own;
  ng_session *session = exchange->session;
  const int32_t *ids = completion->ids.data;
  size_t count = ng_count(&completion->ids);
  float *logits = session->conversation->decoder.chooser.logits;
  ng_find_sink(&session->conversation->sequence, ids, count);
  if (!completion->unseen)
    score_next(exchange, *ids, NULL);
  for (size_t at = 1, rows = 0; at < count; at += rows) {
    if (ng_is_unwanted("", 0, exchange->job))
      return NG_INTERRUPTED;
    rows = smaller(count - at, session->shared_rows ? ng_model.kept / 2 : ng_model.kept);
    int status = ng_feed(session, ids + at - 1, rows, logits, rows);
    if (status)
      return status;
    for (size_t row = 0; row < rows; row++)
      score_next(exchange, ids[at + row], logits + row * ng_describe()->vocabulary);
  }
  exchange->scores.ready = ng_score_count(&exchange->scores);
  session->conversation->sequence.prefilled += count;
  ng_reset(session);
  return NG_OK;
}

static int echo(struct ng_exchange *exchange) {
  const struct completion *completion = exchange->own;
  const struct ng_json *prompt = completion->prompt;
  if (prompt->type == NG_JSON_STRING)
    ng_buffer_append(&exchange->text, prompt->text, prompt->size);
  for (size_t i = 0; prompt->type == NG_JSON_ARRAY && i < prompt->size; i++) {
    size_t size = 0;
    const char *spelling =
        ng_spelling(ng_language.tokenizer, ((int32_t *)completion->ids.data)[i], &size);
    ng_buffer_append(&exchange->text, spelling, size);
  }
  if (exchange->text.failed)
    return ng_out_of_memory(exchange->session);
  exchange->echoed = exchange->settled = exchange->text.size;
  return exchange->scores.wanted ? score_prompt(exchange) : NG_OK;
}

static int answer_choice(struct ng_exchange *exchange, const ng_options *options,
                         ng_answer *answer) {
  struct completion *completion = exchange->own;
  ng_session *session = exchange->session;
  if (exchange->index && exchange->index % exchange->each == 0)
    completion->prompt = completion->prompt->next;
  completion->told = completion->counted = completion->characters = 0;
  ng_reset(session);
  int status = encode(session, completion, completion->prompt);
  if (status || (completion->echoes && (status = echo(exchange))))
    return status;
  if (exchange->writes_nothing) {
    *answer =
        (ng_answer){.prompt_count = ng_count(&completion->ids), .ending = NG_ENDED_BY_MAX_TOKENS};
    session->conversation->sequence.prefilled = answer->prompt_count;
    return NG_OK;
  }
  if ((status = ng_start_turn(session->conversation, &options)))
    return status;
  ng_buffer_append(&session->conversation->prompt, completion->ids.data, completion->ids.size);
  return ng_continue_prompt(session, options, answer);
}

/* Every prompt is checked before the first is answered. */
static int read_request(struct ng_exchange *exchange) {
  struct completion *completion = exchange->own;
  ng_session *session = exchange->session;
  const struct ng_json *rivals = ng_given(exchange->request, "logprobs");
  rivals = ng_json_is_false(rivals) ? NULL : rivals;
  completion->echoes = ng_json_is_true(ng_given(exchange->request, "echo"));
  exchange->scores.wanted = rivals;
  exchange->options.callback = ng_take_text;
  int status = ng_read_bounded(session, rivals, 0, NG_MAX_RIVALS, &exchange->scores.rivals);
  if (!status)
    status = ng_find_texts(session, exchange->request, "prompt", NG_MAX_ANSWERS,
                           &completion->prompt, &exchange->prompts);
  const struct ng_json *prompt = completion->prompt;
  for (size_t i = 1; !status && i < exchange->prompts; i++)
    status = encode(session, completion, prompt = prompt->next);
  return status;
}

void ng_serve_completions(struct ng_job *job, ng_session *session, const struct ng_server *server) {
  static const struct ng_dialect dialect = {NG_IN_COMPLETION,
                                            read_request,
                                            answer_choice,
                                            tell,
                                            end_choice,
                                            ng_end_choices,
                                            start_choice,
                                            .id = "cmpl",
                                            .object = "text_completion",
                                            .chunk = "text_completion"};
  struct completion completion = {0};
  ng_run_exchange((struct ng_exchange){&dialect, &completion, job, session, .server = server});
  free(completion.ids.data);
}
