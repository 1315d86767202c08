/* Calibrated rounding, in two steps. */
#ifndef GPTQ_H
#define GPTQ_H

#include "../../runtime/model/observer.h"
#include "tiles.h"

/* hessian.c estimates the Hessian that GPTQ needs, from the inputs that a matrix received during
 * calibration, and factorises it. toolchain/calibrate/layers.c does this once for each distinct
 * input of a layer, and gptq.c then rounds every matrix that takes that input. */

/* The inputs that a matrix received in the uncalibrated model, as its kernel saw them: after
 * per-channel scaling, the Hadamard rotation and rounding to 8 bits. */
struct inputs {
  const struct ng_rounded *groups; /* [token][group] */
  size_t group_count;
  /* The held-out tokens follow the others in `groups`. They take no part in the Hessian, and serve
   * to measure sensitivity. */
  size_t tokens, held_out_tokens;
  const float *scales; /* the per-channel scales that these inputs were multiplied by */
};

/* What GPTQ needs of the Hessian. Calibration chooses new per-channel scales, and the other fields
 * are in terms of the columns after that scaling and the Hadamard rotation. The caller frees
 * `scales`, `compensation.tiles`, `costs` and `held_out`. */
struct hessian {
  float *scales; /* each column of weights is divided by its scale, and each input multiplied */
  /* Element [i][j] of tile (J, I) is the multiple of the rounding error in column i of group I that
   * should be added to column j of group J before that column is rounded. It is meaningful only
   * where column j of group J has a lower index than column i of group I. */
  struct triangle compensation;
  float *costs;          /* for each column, the loss that a squared error of 1 adds */
  struct tile *held_out; /* the held-out inputs: [token / TILE][group], each [column][token] */
  size_t held_out_tiles; /* the number of held-out tokens, in tiles */
};

/* `columns` is the width of the matrix, without the padding of its last group. The result does not
 * depend on the number of threads in `pool`. */
struct hessian estimate_hessian(const struct inputs *inputs, size_t columns, struct ng_pool *pool);

/* gptq.c is GPTQ, which quantises a matrix one column at a time, and shifts each column to
 * compensate for the errors of those already rounded. Calibration writes the result to the cache,
 * and row.c reads it back when the weights are packed. */

/* Returns the size of a matrix that is rounded to `bits`. The rows of the matrix's parts follow one
 * another without padding. Each group of 64 weights in a row is stored as a bfloat16 scale and then
 * 64 unsigned levels of `bits` each, the first in the lowest bits. */
size_t rounded_bytes(const struct piece *matrix, size_t bits);

/* Unpacks the 64 levels of one group into `levels`, and returns the bits of its scale. `group`
 * counts from the start of the matrix, through all of its rows. */
uint16_t read_rounded(const uint8_t *rounded, size_t bits, size_t group, uint8_t *levels);

/* Writes what rounding to LEAST_BITS added to each weight of one row of a matrix of one part. */
void find_row_errors(const struct piece *matrix, const struct hessian *hessian,
                     const uint8_t *rounded, size_t row, float *errors);

/* Rounds the matrix into `rounded`, which must have rounded_bytes. Unless `errors` is NULL, it
 * receives the error that this rounding adds to the matrix's outputs for each held-out token, as
 * [token][row of the kernel], with the tokens padded to whole tiles. */
void round_with_gptq(const struct piece *matrix, size_t bits, const struct hessian *hessian,
                     struct ng_pool *pool, uint8_t *rounded, float *errors);

#endif
