#include "choose.h"

#include "batch.h"
#include "sample.h"

bool ng_is_stop(int32_t id) {
  for (const int32_t *stop = ng_language.stops; *stop >= 0; stop++)
    if (*stop == id)
      return true;
  return false;
}

static const struct ng_machine *machine_of(const struct ng_chooser *chooser) {
  return &chooser->sequence->session->machine;
}

static int32_t likeliest(const struct ng_chooser *chooser, const float *logits) {
  return machine_of(chooser)->kernels->likeliest(logits);
}

static bool penalises(const ng_sampling *sampling) {
  return (sampling->repeat_penalty != 0 && sampling->repeat_penalty != 1) ||
         sampling->presence_penalty != 0 || sampling->frequency_penalty != 0;
}

void ng_start_rows(struct ng_chooser *chooser, size_t rows) {
  chooser->rows = rows;
  chooser->penalised_row = SIZE_MAX;
  chooser->has_best = chooser->has_logits = false;
}

void ng_read_rows(struct ng_chooser *chooser, bool all_logits) {
  const struct ng_machine *machine = machine_of(chooser);
  size_t row = ng_next_row(chooser->sequence), count = chooser->rows - row;
  all_logits |= chooser->options->temperature != 0 || penalises(&chooser->query->sampling) ||
                ng_needs_every_row(chooser);
  if (chooser->has_logits || (chooser->has_best && !all_logits))
    return;
  if (all_logits)
    ng_read_logits(machine, row, count, chooser->logits + row * ng_model.description.vocabulary);
  else
    ng_read_best(machine, row, count, NULL, chooser->best + row);
  *(all_logits ? &chooser->has_logits : &chooser->has_best) = true;
}

float *ng_next_logits(struct ng_chooser *chooser) {
  size_t row = ng_next_row(chooser->sequence), count = ng_count(&chooser->context);
  float *logits = chooser->logits + row * ng_model.description.vocabulary;
  ng_read_rows(chooser, true);
  if (chooser->penalised_row == row)
    return logits;
  const ng_query *query = chooser->query;
  if (query->logprobs)
    memcpy(chooser->own_logits.data, logits, ng_model.description.vocabulary * sizeof *logits);
  for (size_t i = 0; i < query->bias_count; i++)
    logits[query->logit_bias[i].id] += query->logit_bias[i].bias;
  if (penalises(&query->sampling))
    ng_penalise(logits, &query->sampling, chooser->context.data, count,
                count - chooser->answer_start, chooser->weights);
  chooser->penalised_row = row;
  return logits;
}

void ng_restore_logits(struct ng_chooser *chooser, const float *logits) {
  memcpy(chooser->logits, logits, ng_model.description.vocabulary * sizeof *logits);
  ng_start_rows(chooser, 1);
  chooser->has_logits = true;
  chooser->penalised_row = 0;
}

float ng_chance(struct ng_chooser *chooser, int32_t id) {
  return machine_of(chooser)->kernels->probability(ng_next_logits(chooser), id);
}

void ng_ban(struct ng_chooser *chooser, int32_t id) {
  ng_next_logits(chooser)[id] = -__builtin_inff();
}

/* Sampling overwrites the chooser's `weights`, which `logits` may be. */
static int32_t draw(struct ng_chooser *chooser, const float *logits, size_t attempt) {
  size_t count = ng_model.description.vocabulary;
  int32_t best = likeliest(chooser, logits);
  if (chooser->options->temperature == 0 || logits[best] == -__builtin_inff())
    return best;
  ng_options varied = *chooser->options;
  varied.seed += attempt * 0x632BE59BD9B4E019U;
  memmove(chooser->weights, logits, count * sizeof *logits);
  return ng_sample(chooser->weights, count, best, &varied, chooser->query->sampling.min_p,
                   ng_position(chooser->sequence->session), chooser->candidates);
}

int32_t ng_choose(struct ng_chooser *chooser) {
  ng_read_rows(chooser, false);
  if (!chooser->has_logits)
    return chooser->best[ng_next_row(chooser->sequence)];
  return draw(chooser, ng_next_logits(chooser), 0);
}

static void set_bit(uint32_t *mask, int32_t id, bool on) {
  mask[id / 32] = (mask[id / 32] & ~(1U << id % 32)) | (uint32_t)on << id % 32;
}

/* Sets the bits of the tokens in these subtrees that the matcher allows. */
static void allow(struct ng_matcher *matcher, uint32_t *mask, const struct ng_trie_node *node,
                  const struct ng_trie_node *end) {
  const struct ng_matcher_state before = matcher->now;
  for (; node < end; node += node->size_and_byte >> 8) {
    if (!ng_matcher_step(matcher, (char)node->size_and_byte))
      continue;
    if (node->id >= 0)
      set_bit(mask, node->id, true);
    allow(matcher, mask, node + 1, node + (node->size_and_byte >> 8));
    matcher->now = before;
  }
}

/* The mask that the head's `best` takes. It lasts until the next draw. */
static const uint32_t *find_allowed(struct ng_chooser *chooser) {
  const struct ng_trie_node *trie = ng_language.tokenizer->trie;
  uint32_t *mask = memset(chooser->candidates, 0, ng_model.description.vocabulary / 8 + 4);
  allow(&chooser->stream.matcher, mask, trie, trie + ng_language.tokenizer->trie_nodes);
  for (const int32_t *stop = ng_language.stops; *stop >= 0; stop++)
    set_bit(mask, *stop, false);
  return mask;
}

const char *ng_text_of(int32_t id, size_t *size) {
  *size = 0;
  if (ng_is_stop(id) || ng_added_flags(ng_language.tokenizer, id) & NG_ADDED_CONTROL)
    return "";
  return ng_spelling(ng_language.tokenizer, id, size);
}

static bool is_allowed(struct ng_chooser *chooser, int32_t id) {
  struct ng_matcher *matcher = &chooser->stream.matcher;
  const struct ng_matcher_state before = matcher->now;
  size_t size = 0;
  const char *text = ng_text_of(id, &size);
  bool allowed = ng_matcher_try(matcher, text, size);
  matcher->now = before;
  return allowed;
}

int32_t ng_choose_allowed(struct ng_chooser *chooser) {
  const struct ng_machine *machine = machine_of(chooser);
  const uint32_t *allowed = find_allowed(chooser);
  int32_t id = -1;
  if (!chooser->has_logits) {
    ng_read_best(machine, ng_next_row(chooser->sequence), 1, allowed, &id);
    if (id < 0 || is_allowed(chooser, id))
      return id;
  }
  const float *logits = ng_next_logits(chooser);
  for (size_t i = 0; i < ng_model.description.vocabulary; i++)
    chooser->weights[i] = allowed[i / 32] >> i % 32 & 1 ? logits[i] : -__builtin_inff();
  id = draw(chooser, chooser->weights, 1);
  /* A dead end shows only when a token is tried; then the next best is tried. */
  for (float none = chooser->options->temperature == 0 ? -__builtin_inff() : 0;
       chooser->weights[id] > none; id = likeliest(chooser, chooser->weights)) {
    if (is_allowed(chooser, id))
      return id;
    chooser->weights[id] = none;
  }
  return -1;
}

/* Of the tokens in these subtrees that the bytes start with, and `best`, the likeliest. */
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

int32_t ng_first_token(struct ng_chooser *chooser, const char *text, size_t size) {
  const struct ng_trie_node *trie = ng_language.tokenizer->trie;
  return likeliest_start(ng_next_logits(chooser), trie, trie + ng_language.tokenizer->trie_nodes,
                         text, size, -1);
}
