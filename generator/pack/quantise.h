/* Rounds float weights to the widths that the kernels take. */
#ifndef QUANTISE_H
#define QUANTISE_H

#include "../plan/plan.h"

/* Rotates and rounds a group of weights, and returns its bfloat16 scale. */
uint16_t quantise_group(float *values, size_t size, size_t bits, uint8_t *levels);

/* For beside kept integers: to 8 bits, with no rotation and a half-precision scale. */
uint16_t quantise_plainly(const struct tensor *tensor, const float *values, size_t size,
                          uint8_t *levels);

const float *channel_scale_values(struct scaling *scaling);
const float *centre_table(struct centre *centre);

#endif
