/* Log-probabilities, computed so that every target gets the same bits. */
#ifndef NG_LOGPROBS_H
#define NG_LOGPROBS_H

#include "../api/query.h"
#include "session.h"

/* Returns the number that turns any of these logits into its log-probability when added to it. */
double ng_logprob_offset(const struct ng_kernels *kernels, const float *logits);

/* How many known tokens to score in one forward pass. A session that shares its passes leaves half
 * of the rows to the others. */
static inline size_t ng_rows_at_once(const ng_session *session) {
  return session->shared_rows ? ng_model.kept / 2 : ng_model.kept;
}

/* Fills in the log-probability of `token->own.id` and those of the `top` likeliest tokens, from the
 * logits of the position before it. With `logits` NULL, marks the token as not known. */
void ng_score_token(const struct ng_kernels *kernels, const float *logits, size_t top,
                    ng_token *token);

#endif
