#include "row.h"

#include "gptq.h"
#include "quantise.h"

struct row new_row(size_t columns) {
  size_t room = columns + MAX_GROUP_SIZE;
  return (struct row){allocate(room, sizeof(float)), allocate(room, 1),
                      allocate(room, sizeof(uint16_t))};
}

/* The matrix as calibration rounded it, or NULL. */
static const uint8_t *calibrated_rows(const struct plan *plan, const struct piece *piece) {
  size_t width = piece->kernel->bits - LEAST_BITS;
  if (!plan->calibrated || !piece->scaling || width >= CALIBRATED_WIDTHS)
    return NULL;
  return plan->calibrated[piece->number].rounded[width];
}

/* Among the rows of all parts, without the padding between them. */
static size_t row_number(const struct piece *piece, const struct tensor *tensor, size_t index) {
  for (const struct part *part = piece->parts; part->tensor != tensor; part++)
    index += part->tensor->rows;
  return index;
}

/* As the matrix has it: without its share of the mean, and equalised. */
static void read_prepared(const struct piece *piece, const struct tensor *tensor, size_t index,
                          float *values) {
  const float *scales = piece->scaling ? channel_scale_values(piece->scaling) : NULL;
  const float *mean = piece->centre ? centre_table(piece->centre) : NULL;
  memset(values + tensor->columns, 0, MAX_GROUP_SIZE * sizeof *values);
  read_row(tensor, index, values);
  for (size_t i = 0; mean && i < tensor->columns; i++)
    values[i] -= mean[piece->centre->shares_at + index] * mean[i];
  for (size_t i = 0; scales && i < tensor->columns; i++)
    values[i] /= scales[i];
}

static void copy_codes(const struct tensor *tensor, size_t index, size_t groups,
                       const struct row *row) {
  for (size_t group = 0; group < groups; group++)
    row->scales[group] = norm_at(tensor, index, group);
  for (size_t i = 0; i < groups * tensor->codes->group; i++)
    row->levels[i] = (uint8_t)code_at(tensor, index, i);
}

/* Kernels of fewer than 8 bits count from the lowest level. */
static void copy_integers(const struct tensor *tensor, size_t index, size_t bits,
                          const struct row *row) {
  read_integers(tensor, index, (int8_t *)row->levels, row->scales);
  for (size_t i = 0; bits < 8 && i < tensor->columns; i++)
    row->levels[i] += 1U << (bits - 1);
}

static void round_values(const struct plan *plan, const struct kernel *kernel,
                         const struct tensor *tensor, const struct row *row) {
  for (size_t group = 0, at = 0; group < kernel->stride; group++, at += plan->group_size)
    row->scales[group] =
        plan->keeps_integers
            ? quantise_plainly(tensor, row->values + at, plan->group_size, row->levels + at)
            : quantise_group(row->values + at, plan->group_size, kernel->bits, row->levels + at);
}

void prepare_row(const struct plan *plan, const struct piece *piece, const struct tensor *tensor,
                 size_t index, const struct row *row) {
  const struct kernel *kernel = piece->kernel;
  const uint8_t *calibrated = calibrated_rows(plan, piece);
  if (plan->dtype == DTYPE_ARCHIVE) {
    copy_codes(tensor, index, kernel->stride, row);
  } else if (plan->keeps_integers && integer_kind(tensor)) {
    copy_integers(tensor, index, kernel->bits, row);
  } else if (calibrated) {
    size_t first = row_number(piece, tensor, index) * kernel->stride;
    for (size_t group = 0; group < kernel->stride; group++)
      row->scales[group] =
          read_rounded(calibrated, kernel->bits, first + group, row->levels + group * GROUP_SIZE);
  } else {
    read_prepared(piece, tensor, index, row->values);
    if (plan->group_size)
      round_values(plan, kernel, tensor, row);
  }
}
