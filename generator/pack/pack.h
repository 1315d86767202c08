/* Writes weights.bin, the blob that the plan has laid out. */
#ifndef PACK_H
#define PACK_H

#include "../plan/plan.h"

/* Reads, quantises and writes every piece of the plan to the file at `path`. It works on one tile
 * at a time, so it needs little memory whatever the model's size. */
void pack_weights(const struct plan *plan, const char *path);

/* row.c produces one row of a matrix in the numbers that its kernel takes, for pack.c to lay out.
 */

/* One row. A plan with float weights uses `values`. A quantised plan has a level in one byte for
 * each column, and scales for each run. */
struct row {
  float *values;
  uint8_t *levels;
  struct run_scales *scales;
};

/* Allocates room for rows of up to this many columns. */
struct row new_row(size_t columns);

/* Reads a row of one of the piece's parts, less its share of the mean row if it is centred. */
void read_centred(const struct piece *piece, const struct tensor *tensor, size_t index,
                  float *values);

/* Fills `row` from row `index` of `tensor`, which must be one of the parts of `piece`. */
void prepare_row(const struct plan *plan, const struct piece *piece, const struct tensor *tensor,
                 size_t index, const struct row *row);

/* quantise.c rounds float weights to the widths that the kernels take. */

/* Applies the Hadamard rotation to a group of weights in place, rounds them to 4 or 8 bits in
 * `levels`, and returns the group's scale as a bfloat16. At 8 bits no octet's norm passes
 * `most_norm`. */
uint16_t quantise_group(float *values, size_t size, size_t bits, float most_norm, uint8_t *levels);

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
