/* Rounds a matrix so that each column makes good the errors of others. */
#ifndef GPTQ_H
#define GPTQ_H

#include "hessian.h"

/* A rounded matrix has the rows of its parts end to end. Each group of a row is a bfloat16 scale
 * and then its levels, the first in the lowest bits. */
size_t rounded_bytes(const struct piece *matrix, size_t bits);

/* Returns the scale of a group, counted from the matrix's first. */
uint16_t read_rounded(const uint8_t *rounded, size_t bits, size_t group, uint8_t *levels);

/* Fills `rounded`. Unless `errors` is NULL, it also gets what rounding adds to the outputs for the
 * trial's tokens, as [token][kernel's row]. */
void round_with_gptq(const struct piece *matrix, size_t bits, const struct hessian *hessian,
                     struct ng_pool *pool, uint8_t *rounded, float *errors);

#endif
