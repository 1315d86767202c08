/* The sampler; see sampler.h. */
#include "sampler.h"

#include "batch.h"
#include "sample.h"

bool ng_is_stop(int32_t id) {
  for (const int32_t *stop = ng_language.stops; *stop >= 0; stop++)
    if (*stop == id)
      return true;
  return false;
}

static const struct ng_machine *machine_of(const struct ng_sampler *sampler) {
  return &sampler->sequence->session->machine;
}

static int32_t likeliest(const struct ng_sampler *sampler, const float *logits) {
  return machine_of(sampler)->kernels->likeliest(logits);
}

static bool penalises(const ng_sampling *sampling) {
  return (sampling->repeat_penalty != 0 && sampling->repeat_penalty != 1) ||
         sampling->presence_penalty != 0 || sampling->frequency_penalty != 0;
}

void ng_start_rows(struct ng_sampler *sampler, size_t rows) {
  sampler->rows = rows;
  sampler->penalised_row = SIZE_MAX;
  sampler->has_best = sampler->has_logits = false;
}

void ng_read_rows(struct ng_sampler *sampler, bool all_logits) {
  const struct ng_machine *machine = machine_of(sampler);
  size_t row = ng_next_row(sampler->sequence), count = sampler->rows - row;
  all_logits |= sampler->options->temperature != 0 || penalises(&sampler->query->sampling) ||
                ng_needs_every_row(sampler);
  if (sampler->has_logits || (sampler->has_best && !all_logits))
    return;
  if (all_logits)
    ng_read_logits(machine, row, count, sampler->logits + row * ng_model.description.vocabulary);
  else
    ng_read_best(machine, row, count, NULL, sampler->best + row);
  *(all_logits ? &sampler->has_logits : &sampler->has_best) = true;
}

float *ng_next_logits(struct ng_sampler *sampler) {
  size_t row = ng_next_row(sampler->sequence), count = ng_count(&sampler->context);
  float *logits = sampler->logits + row * ng_model.description.vocabulary;
  ng_read_rows(sampler, true);
  if (sampler->penalised_row == row)
    return logits;
  const ng_query *query = sampler->query;
  if (query->logprobs)
    memcpy(sampler->own_logits.data, logits, ng_model.description.vocabulary * sizeof *logits);
  for (size_t i = 0; i < query->bias_count; i++)
    logits[query->logit_bias[i].id] += query->logit_bias[i].bias;
  if (penalises(&query->sampling))
    ng_penalise(logits, &query->sampling, sampler->context.data, count,
                count - sampler->answer_start, sampler->weights);
  sampler->penalised_row = row;
  return logits;
}

void ng_restore_logits(struct ng_sampler *sampler, const float *logits) {
  memcpy(sampler->logits, logits, ng_model.description.vocabulary * sizeof *logits);
  ng_start_rows(sampler, 1);
  sampler->has_logits = true;
  sampler->penalised_row = 0;
}

float ng_next_probability(struct ng_sampler *sampler, int32_t id) {
  return machine_of(sampler)->kernels->probability(ng_next_logits(sampler), id);
}

void ng_ban(struct ng_sampler *sampler, int32_t id) {
  ng_next_logits(sampler)[id] = -__builtin_inff();
}

/* Draws a token from these logits. Each `attempt` at one position gets its own random number.
 * This overwrites the sampler's `weights`, which may be the same array as `logits`. */
static int32_t draw(struct ng_sampler *sampler, const float *logits, size_t attempt) {
  size_t count = ng_model.description.vocabulary;
  int32_t best = likeliest(sampler, logits);
  if (sampler->options->temperature == 0 || logits[best] == -__builtin_inff())
    return best;
  ng_options varied = *sampler->options;
  varied.seed += attempt * 0x632BE59BD9B4E019U;
  memmove(sampler->weights, logits, count * sizeof *logits);
  return ng_sample(sampler->weights, count, best, &varied, sampler->query->sampling.min_p,
                   ng_position(sampler->sequence->session), sampler->candidates);
}

int32_t ng_sample_next(struct ng_sampler *sampler) {
  ng_read_rows(sampler, false);
  if (!sampler->has_logits)
    return sampler->best[ng_next_row(sampler->sequence)];
  return draw(sampler, ng_next_logits(sampler), 0);
}

/* Walks these subtrees of the vocabulary's trie, and sets the bit of each token that the matcher
 * allows. One rejected byte skips all the tokens that start with it. */
static void allow(struct ng_matcher *matcher, uint32_t *mask, const struct ng_trie_node *node,
                  const struct ng_trie_node *end) {
  const struct ng_matcher_state before = matcher->now;
  for (; node < end; node += node->size_and_byte >> 8) {
    if (!ng_matcher_step(matcher, (char)node->size_and_byte))
      continue;
    if (node->id >= 0)
      ng_set_bit(mask, node->id, true);
    allow(matcher, mask, node + 1, node + (node->size_and_byte >> 8));
    matcher->now = before;
  }
}

/* Returns the token mask, in the form that the kernels' `best` takes. It lies in scratch memory,
 * and lasts until the next draw. */
static const uint32_t *find_allowed(struct ng_sampler *sampler) {
  const struct ng_trie_node *trie = ng_language.tokenizer->trie;
  uint32_t *mask = memset(sampler->candidates, 0, ng_model.description.vocabulary / 8 + 4);
  if (ng_translates(sampler))
    sampler->translator->allow(sampler->translator, mask);
  else
    allow(&sampler->stream.matcher, mask, trie, trie + ng_language.tokenizer->trie_nodes);
  for (const int32_t *stop = ng_language.stops; *stop >= 0; stop++)
    ng_set_bit(mask, *stop, false);
  return mask;
}

const char *ng_text_of(int32_t id, size_t *size) {
  *size = 0;
  if (ng_is_stop(id) || ng_added_flags(ng_language.tokenizer, id) & NG_ADDED_CONTROL)
    return "";
  return ng_spelling(ng_language.tokenizer, id, size);
}

struct ng_piece ng_piece_of(struct ng_sampler *sampler, int32_t id, bool masked) {
  if (ng_translates(sampler))
    return sampler->translator->read(sampler->translator, id, masked);
  size_t size = 0;
  const char *text = ng_text_of(id, &size);
  return (struct ng_piece){text, size, !size, !size};
}

static bool is_allowed(struct ng_sampler *sampler, int32_t id) {
  struct ng_matcher *matcher = &sampler->stream.matcher;
  const struct ng_matcher_state before = matcher->now;
  struct ng_piece piece = ng_piece_of(sampler, id, true);
  bool allowed = !piece.broken && (!piece.size || ng_matcher_try(matcher, piece.text, piece.size));
  matcher->now = before;
  return allowed;
}

int32_t ng_sample_allowed(struct ng_sampler *sampler) {
  const struct ng_machine *machine = machine_of(sampler);
  const uint32_t *allowed = find_allowed(sampler);
  int32_t id = -1;
  if (!sampler->has_logits) {
    ng_read_best(machine, ng_next_row(sampler->sequence), 1, allowed, &id);
    if (id < 0 || is_allowed(sampler, id))
      return id;
  }
  const float *logits = ng_next_logits(sampler);
  for (size_t i = 0; i < ng_model.description.vocabulary; i++)
    sampler->weights[i] = allowed[i / 32] >> i % 32 & 1 ? logits[i] : -__builtin_inff();
  id = draw(sampler, sampler->weights, 1);
  /* The mask only says that the grammar accepts a token's bytes. Whether the value can still be
   * finished after them shows when the token is tried, and if it cannot, the next likeliest is
   * tried. */
  for (float none = sampler->options->temperature == 0 ? -__builtin_inff() : 0;
       sampler->weights[id] > none; id = likeliest(sampler, sampler->weights)) {
    if (is_allowed(sampler, id))
      return id;
    sampler->weights[id] = none;
  }
  return -1;
}

/* Returns the likeliest among `best` and those tokens of these subtrees that are a prefix of the
 * bytes. */
static int32_t likeliest_start(const float *logits, const struct ng_trie_node *node,
                               const struct ng_trie_node *end, const char *bytes, size_t size,
                               int32_t best) {
  for (; size && node < end; node += node->size_and_byte >> 8) {
    if ((char)node->size_and_byte != *bytes)
      continue;
    if (node->id >= 0 && (best < 0 || logits[node->id] >= logits[best]))
      best = node->id;
    best = likeliest_start(logits, node + 1, node + (node->size_and_byte >> 8), bytes + 1, size - 1,
                           best);
  }
  return best;
}

int32_t ng_first_token(struct ng_sampler *sampler, const char *text, size_t size) {
  const struct ng_trie_node *trie = ng_language.tokenizer->trie;
  return likeliest_start(ng_next_logits(sampler), trie, trie + ng_language.tokenizer->trie_nodes,
                         text, size, -1);
}
