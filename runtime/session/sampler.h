/* Chooses the next token: freely, or within a grammar. */
#ifndef NG_SAMPLER_H
#define NG_SAMPLER_H

#include "../api/query.h"
#include "../grammar/stream.h"
#include "../model/language.h"
#include "sequence.h"

struct ng_sampler {
  struct ng_sequence *sequence;
  const ng_query *query;       /* the one in hand, or else the session's own settings */
  const ng_options *options;   /* of the turn in hand */
  struct ng_buffer own_logits; /* for log-probabilities: the next token's, before any change */
  struct ng_buffer context;    /* the ids before the next token, as far as they are at hand */
  size_t answer_start;         /* among them */
  /* What the head has made of the kept rows. Greedy decoding mostly needs only the best. */
  size_t rows, penalised_row;
  bool has_best, has_logits;
  int32_t best[NG_MAX_KEPT];
  float *logits;  /* [kept][vocabulary] */
  float *weights; /* [vocabulary]; scratch, as are the candidates */
  uint64_t *candidates;
  struct ng_stream stream; /* its matcher has no root while there is no grammar */
  bool looks_ahead;        /* the model is writing past the stream's end, free of the grammar */
};

/* Whether even a token that is forced needs its own row of logits. */
static inline bool ng_needs_every_row(const struct ng_sampler *sampler) {
  return sampler->query->logprobs || sampler->query->bias_count;
}

/* The model's own choice, whatever the grammar. */
int32_t ng_sample_next(struct ng_sampler *sampler);

/* Its choice among the tokens that the stream's matcher allows next, or -1 if there are none. */
int32_t ng_sample_allowed(struct ng_sampler *sampler);

/* After a pass that has kept so many rows. The second computes what choosing will need of them. */
void ng_start_rows(struct ng_sampler *sampler, size_t rows);
void ng_read_rows(struct ng_sampler *sampler, bool all_logits);

/* For the next token. */
float *ng_next_logits(struct ng_sampler *sampler);
float ng_next_probability(struct ng_sampler *sampler, int32_t id);
void ng_ban(struct ng_sampler *sampler, int32_t id);

/* Makes a copy of what ng_next_logits once gave the only row. No guess may be pending. */
void ng_restore_logits(struct ng_sampler *sampler, const float *logits);

/* The likeliest of the tokens that a text starts with, or -1. */
int32_t ng_first_token(struct ng_sampler *sampler, const char *text, size_t size);

/* A token's text; none for a marker or a stop token. */
const char *ng_text_of(int32_t id, size_t *size);

bool ng_is_stop(int32_t id);

#endif
