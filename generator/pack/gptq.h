/* GPTQ: quantises a matrix one column at a time, and shifts each column to compensate for the
 * errors of those already rounded. Calibration writes the result to the cache, and row.c reads it
 * back when the weights are packed. */
#ifndef GPTQ_H
#define GPTQ_H

#include "hessian.h"

/* Returns the size of a matrix that is rounded to `bits`. The rows of the matrix's parts follow one
 * another without padding. Each group of 64 weights in a row is stored as a bfloat16 scale and then
 * 64 unsigned levels of `bits` each, the first in the lowest bits. */
size_t rounded_bytes(const struct piece *matrix, size_t bits);

/* Unpacks the 64 levels of one group into `levels`, and returns the bits of its scale. `group`
 * counts from the start of the matrix, through all of its rows. */
uint16_t read_rounded(const uint8_t *rounded, size_t bits, size_t group, uint8_t *levels);

/* Rounds the matrix into `rounded`, which must have rounded_bytes. Unless `errors` is NULL, it
 * receives the error that this rounding adds to the matrix's outputs for each held-out token, as
 * [token][row of the kernel], with the tokens padded to whole tiles. */
void round_with_gptq(const struct piece *matrix, size_t bits, const struct hessian *hessian,
                     struct ng_pool *pool, uint8_t *rounded, float *errors);

#endif
