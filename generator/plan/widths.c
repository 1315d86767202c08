/* Chooses widths greedily. Every matrix starts at 4 bits. Widenings are then taken in the order of
 * the KL divergence that they remove for each byte, as far as the spec's `bits` allows. The default
 * budget is the size of the uncalibrated model. */
#include "planner.h"

#include <stdlib.h>

/* Each bit quarters the squared error. */
static const struct {
  size_t from, to;
  double share; /* the part of the sensitivity at 4 bits that this step removes */
} steps[] = {{4, 5, 0.75}, {5, 8, 0.24}};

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
  if (!bits->given)
    return plan->weight_bytes - least;
  size_t bytes = (size_t)(bits->real * (double)plan->parameters / 8);
  if (bytes < least)
    fail_on_key(plan->spec, KEY_BITS,
                "this model takes at least %.2f bits a weight, with its scales and 8-bit embedding",
                ceil(800 * (double)least / (double)plan->parameters) / 100);
  return bytes - least;
}

const size_t *choose_widths(const struct plan *plan, const struct calibrated *calibrated) {
  size_t *widths = allocate(plan->scaled_count, sizeof *widths);
  size_t least = plan->weight_bytes, count = 0;
  struct widening *widenings = allocate(plan->scaled_count * COUNT(steps), sizeof *widenings);
  for (size_t i = 0; i < plan->all.count; i++) {
    const struct piece *matrix = plan->all.items[i];
    if (!has_channel_scales(matrix))
      continue;
    size_t bit_bytes = matrix->kernel->rows * matrix->kernel->stride * GROUP_SIZE / 8;
    double sensitivity =
        calibrated ? fmax(calibrated[matrix->number].sensitivity, 0) : (double)bit_bytes;
    widths[matrix->number] = LEAST_BITS;
    least -= (matrix->kernel->weights.bits - LEAST_BITS) * bit_bytes;
    for (size_t step = 0; step < COUNT(steps); step++) {
      size_t bytes = (steps[step].to - steps[step].from) * bit_bytes;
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
