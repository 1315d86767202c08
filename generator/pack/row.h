/* Produces one row of a matrix in the numbers that its kernel takes, for pack.c to lay out. */
#ifndef PACK_ROW_H
#define PACK_ROW_H

#include "../plan/plan.h"

/* One row. A plan with float weights uses `values`. A quantised plan has a level in one byte for
 * each column, and a 16-bit scale for each group. */
struct row {
  float *values;
  uint8_t *levels;
  uint16_t *scales;
};

/* Allocates room for rows of up to this many columns. */
struct row new_row(size_t columns);

/* Fills `row` from row `index` of `tensor`, which must be one of the parts of `piece`. */
void prepare_row(const struct plan *plan, const struct piece *piece, const struct tensor *tensor,
                 size_t index, const struct row *row);

#endif
