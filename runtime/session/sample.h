/* The arithmetic of sampling. A seed gives the same tokens on every machine. */
#ifndef NG_SAMPLE_H
#define NG_SAMPLE_H

#include "../api/text.h"

/* Applies temperature, top-k, top-p and min-p, in that order, and draws a token. `best` is the
 * id with the highest logit. The logits are overwritten with weights in the same order of size,
 * and `scratch` must have room for `count` values. The random number depends only on the seed
 * and `position`, so speculative decoding and batching cannot change it. */
int32_t ng_sample(float *logits, size_t count, int32_t best, const ng_options *options, float min_p,
                  size_t position, uint64_t *scratch);

/* Applies the repeat penalty for all `count` ids, and the presence and frequency penalties for
 * the last `answered` of them, which are the answer. `scratch` must be as large as the logits. */
void ng_penalise(float *logits, const ng_sampling *sampling, const int32_t *ids, size_t count,
                 size_t answered, float *scratch);

/* Returns e^x for x <= 0. The C library is not used, since its last bits differ between systems. */
float ng_exp(double x);

#endif
