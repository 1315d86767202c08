/* Rounds float weights to the widths that the kernels take. */
#ifndef QUANTISE_H
#define QUANTISE_H

#include "../plan/plan.h"

/* Applies the Hadamard rotation to a group of weights in place, rounds them to 4 or 8 bits in
 * `levels`, and returns the group's scale as a bfloat16. */
uint16_t quantise_group(float *values, size_t size, size_t bits, uint8_t *levels);

/* Rounds a group to 8 bits with no rotation, and returns its scale as a half. It is for the other
 * tensors of a GGUF file whose integers are kept. `tensor` is named in an error. */
uint16_t quantise_plainly(const struct tensor *tensor, const float *values, size_t size,
                          uint8_t *levels);

/* Returns the per-channel scales, and computes them from the weights if they are not set yet. */
const float *channel_scale_values(struct scaling *scaling);

/* Returns a centred LM head's mean row, followed by each row's share of it. It computes them on the
 * first call. */
const float *centre_table(struct centre *centre);

#endif
