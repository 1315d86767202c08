/* Log-probabilities, computed so that every target gets the same bits. */
#ifndef NG_LOGPROBS_H
#define NG_LOGPROBS_H

#include "../api/query.h"
#include "../model/interface.h"

/* Fills in the log-probability of `token->own.id` and those of the `top` likeliest tokens, from the
 * logits of the position before it. With `logits` NULL, marks the token as not known. */
void ng_score_token(const struct ng_kernels *kernels, const float *logits, size_t top,
                    ng_token *token);

#endif
