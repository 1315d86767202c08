/* Biases, and log probabilities. Those are the model's own: before any bias, penalty, temperature
 * or grammar. */
#include "openai.h"

enum { MAX_BIAS = 100, SERIES_TERMS = 12 };

static const float least_logarithm = -9999; /* OpenAI's stand-in for a probability of 0 */

/* For 0 < x <= 1. The C library's differs from one system to the next. */
static double logarithm(double x) {
  const double of_two = 0.6931471805599453;
  double doublings = 0, series = 0;
  while (x > 0 && x < 0.5) {
    x *= 2;
    doublings++;
  }
  double ratio = (x - 1) / (x + 1);
  for (int term = SERIES_TERMS; term-- > 0;)
    series = series * ratio * ratio + 1.0 / (2 * term + 1);
  return 2 * ratio * series - doublings * of_two;
}

static struct ng_chance chance_of(const float *logits, int32_t id, double offset) {
  float value = (float)(logits[id] + offset);
  return (struct ng_chance){id, value > least_logarithm ? value : least_logarithm};
}

/* In descending order, and of equals the lower id first. */
static void find_rivals(const float *logits, size_t count, struct ng_chance *rivals) {
  for (size_t id = 0; count && id < ng_describe()->vocabulary; id++) {
    if (id >= count && !(logits[id] > rivals[count - 1].logarithm))
      continue;
    size_t at = smaller(id, count - 1);
    for (; at && logits[id] > rivals[at - 1].logarithm; at--)
      rivals[at] = rivals[at - 1];
    rivals[at] = (struct ng_chance){(int32_t)id, logits[id]};
  }
}

void ng_add_score(struct ng_exchange *exchange, struct ng_score score, const float *logits) {
  const struct ng_kernels *kernels = exchange->session->machine.kernels;
  struct ng_scores *scores = &exchange->scores;
  if ((score.known = logits)) {
    int32_t best = kernels->likeliest(logits);
    double offset = logarithm(kernels->probability(logits, best)) - logits[best];
    score.own = chance_of(logits, score.own.id, offset);
    find_rivals(logits, scores->rivals, score.rivals);
    for (size_t i = 0; i < scores->rivals; i++)
      score.rivals[i] = chance_of(logits, score.rivals[i].id, offset);
  }
  ng_buffer_append(&scores->tokens, &score, sizeof score);
}

static void adjust(void *user, float *logits) {
  const struct ng_scores *scores = &((struct ng_exchange *)user)->scores;
  size_t vocabulary = ng_describe()->vocabulary;
  if (scores->logits)
    memcpy(scores->logits, logits, vocabulary * sizeof *logits);
  for (size_t id = 0; scores->biases && id < vocabulary; id++)
    logits[id] += scores->biases[id];
}

void ng_score_token(struct ng_exchange *exchange, int32_t id, size_t start, size_t end) {
  struct ng_scores *scores = &exchange->scores;
  struct ng_score score = {exchange->echoed + start, exchange->echoed + end, .own.id = id};
  /* Those that spelt the opener of a call, which the model then declined, are gone. */
  for (size_t count = ng_score_count(scores);
       count > scores->ready && ng_score_at(scores, count - 1)->end > score.start; count--)
    scores->tokens.size -= sizeof score;
  ng_add_score(exchange, score, scores->logits);
}

/* A token counts once its start is settled. At the end, so do those that began a last character. */
void ng_settle_scores(struct ng_exchange *exchange, bool ended) {
  struct ng_scores *scores = &exchange->scores;
  for (; scores->ready < ng_score_count(scores); scores->ready++) {
    const struct ng_score *score = ng_score_at(scores, scores->ready);
    bool trails = ended && !exchange->stopped && score->end <= exchange->settled;
    if (score->start >= exchange->settled && !trails)
      return;
  }
}

static int read_biases(ng_session *session, const struct ng_json *object, float *biases) {
  size_t vocabulary = ng_describe()->vocabulary;
  for (const struct ng_json *member = object->first; member; member = member->next) {
    unsigned long id = strtoul(member->key, NULL, 10);
    if (!member->key_size || strspn(member->key, "0123456789") < member->key_size ||
        id >= vocabulary)
      return ng_fail(session, NG_BAD_ARGUMENT,
                     "logit_bias: '%.40s' is not one of this model's token ids, from 0 to %zu",
                     member->key, vocabulary - 1);
    double bias = member->type == NG_JSON_NUMBER ? strtod(member->text, NULL) : 0;
    if (member->type != NG_JSON_NUMBER || bias < -MAX_BIAS || bias > MAX_BIAS)
      return ng_fail(session, NG_BAD_ARGUMENT,
                     "logit_bias: that of %lu must be a number from -%d to %d", id, MAX_BIAS,
                     MAX_BIAS);
    biases[id] = (float)bias;
  }
  return NG_OK;
}

int ng_start_scores(struct ng_exchange *exchange, struct ng_follower *follower) {
  const struct ng_json *biases = ng_given(exchange->request, "logit_bias");
  struct ng_scores *scores = &exchange->scores;
  size_t vocabulary = ng_describe()->vocabulary;
  if (biases && biases->type >= NG_JSON_ARRAY && !biases->size)
    biases = NULL;
  if (biases && biases->type != NG_JSON_OBJECT)
    return ng_fail(exchange->session, NG_BAD_ARGUMENT,
                   "logit_bias must be an object of token ids and numbers, such as {\"7\":-100}");
  if ((biases && !(scores->biases = calloc(vocabulary, sizeof(float)))) ||
      (scores->wanted && !(scores->logits = calloc(vocabulary, sizeof(float)))))
    return ng_out_of_memory(exchange->session);
  follower->adjust = biases || scores->wanted ? adjust : NULL;
  return biases ? read_biases(exchange->session, biases, scores->biases) : NG_OK;
}

void ng_write_real(struct ng_buffer *out, float value) {
  char text[32];
  snprintf(text, sizeof text, "%.9g", (double)value);
  ng_buffer_add(out, __builtin_isfinite(value) ? text : "null");
}

/* Leaves the object open. */
static void write_chance(struct ng_buffer *out, struct ng_chance chance, bool with_bytes) {
  size_t size = 0;
  const char *spelling = ng_spelling(ng_language.tokenizer, chance.id, &size);
  ng_json_print(out, "{\"token\":%b,\"logprob\":", spelling, size);
  ng_write_real(out, chance.logarithm);
  if (!with_bytes)
    return;
  ng_buffer_add(out, ",\"bytes\":[");
  for (size_t i = 0; i < size; i++)
    ng_json_print(out, i ? ",%u" : "%u", (size_t)(uint8_t)spelling[i]);
  ng_buffer_add(out, "]");
}

void ng_write_scores(struct ng_buffer *out, const struct ng_scores *scores, size_t first,
                     bool with_bytes) {
  ng_buffer_add(out, "[");
  for (size_t i = first; i < scores->ready; i++) {
    const struct ng_score *score = ng_score_at(scores, i);
    write_chance(out, score->own, with_bytes);
    ng_buffer_add(out, ",\"top_logprobs\":[");
    for (size_t rank = 0; rank < scores->rivals; rank++) {
      write_chance(out, score->rivals[rank], with_bytes);
      ng_buffer_add(out, rank + 1 < scores->rivals ? "}," : "}");
    }
    ng_buffer_add(out, i + 1 < scores->ready ? "]}," : "]}");
  }
  ng_buffer_add(out, "]");
}
