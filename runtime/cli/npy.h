/* Headers of NumPy's .npy files, for little-endian float32 arrays in C order. */
#ifndef NG_NPY_H
#define NG_NPY_H

#include <stddef.h>

enum { NG_NPY_HEADER_BYTES = 128, NG_NPY_MAX_RANK = 3 };

struct ng_shape {
  size_t rank; /* 2 or 3 */
  size_t sizes[NG_NPY_MAX_RANK];
};

void ng_npy_write_header(const struct ng_shape *shape, char header[NG_NPY_HEADER_BYTES]);

/* Checks a whole file, and finds its shape and where its values start. Returns what is wrong with
 * it, or NULL. */
const char *ng_npy_read_header(const char *file, size_t size, struct ng_shape *shape,
                               size_t *offset);

#endif
