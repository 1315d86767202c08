/* Writes the weights blob, a tile at a time. A tile is `tile_rows` rows, and within it four bytes
 * of one row follow four bytes of the row before, so that each lane of a vector is a row:
 *
 *     float32    [column][row]
 *     bfloat16   [column / 2][row][2]
 *     int8       for each group of 64 columns: bfloat16 scales [row], then levels [16][row][4]
 *
 * Rows and columns past a tensor's end are zero. */
#include "plan.h"

#include <math.h>
#include <string.h>

static uint16_t nearest_bfloat16(float value) {
  uint32_t bits = float_bits(value);
  return (uint16_t)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

/* Not normalised: doing it twice multiplies by the size. */
static void hadamard(float *values, size_t size) {
  for (size_t half = 1; half < size; half *= 2)
    for (float *low = values; low < values + size; low += 2 * half)
      for (size_t i = 0; i < half; i++) {
        float a = low[i], b = low[half + i];
        low[i] = a + b;
        low[half + i] = a - b;
      }
}

/* Rotates a group, which evens out its outliers, and rounds it to +-127. The scale takes in the
 * 1 / 64 that the two rotations, of weights and activations, leave over. */
static uint16_t quantise_group(float *values, int8_t *levels) {
  hadamard(values, QUANTUM);
  float largest = 0;
  for (size_t i = 0; i < QUANTUM; i++)
    largest = fabsf(values[i]) > largest ? fabsf(values[i]) : largest;
  /* Rounded up, so that no level passes 127. */
  uint32_t scale = largest > 1e-20F ? (float_bits(largest / (127 * QUANTUM)) + 0xFFFF) >> 16 : 0;
  float inverse = scale ? 1 / (bits_float(scale << 16) * QUANTUM) : 0;
  for (size_t i = 0; i < QUANTUM; i++)
    levels[i] = (int8_t)(float_bits(values[i] * inverse + 0x1.8p23F) & 0xFF); /* to nearest */
  return (uint16_t)scale;
}

static void pack_row(const struct plan *plan, float *values, size_t columns, uint8_t *tile,
                     size_t row) {
  size_t rows = plan->tile_rows;
  switch (plan->dtype) {
  case DTYPE_FLOAT32:
    for (size_t i = 0; i < columns; i++)
      memcpy(tile + 4 * (i * rows + row), &values[i], 4);
    break;
  case DTYPE_BFLOAT16:
    for (size_t i = 0; i < columns; i++)
      memcpy(tile + 4 * (i / 2 * rows + row) + i % 2 * 2, &(uint16_t){nearest_bfloat16(values[i])},
             2);
    break;
  case DTYPE_INT8:
    for (size_t at = 0; at < columns; at += QUANTUM, tile += rows * (QUANTUM + 2)) {
      int8_t levels[QUANTUM];
      memcpy(tile + 2 * row, &(uint16_t){quantise_group(values + at, levels)}, 2);
      for (size_t i = 0; i < QUANTUM; i += 4)
        memcpy(tile + 2 * rows + i * rows + 4 * row, levels + i, 4);
    }
  }
}

struct packer {
  const struct plan *plan;
  const char *path;
  FILE *stream;
  float *row; /* of the widest tensor */
  uint8_t *tile;
};

static void pack_matrix(const struct packer *packer, const struct tensor *tensor,
                        size_t tile_bytes) {
  size_t rows = packer->plan->tile_rows, columns = tensor->columns;
  for (size_t first = 0; first < tensor->rows; first += rows) {
    memset(packer->tile, 0, tile_bytes);
    for (size_t row = 0; row < smaller(rows, tensor->rows - first); row++) {
      memset(packer->row + columns, 0, QUANTUM * sizeof *packer->row);
      read_row(tensor, first + row, packer->row);
      pack_row(packer->plan, packer->row, columns, packer->tile, row);
    }
    write_bytes(packer->stream, packer->path, packer->tile, tile_bytes);
  }
  if (tensor->file)
    release_pages(tensor->file);
}

static void pack_vector(const struct packer *packer, const struct piece *piece) {
  const struct tensor *tensor = piece->parts[0].tensor;
  memset(packer->row, 0, piece->bytes);
  read_row(tensor, 0, packer->row);
  for (size_t i = 0; i < tensor->columns; i++) {
    float *value = &packer->row[i];
    if (packer->plan->dtype == DTYPE_BFLOAT16)
      *value = bits_float((uint32_t)nearest_bfloat16(*value) << 16);
    *value += piece->addend;
  }
  write_bytes(packer->stream, packer->path, packer->row, piece->bytes);
}

void pack_weights(const struct plan *plan, const char *path) {
  static const uint8_t padding[64];
  size_t columns = 0, tile_bytes = 0, written = 0;
  for (size_t i = 0; i < plan->kernel_count; i++) {
    columns = larger(columns, plan->kernels[i]->columns);
    tile_bytes = larger(tile_bytes, plan->kernels[i]->tile_bytes);
  }
  struct packer packer = {plan, path, create_file(path), allocate(columns + QUANTUM, sizeof(float)),
                          allocate(tile_bytes, 1)};
  for (size_t i = 0; i < plan->all.count; i++) {
    const struct piece *piece = plan->all.items[i];
    progress(format("packing the weights: %zu%%", 100 * written / plan->blob_bytes));
    write_bytes(packer.stream, path, padding, piece->offset - written);
    if (piece->kernel)
      for (size_t part = 0; part < piece->part_count; part++)
        pack_matrix(&packer, piece->parts[part].tensor, piece->kernel->tile_bytes);
    else if (piece->part_count)
      pack_vector(&packer, piece);
    else
      write_bytes(packer.stream, path, piece->table, piece->bytes);
    written = piece->offset + piece->bytes;
  }
  close_file(packer.stream, path);
}
