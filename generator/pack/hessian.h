/* What a matrix's inputs say of how to round it. */
#ifndef HESSIAN_H
#define HESSIAN_H

#include "../../runtime/model/observer.h"
#include "tiles.h"

/* The inputs of a matrix in the uncalibrated model. */
struct inputs {
  const struct ng_rounded *groups; /* [token][group] */
  size_t group_count;
  size_t tokens,
      held_out_tokens; /* the trial's follow the others, and take no part in the hessian */
  const float *scales; /* of the equaliser that they have been through */
};

/* All in the rotated columns that the new sizes give. The caller frees the pointers. */
struct hessian {
  float *scales;
  /* At [i][j] of tile (J, I), how much of the error of column i of group I is made good by adding
   * it to column j of group J, which comes before it; and what a squared error in each column
   * costs. */
  struct triangle compensation;
  float *costs;
  struct tile *held_out; /* [token / TILE][group], each [column][token] */
  size_t held_out_tiles;
};

struct hessian estimate_hessian(const struct inputs *inputs, size_t columns, struct ng_pool *pool);

#endif
