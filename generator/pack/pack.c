/* Writes the weights blob. A matrix is written a tile at a time, where a tile is `tile_rows` rows.
 * Within a tile, a 32-bit word of one row follows the same word of the row before, so that each
 * lane of a loaded vector is a row:
 *
 *     32 bits   [column][row]
 *     16 bits   [column / 2][row][2]
 *     fewer     [word][row][4], and a 16-bit scale for each [run of columns][row]
 *
 * Integer weights are taken in steps of four columns. Byte b of a word holds column b of each of
 * the word's steps, the first step in the lowest bits. So a word holds one step at 8 bits, two at 4
 * bits and four at 2.
 *
 * A row's words are dealt in rotation to the matrix's planes, which are separate regions of the
 * blob. Each plane holds an equal share of every tile, and the scales of all tiles follow the
 * last plane. A kernel thus reads a matrix as several streams, which one core fetches faster than a
 * single one. Rows and columns past a tensor's end are zero.
 *
 * Scales that come in blocks are [block], each with 16-bit units [row] and then bytes [run][row].
 * Where there are floors, each [row] of scales or of units is followed by one of floors.
 *
 * A matrix of 3, 5 or 6 bits has that many planes, and a split LM head has eight. There, 32 columns
 * take one word in each plane, and byte b of those words holds column b of the eight steps as bit
 * fields, end to end. A split head's weights have 128 added, and the high bits of all eight steps
 * come before their low bits. */
#include "pack.h"

#include "../plan/planner.h"

#include <math.h>
#include <string.h>

struct packer {
  const struct plan *plan;
  const char *path;
  FILE *stream;
  struct row row; /* with room for the widest tensor */
  uint8_t *tile;
};

/* For a kernel with bit fields: overwrites a group's levels with the words that hold them, and
 * returns the bytes of those words. */
static size_t join_fields(const struct kernel *kernel, uint8_t *levels, size_t size) {
  enum { STEPS = 8 };
  size_t low_bits = kernel->weights.split ? LOW_BITS : 0,
         high_bits = kernel->weights.bits - low_bits;
  uint8_t *words = levels;
  for (const uint8_t *first = levels; first < levels + size; first += 4 * STEPS) {
    uint64_t fields[4] = {0};
    for (size_t i = 0; i < 4 * STEPS; i++) {
      uint64_t level = first[i] ^ (kernel->weights.split ? 0x80U : 0);
      fields[i % 4] |= level >> low_bits << i / 4 * high_bits;
      fields[i % 4] |= level % (1U << low_bits) << i / 4 * low_bits << STEPS * high_bits;
    }
    for (size_t i = 0; i < 4 * kernel->weights.bits; i++)
      *words++ = (uint8_t)(fields[i % 4] >> i / 4 * 8);
  }
  return (size_t)(words - levels);
}

static void pack_scales(const struct packer *packer, const struct kernel *kernel, size_t row) {
  struct weight_format weights = kernel->weights;
  size_t rows = kernel->tile_rows, kinds = weights.floors ? 2 : 1;
  uint8_t *to = packer->tile + kernel->planes * kernel->share_bytes;
  const struct run_scales *run = packer->row.scales;
  for (size_t at = 0; at < kernel->stride * packer->plan->group_size; at += weights.run, run++) {
    for (size_t i = 0; i < kinds && (!weights.block || at % weights.block == 0);
         i++, to += 2 * rows)
      memcpy(to + 2 * row, &run->units[i], sizeof *run->units);
    for (size_t i = 0; i < kinds && weights.block; i++, to += rows)
      to[row] = (uint8_t)run->factors[i];
  }
}

static void pack_groups(const struct packer *packer, const struct kernel *kernel, size_t row) {
  size_t rows = kernel->tile_rows, size = packer->plan->group_size;
  size_t steps = has_fields(kernel) ? 1 : 8 / kernel->weights.bits, words = 0;
  pack_scales(packer, kernel, row);
  for (size_t group = 0; group < kernel->stride; group++) {
    uint8_t *levels = packer->row.levels + group * size;
    size_t bytes = has_fields(kernel) ? join_fields(kernel, levels, size) : size;
    for (const uint8_t *level = levels; level < levels + bytes; words++) {
      uint8_t *share = packer->tile + words % kernel->planes * kernel->share_bytes;
      uint32_t word = 0, four = 0;
      for (size_t step = 0; step < steps; step++, level += 4)
        word |= *(uint32_t *)memcpy(&four, level, 4) << step * kernel->weights.bits;
      memcpy(share + 4 * (words / kernel->planes * rows + row), &word, sizeof word);
    }
  }
}

/* Rounds a weight to bfloat16. A fused multiply-add gives the same bits as an unfused one only if
 * the product is exact, so weights and activations that could make it underflow become 0. */
static uint16_t fusable_bfloat16(float value) {
  return fabsf(value) < 0x1p-63F ? 0 : nearest_bfloat16(value);
}

/* Puts the tensor's row `index` in the tile's row `row`. */
static void pack_row(const struct packer *packer, const struct piece *piece,
                     const struct tensor *tensor, size_t index, size_t row) {
  const struct kernel *kernel = piece->kernel;
  size_t rows = kernel->tile_rows;
  const float *values = packer->row.values;
  prepare_row(packer->plan, piece, tensor, index, &packer->row);
  if (packer->plan->group_size)
    pack_groups(packer, kernel, row);
  else if (kernel->weights.bits == 32)
    for (size_t i = 0; i < tensor->columns; i++)
      memcpy(packer->tile + 4 * (i * rows + row), &values[i], 4);
  else
    for (size_t i = 0; i < tensor->columns; i++)
      memcpy(packer->tile + 4 * (i / 2 * rows + row) + i % 2 * 2,
             &(uint16_t){fusable_bfloat16(values[i])}, 2);
}

static const struct part *part_at(const struct piece *piece, size_t row) {
  const struct part *part = &piece->parts[piece->part_count - 1];
  while (part->first_row > row)
    part--;
  return part;
}

/* Writes each of the tile's shares into its plane, and then the tile's scales. After the last tile,
 * the file's position is therefore at the end of the matrix. */
static void write_tile(const struct packer *packer, const struct piece *piece, size_t tile) {
  const struct kernel *kernel = piece->kernel;
  size_t tiles = kernel->rows / kernel->tile_rows;
  for (size_t plane = 0, at = 0; at < kernel->tile_bytes; plane++) {
    size_t size = plane < kernel->planes ? kernel->share_bytes : kernel->tile_bytes - at;
    size_t place = piece->offset + kernel->header_bytes + at * tiles + tile * size;
    if (fseeko(packer->stream, (off_t)place, SEEK_SET))
      fail_on(packer->path);
    write_bytes(packer->stream, packer->path, packer->tile + at, size);
    at += size;
  }
}

static void pack_matrix(const struct packer *packer, const struct piece *piece) {
  const struct kernel *kernel = piece->kernel;
  size_t rows = kernel->tile_rows;
  for (size_t tile = 0; tile < kernel->header_bytes; tile++)
    write_bytes(packer->stream, packer->path,
                &(uint8_t){codebook_number(part_at(piece, tile * rows)->tensor, kernel)}, 1);
  for (size_t tile = 0, first = 0; tile < kernel->rows / rows; tile++, first += rows) {
    memset(packer->tile, 0, kernel->tile_bytes);
    for (size_t row = first; row < first + rows; row++) {
      const struct part *part = part_at(piece, row);
      if (row - part->first_row < part->tensor->rows)
        pack_row(packer, piece, part->tensor, row - part->first_row, row - first);
    }
    write_tile(packer, piece, tile);
  }
  for (size_t i = 0; i < piece->part_count && piece->parts[i].tensor->file; i++)
    release_pages(piece->parts[i].tensor->file);
  if (packer->plan->calibrated)
    release_pages(packer->plan->calibrated->file);
}

static void pack_stack(const struct packer *packer, const struct piece *piece) {
  for (size_t i = 0; i < piece->part_count; i++) {
    const struct section *section = &piece->kernel->sections[i];
    pack_matrix(packer, &(struct piece){piece->name, piece->offset + section->offset,
                                        .kernel = section->kernel,
                                        .parts = {{.tensor = piece->parts[i].tensor}}, 1});
  }
}

static void write_value(const struct packer *packer, const struct tensor *tensor, float value) {
  if (tensor->use != USE_HALVES && tensor->use != USE_INDICES) {
    write_bytes(packer->stream, packer->path, &value, sizeof value);
    return;
  }
  if (tensor->use == USE_HALVES && fabsf(value) > LARGEST_HALF)
    fail("%s: tensor %s: it is kept in half precision, which cannot hold %g", tensor->file->path,
         tensor->name, value);
  uint16_t narrow = tensor->use == USE_INDICES ? (uint16_t)value : nearest_half(value);
  write_bytes(packer->stream, packer->path, &narrow, sizeof narrow);
}

static void pack_vector(const struct packer *packer, const struct piece *piece) {
  const struct tensor *first = piece->parts[0].tensor;
  for (size_t row = 0; row < first->rows; row++)
    for (size_t at = 0; at < piece->stride; at++) {
      const struct part *part = part_at(piece, at);
      const struct tensor *tensor = part->tensor;
      size_t segment = tensor->segment ? tensor->segment : tensor->columns,
             padded = round_up(segment, MAX_LANES);
      size_t within = (at - part->first_row) % padded,
             column = (at - part->first_row) / padded * segment + within;
      if (at == part->first_row)
        read_row(tensor, row, packer->row.values);
      bool real = within < segment && column < tensor->columns;
      float value = real ? packer->row.values[column] : 0;
      if (packer->plan->dtype == DTYPE_BFLOAT16)
        value = bfloat16_value(nearest_bfloat16(value));
      write_value(packer, first, real ? value + tensor->addend : 0);
    }
}

static const void *table_of(const struct piece *piece) {
  if (piece->scaling)
    return channel_scale_values(piece->scaling);
  return piece->centre ? centre_table(piece->centre) : piece->table;
}

/* Appends the plan's pieces to the `written` bytes of the blob, and returns its new size. */
static size_t pack_pieces(const struct plan *plan, const char *path, FILE *stream, size_t written) {
  static const uint8_t padding[64];
  size_t columns = 0, tile_bytes = 0;
  for (size_t i = 0; i < plan->all.count; i++) {
    const struct piece *piece = plan->all.items[i];
    columns = larger(columns, piece->kernel ? piece->kernel->columns : piece->stride);
  }
  for (size_t i = 0; i < plan->kernel_count; i++)
    tile_bytes = larger(tile_bytes, plan->kernels[i]->tile_bytes);
  struct packer packer = {plan, path, stream, new_row(columns), allocate(tile_bytes, 1)};
  for (size_t i = 0; i < plan->all.count; i++) {
    const struct piece *piece = plan->all.items[i];
    progress(format("packing the weights: %zu%%", 100 * written / plan->blob_bytes));
    write_bytes(packer.stream, path, padding, piece->offset - written);
    if (piece->kernel && piece->kernel->section_count)
      pack_stack(&packer, piece);
    else if (piece->kernel)
      pack_matrix(&packer, piece);
    else if (piece->part_count)
      pack_vector(&packer, piece);
    else
      write_bytes(packer.stream, path, table_of(piece), piece->bytes);
    written = piece->offset + piece->bytes;
  }
  return written;
}

void pack_weights(const struct plan *plan, const char *path) {
  FILE *stream = create_file(path);
  for (size_t written = 0; plan; plan = plan->draft)
    written = pack_pieces(plan, path, stream, written);
  close_file(stream, path);
}
