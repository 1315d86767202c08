/* Reads the transpose of a matrix by rows. Each of its rows needs every row of the matrix, so the
 * rows are made a slab at a time, and one slab is kept. Reading them in order is fast. */
#include "tensor.h"

#include <stdlib.h>
#include <string.h>

enum { SLAB_BYTES = 64 << 20, RUN = 16 };

static struct {
  const struct tensor *tensor;
  size_t first, count;
  float *values;
} slab;

struct tensor *transpose_of(const struct transpose *transpose) {
  struct tensor *tensor = allocate(1, sizeof *tensor);
  const struct tensor *last = transpose->parts[transpose->count - 1];
  *tensor = (struct tensor){last->name,
                            last->columns,
                            transpose->first_rows[transpose->count - 1] + last->rows,
                            USE_MATRIX,
                            ELEMENT_TRANSPOSE,
                            .file = last->file,
                            .transpose = transpose};
  return tensor;
}

/* Takes RUN rows of the part at a time, so that each cache line of the slab is written whole. */
static void add_part(const struct tensor *part, size_t first_row) {
  float *rows = allocate_temporary(RUN * part->columns, sizeof *rows);
  for (size_t row = 0; row < part->rows; row += RUN) {
    size_t count = smaller(part->rows - row, RUN);
    for (size_t i = 0; i < count; i++)
      read_row(part, row + i, rows + i * part->columns);
    for (size_t column = 0; column < slab.count; column++)
      for (size_t i = 0; i < count; i++)
        slab.values[column * slab.tensor->columns + first_row + row + i] =
            rows[i * part->columns + slab.first + column];
  }
  free(rows);
}

static void fill_slab(const struct tensor *tensor, size_t first) {
  free(slab.values);
  slab.tensor = tensor;
  slab.first = first;
  slab.count =
      smaller(tensor->rows - first, larger(SLAB_BYTES / sizeof(float) / tensor->columns, 1));
  slab.values = allocate_temporary(slab.count * tensor->columns, sizeof(float));
  for (size_t i = 0; i < tensor->transpose->count; i++)
    add_part(tensor->transpose->parts[i], tensor->transpose->first_rows[i]);
}

static void subtract_mean(float *values, size_t count) {
  double sum = 0;
  for (size_t i = 0; i < count; i++)
    sum += values[i];
  float mean = (float)(sum / (double)count);
  for (size_t i = 0; i < count; i++)
    values[i] -= mean;
}

void read_transposed(const struct tensor *tensor, size_t row, float *out) {
  if (slab.tensor != tensor || row - slab.first >= slab.count)
    fill_slab(tensor, row);
  memcpy(out, slab.values + (row - slab.first) * tensor->columns, tensor->columns * sizeof *out);
  if (tensor->transpose->centred)
    subtract_mean(out, tensor->columns);
  if (row + 1 == tensor->rows) {
    free(slab.values);
    memset(&slab, 0, sizeof slab);
  }
}
