/* Chooses widths greedily. Every matrix starts at 4 bits. Widenings are then taken in the order of
 * the KL divergence that they remove for each byte, as far as the spec's `bits` allows. The default
 * budget is the size of the uncalibrated model, and the LM head then keeps its 8 bits: what it gave
 * up would go to the layers, where a fifth bit slows the prefill. */
#include "planner.h"

#include <stdlib.h>

/* Each bit quarters the squared error. */
static const struct {
  size_t from, to;
  double share; /* the part of the sensitivity at 4 bits that this step removes */
} steps[] = {{4, 5, 0.75}, {5, 6, 0.1875}, {6, 8, 0.055}};

struct widening {
  size_t matrix, step, bytes;
  double worth;
};

static int compare_widenings(const void *left, const void *right) {
  const struct widening *a = left, *b = right;
  if (a->worth != b->worth)
    return a->worth > b->worth ? -1 : 1;
  if (a->step != b->step)
    return a->step < b->step ? -1 : 1;
  return a->matrix < b->matrix ? -1 : 1;
}

/* Returns the bytes that may be spent, given that the weights take `least` with every such matrix
 * at 4 bits. */
static size_t spare_bytes(const struct plan *plan, size_t least) {
  const struct setting *bits = &plan->spec->settings[KEY_BITS];
  if (!has_size_budget(plan))
    return plan->weight_bytes - least;
  size_t bytes = (size_t)(bits->real * (double)plan->parameters / 8);
  if (bytes < least)
    fail_on_key(plan->spec, KEY_BITS,
                "this model takes at least %.2f bits a weight, with its scales",
                ceil(800 * (double)least / (double)plan->parameters) / 100);
  return bytes - least;
}

static size_t bytes_at(const struct plan *plan, const struct piece *matrix, size_t bits) {
  return matrix->kernel->rows *
         integer_row_bytes(plan, rounded_format(plan, matrix, bits), matrix->kernel->columns);
}

const size_t *choose_widths(const struct plan *plan, const struct calibrated *calibrated) {
  size_t *widths = allocate(plan->scaled_count, sizeof *widths);
  size_t least = plan->weight_bytes, count = 0;
  struct widening *widenings = allocate(plan->scaled_count * COUNT(steps), sizeof *widenings);
  for (size_t i = 0; i < plan->all.count; i++) {
    const struct piece *matrix = plan->all.items[i];
    if (!has_channel_scales(matrix))
      continue;
    bool fixed = matrix == find_head(plan) && !has_size_budget(plan);
    double sensitivity = calibrated ? fmax(calibrated[matrix->number].sensitivity, 0)
                                    : (double)(matrix->kernel->rows * matrix->kernel->columns);
    widths[matrix->number] = fixed ? matrix->kernel->weights.bits : LEAST_BITS;
    least -= matrix->bytes - bytes_at(plan, matrix, widths[matrix->number]);
    for (size_t step = 0; !fixed && step < COUNT(steps); step++) {
      size_t bytes =
          bytes_at(plan, matrix, steps[step].to) - bytes_at(plan, matrix, steps[step].from);
      widenings[count++] = (struct widening){matrix->number, step, bytes,
                                             sensitivity * steps[step].share / (double)bytes};
    }
  }
  qsort(widenings, count, sizeof *widenings, compare_widenings);
  size_t spare = spare_bytes(plan, least);
  for (const struct widening *next = widenings; next < widenings + count; next++)
    if (next->bytes <= spare && widths[next->matrix] == steps[next->step].from) {
      widths[next->matrix] = steps[next->step].to;
      spare -= next->bytes;
    }
  return widths;
}
