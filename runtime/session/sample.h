/* Chooses the next token. A seed gives the same choices on every machine. */
#ifndef NG_SAMPLE_H
#define NG_SAMPLE_H

#include "../api/text.h"

/* Applies temperature, top-k, top-p and min-p, in that order. Overwrites `logits`, of which `best`
 * is the highest, with weights that rank alike; `scratch` has room for `count` values. The draw
 * depends on the seed and `position` alone. */
int32_t ng_sample(float *logits, size_t count, int32_t best, const ng_options *options, float min_p,
                  size_t position, uint64_t *scratch);

/* The answer is the last `answered` of the `count` ids. `scratch` is as large as the logits. */
void ng_penalise(float *logits, const ng_sampling *sampling, const int32_t *ids, size_t count,
                 size_t answered, float *scratch);

/* e^x for x <= 0. The C library's differs from one system to the next. */
float ng_exp(double x);

#endif
