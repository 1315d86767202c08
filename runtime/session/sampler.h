/* The sampler: turns the rows that a forward pass kept into the next token. It runs the LM head,
 * applies the logit bias and the penalties, and under a token mask leaves out what the grammar
 * forbids. sample.h has the arithmetic of the random draw. */
#ifndef NG_SAMPLER_H
#define NG_SAMPLER_H

#include "../api/query.h"
#include "../grammar/stream.h"
#include "../model/language.h"
#include "sequence.h"

/* What one token adds to the JSON under a grammar. `ends` says that the model has stopped, and
 * `broken` that the token cannot stand, whatever the grammar makes of its text. */
struct ng_piece {
  const char *text;
  size_t size;
  bool ends, broken;
};

/* Stands between the tokens and the grammar while a model writes calls in a syntax other than JSON.
 * Few programs have one, so it is reached through pointers; see conversation/translation.h. */
struct ng_translator {
  /* Translates a token that would follow those that have been kept. The text lasts until the next
   * call. With `masked`, a token is also broken if the grammar rejects it or it is a dead end. */
  struct ng_piece (*read)(struct ng_translator *translator, int32_t id, bool masked);
  /* Keeps the token that was read last. Does nothing if a plan has been made since. */
  void (*keep)(struct ng_translator *translator);
  /* Sets the bit of each token whose translation the grammar accepts. */
  void (*allow)(struct ng_translator *translator, uint32_t *mask);
  /* Does the work of ng_encode_plan, and sets `plan_ends` to the offset in the plan's text that
   * each of its tokens reaches. Reading then goes on from the plan's end. */
  bool (*encode_plan)(struct ng_translator *translator, size_t known);
  const size_t *plan_ends;
};

static inline void ng_set_bit(uint32_t *mask, int32_t id, bool on) {
  mask[id / 32] = (mask[id / 32] & ~(1U << id % 32)) | (uint32_t)on << id % 32;
}

struct ng_sampler {
  struct ng_sequence *sequence;
  const ng_query *query;     /* the current query, or else the session's own settings */
  const ng_options *options; /* of the current turn */
  /* The next token's logits before bias and penalties, kept only for log-probabilities. */
  struct ng_buffer own_logits;
  struct ng_buffer context; /* the ids before the next token, as far as they are known */
  size_t answer_start;      /* the index in `context` of the answer's first token */
  /* The LM head's results for the kept rows, computed on demand. Greedy decoding mostly needs
   * only the best token of each row, which is cheaper to find than all the logits.
   * `penalised_row` is the row to which bias and penalties have been applied. */
  size_t rows, penalised_row;
  bool has_best, has_logits;
  int32_t best[NG_MAX_KEPT];
  float *logits;  /* [kept][vocabulary] */
  float *weights; /* [vocabulary]; scratch, as are the candidates */
  uint64_t *candidates;
  struct ng_stream stream;          /* its matcher has no root while there is no grammar */
  struct ng_translator *translator; /* NULL while the model writes JSON itself */
  bool looks_ahead;                 /* a look-ahead is running, free of the grammar */
};

/* Whether the tokens go through the translator. In most programs this is constant. */
static inline bool ng_translates(const struct ng_sampler *sampler) {
  return NG_IF_SYNTAXES(sampler->translator != NULL);
}

/* Whether the logits must be computed even for a token that the grammar forces. */
static inline bool ng_needs_every_row(const struct ng_sampler *sampler) {
  return sampler->query->logprobs || sampler->query->bias_count;
}

/* Samples the next token, ignoring any grammar. */
int32_t ng_sample_next(struct ng_sampler *sampler);

/* Samples among the tokens that the grammar allows next. Returns -1 if there are none. */
int32_t ng_sample_allowed(struct ng_sampler *sampler);

/* Notes that a forward pass has kept this many rows. */
void ng_start_rows(struct ng_sampler *sampler, size_t rows);

/* Runs the LM head on those rows, if it has not run yet. It computes all the logits if
 * `all_logits` is set or the sampling needs them, and otherwise only the best tokens. */
void ng_read_rows(struct ng_sampler *sampler, bool all_logits);

/* These give the logits of the next token, after bias and penalties; give the probability of one
 * id under them; and rule out one id. */
float *ng_next_logits(struct ng_sampler *sampler);
float ng_next_probability(struct ng_sampler *sampler, int32_t id);
void ng_ban(struct ng_sampler *sampler, int32_t id);

/* Puts back a saved copy of what ng_next_logits returned, as the only row. No draft token may be
 * pending. */
void ng_restore_logits(struct ng_sampler *sampler, const float *logits);

/* The likeliest of the tokens that a text starts with, or -1. */
int32_t ng_first_token(struct ng_sampler *sampler, const char *text, size_t size);

/* Returns a token's text, which is empty for a special token or a stop token. */
const char *ng_text_of(int32_t id, size_t *size);

/* Returns what a token adds to the JSON: its text, or else its translation. */
struct ng_piece ng_piece_of(struct ng_sampler *sampler, int32_t id, bool masked);

/* Whether this token ends the model's turn. */
bool ng_is_stop(int32_t id);

#endif
