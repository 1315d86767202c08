#include "npy.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char magic[] = "\x93NUMPY";
enum { MAGIC_BYTES = sizeof magic - 1, MAX_HEADER_BYTES = 10000 /* as NumPy's own reader */ };

void ng_npy_write_header(const struct ng_shape *shape, char header[NG_NPY_HEADER_BYTES]) {
  int at = sprintf(header, "%s%c%c%c%c{'descr': '<f4', 'fortran_order': False, 'shape': (", magic,
                   1, 0, NG_NPY_HEADER_BYTES - MAGIC_BYTES - 4, 0);
  for (size_t i = 0; i < shape->rank; i++)
    at += sprintf(header + at, "%zu%s", shape->sizes[i], i + 1 < shape->rank ? ", " : "), }");
  memset(header + at, ' ', (size_t)(NG_NPY_HEADER_BYTES - at));
  header[NG_NPY_HEADER_BYTES - 1] = '\n';
}

/* What follows `key` in the header, or NULL. */
static const char *after(const char *header, const char *key) {
  const char *found = strstr(header, key);
  return found ? found + strlen(key) : NULL;
}

/* Reads sizes up to the closing parenthesis, and checks them against the `bytes` that follow. */
static const char *read_shape(const char *text, size_t bytes, struct ng_shape *shape) {
  size_t needed = sizeof(float);
  for (shape->rank = 0; *text >= '0' && *text <= '9' && shape->rank < NG_NPY_MAX_RANK;) {
    char *end = NULL;
    unsigned long long size = strtoull(text, &end, 10);
    if (!size)
      return "the array is empty";
    if (size > bytes / needed)
      return "the file is cut: it holds fewer values than its shape says";
    needed *= size;
    shape->sizes[shape->rank++] = size;
    text = end + (*end == ',');
  }
  if (*text != ')' || shape->rank < 2)
    return "the array must have 2 or 3 dimensions";
  return needed == bytes ? NULL : "the file holds more bytes than its shape says";
}

const char *ng_npy_read_header(const char *file, size_t size, struct ng_shape *shape,
                               size_t *offset) {
  const uint8_t *bytes = (const uint8_t *)file;
  if (size < MAGIC_BYTES + 6 || memcmp(file, magic, MAGIC_BYTES) != 0)
    return "not a .npy file";
  if (bytes[MAGIC_BYTES] < 1 || bytes[MAGIC_BYTES] > 3)
    return "the .npy version is not 1, 2 or 3";
  size_t start = MAGIC_BYTES + (bytes[MAGIC_BYTES] == 1 ? 4 : 6), length = 0;
  for (size_t i = start; i-- > MAGIC_BYTES + 2;)
    length = length << 8 | bytes[i];
  if (length > MAX_HEADER_BYTES || length > size - start)
    return "the header is cut or too long";
  *offset = start + length;

  char header[MAX_HEADER_BYTES + 1]; /* without spaces, and with one kind of quote */
  size_t kept = 0;
  for (size_t i = start; i < *offset; i++)
    if (file[i] != ' ')
      header[kept++] = (char)(file[i] == '"' ? '\'' : file[i]);
  header[kept] = 0;
  if (!after(header, "'descr':'<f4'"))
    return "the values are not float32: save array.astype('<f4')";
  if (!after(header, "'fortran_order':False"))
    return "the array is in Fortran order: save numpy.ascontiguousarray(array)";
  const char *sizes = after(header, "'shape':(");
  return sizes ? read_shape(sizes, size - *offset, shape) : "the header has no shape";
}
