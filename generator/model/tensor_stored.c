/* What a converter may have done to a matrix before it stored it: put its rows or columns in
 * another order, or folded a rotation into it. read_row() undoes both, so the later stages see the
 * checkpoint's own matrix. */
#include "tensor.h"

#include <stdlib.h>

size_t stored_index(struct shuffle shuffle, size_t index) {
  if (!shuffle.run || index < shuffle.first)
    return index;
  size_t within = (index - shuffle.first) / shuffle.run % (shuffle.outer * shuffle.inner);
  size_t stored = within % shuffle.inner * shuffle.outer + within / shuffle.inner;
  return index - within * shuffle.run + stored * shuffle.run;
}

void unshuffle(struct shuffle shuffle, void *items, size_t count, size_t size) {
  if (!shuffle.run)
    return;
  char *stored = memcpy(allocate_temporary(count, size), items, count * size);
  for (size_t at = shuffle.first; at < count; at += shuffle.run)
    memcpy((char *)items + at * size, stored + stored_index(shuffle, at) * size,
           shuffle.run * size);
  free(stored);
}

static void apply_factors(const struct fold *fold, float *values) {
  for (size_t i = 0; i < fold->width; i++)
    values[i] *= fold->factors[i];
}

static void transform_blocks(const struct fold *fold, float *values) {
  for (size_t at = 0; at < fold->width; at += fold->block)
    hadamard(values + at, fold->block);
}

void fold_row(const struct fold *fold, float *values) {
  apply_factors(fold, values);
  transform_blocks(fold, values);
}

void unfold_row(const struct fold *fold, float *values) {
  transform_blocks(fold, values);
  apply_factors(fold, values);
}
