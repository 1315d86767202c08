/* A row's numbers come from one of four sources: a Needle archive's codes, a GGUF file's own
 * integers, the result of calibration, or float weights that are rounded here. */
#include "pack.h"

#include "../plan/planner.h"
#include "gptq.h"

#include <math.h>

struct row new_row(size_t columns) {
  size_t room = columns + MAX_GROUP_SIZE;
  return (struct row){allocate(room, sizeof(float)), allocate(room, 1),
                      allocate(room / SHORTEST_RUN, sizeof(struct run_scales))};
}

/* Returns the matrix as calibration rounded it, or NULL if it did not round it to this width. */
static const uint8_t *calibrated_rows(const struct plan *plan, const struct piece *piece) {
  size_t width = piece->kernel->weights.bits - LEAST_BITS;
  if (!plan->calibrated || !piece->scaling || width >= CALIBRATED_WIDTHS)
    return NULL;
  return plan->calibrated[piece->number].rounded[width];
}

/* Returns a row's index among the rows of all the piece's parts, not counting the padding between
 * them. */
static size_t row_number(const struct piece *piece, const struct tensor *tensor, size_t index) {
  for (const struct part *part = piece->parts; part->tensor != tensor; part++)
    index += part->tensor->rows;
  return index;
}

void read_centred(const struct piece *piece, const struct tensor *tensor, size_t index,
                  float *values) {
  const float *mean = piece->centre ? centre_table(piece->centre) : NULL;
  read_row(tensor, index, values);
  for (size_t i = 0; mean && i < tensor->columns; i++)
    values[i] -= mean[piece->centre->shares_at + index] * mean[i];
}

/* Reads a row as floats: less its share of the mean row, divided by the per-channel scales and
 * folded, where the matrix has those. */
static void read_prepared(const struct piece *piece, const struct tensor *tensor, size_t index,
                          float *values) {
  const float *scales = piece->scaling ? channel_scale_values(piece->scaling) : NULL;
  memset(values + tensor->columns, 0, MAX_GROUP_SIZE * sizeof *values);
  read_centred(piece, tensor, index, values);
  for (size_t i = 0; scales && i < tensor->columns; i++)
    values[i] /= scales[i];
  if (piece->kernel->fold)
    fold_row(piece->kernel->fold, values);
}

static void copy_codes(const struct tensor *tensor, size_t index, size_t groups,
                       const struct row *row) {
  for (size_t group = 0; group < groups; group++)
    row->scales[group].units[SCALE] = norm_at(tensor, index, group);
  for (size_t i = 0; i < groups * tensor->codes->group; i++)
    row->levels[i] = (uint8_t)code_at(tensor, index, i);
}

/* Copies a GGUF row's integers. Kernels of fewer than 8 bits take them unsigned, counting from the
 * lowest level. */
static void copy_integers(struct weight_format weights, const struct tensor *tensor, size_t index,
                          const struct row *row) {
  uint8_t *levels = row->levels, indices[UINT8_MAX + 1];
  size_t columns = tensor->columns;
  read_integers(tensor, index, (int8_t *)levels, row->scales);
  for (size_t i = 0; i < COUNT(iq4_levels); i++)
    indices[(uint8_t)iq4_levels[i]] = (uint8_t)i;
  for (size_t i = 0; weights.uneven && i < columns; i++)
    levels[i] = indices[levels[i]];
  for (size_t i = 0; weights.twice_zero && i < columns; i++)
    levels[i] += weights.twice_zero / 2;
  for (size_t run = 0; run < columns / weights.run; run++)
    row->scales[run] = row->scales[run * (weights.run / SHORTEST_RUN)];
}

static void round_values(const struct plan *plan, const struct piece *piece,
                         const struct tensor *tensor, const struct row *row) {
  const struct kernel *kernel = piece->kernel;
  float most_norm = bounds_octets(plan) && piece->scaling ? WEIGHT_NORM : INFINITY;
  for (size_t group = 0, at = 0; group < kernel->stride; group++, at += plan->group_size)
    row->scales[group].units[SCALE] =
        plan->keeps_integers
            ? quantise_plainly(tensor, row->values + at, plan->group_size, row->levels + at)
            : quantise_group(row->values + at, plan->group_size, kernel->weights.bits, most_norm,
                             row->levels + at);
}

/* Turns a row's bfloat16 scales into bytes times one unit. That is a power of two, so the largest
 * scales stay exact, and the others lose far less than their weights did. */
static void share_unit(struct run_scales *scales, size_t count) {
  enum { FRACTION_BITS = 7 };
  size_t exponent = FRACTION_BITS + 1;
  for (size_t i = 0; i < count; i++)
    exponent = larger(exponent, scales[i].units[SCALE] >> FRACTION_BITS);
  uint16_t unit = (uint16_t)((exponent - FRACTION_BITS) << FRACTION_BITS);
  for (size_t i = 0; i < count; i++) {
    float factor = bfloat16_value(scales[i].units[SCALE]) / bfloat16_value(unit);
    scales[i] = (struct run_scales){{unit}, {(int16_t)lrintf(factor)}};
  }
}

void prepare_row(const struct plan *plan, const struct piece *piece, const struct tensor *tensor,
                 size_t index, const struct row *row) {
  const struct kernel *kernel = piece->kernel;
  const uint8_t *calibrated = calibrated_rows(plan, piece);
  if (plan->dtype == DTYPE_ARCHIVE) {
    copy_codes(tensor, index, kernel->stride, row);
  } else if (can_keep(plan, kernel->fold, tensor)) {
    copy_integers(kernel->weights, tensor, index, row);
  } else if (calibrated) {
    size_t first = row_number(piece, tensor, index) * kernel->stride;
    for (size_t group = 0; group < kernel->stride; group++)
      row->scales[group].units[SCALE] = read_rounded(
          calibrated, kernel->weights.bits, first + group, row->levels + group * GROUP_SIZE);
  } else {
    read_prepared(piece, tensor, index, row->values);
    if (plan->group_size)
      round_values(plan, piece, tensor, row);
  }
  if (kernel->weights.block && !plan->keeps_integers)
    share_unit(row->scales, kernel->stride);
}
