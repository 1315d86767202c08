/* Needle's codebooks as the kernels take them. */
#ifndef CODEBOOK_H
#define CODEBOOK_H

#include "plan.h"

static inline int codebook_centre(bool wide) {
  return wide ? 64 : 16;
}

/* The table that matrices.c.in calls CODEBOOKS, and a tensor's place in it. */
const void *fit_codebooks(const struct codes *codes, size_t *bytes);
uint8_t codebook_number(const struct tensor *tensor, const struct kernel *kernel);

#endif
