/* Converts Needle's float codebooks to the integer levels that the matrix kernels multiply. */
#ifndef CODEBOOK_H
#define CODEBOOK_H

#include "plan.h"

/* Returns the zero point of the levels. The 4-bit kernel's are `wide`, and the 2-bit kernel's are
 * not. */
static inline int codebook_centre(bool wide) {
  return wide ? 64 : 16;
}

/* Returns the table that matrices.c.in calls CODEBOOKS, and sets `bytes` to its size. */
const void *fit_codebooks(const struct codes *codes, size_t *bytes);

/* Returns the index in that table of the codebook for a tensor, when this kernel reads it. */
uint8_t codebook_number(const struct tensor *tensor, const struct kernel *kernel);

#endif
