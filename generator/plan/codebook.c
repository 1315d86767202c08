/* Fits integer levels to a codebook, so that products with it are exact integer sums.
 *
 * Kernels take levels unsigned, with a centre added. The 2-bit kernel's lie within 16 of it, so
 * that eight products add up in 16 bits; the 4-bit kernel's within 63, so that two do. */
#include "planner.h"

#include <math.h>

/* This must match the struct of the same name in templates/matrix/matrices.c.in. */
struct codebook {
  uint8_t low[16], high[16]; /* by nibble; `high` is for a 2-bit code in its upper half */
  float exact[16], step, padding[7];
};

/* Rounds the values to multiples of `step`, refits `step` to those levels by least squares, and
 * returns the squared error. */
static double fit(const float *values, size_t count, double *step, int *levels) {
  double along = 0, squares = 0, error = 0;
  for (size_t i = 0; i < count; i++) {
    levels[i] = (int)lround(values[i] / *step);
    along += values[i] * (double)levels[i];
    squares += levels[i] * levels[i];
  }
  *step = along / squares;
  for (size_t i = 0; i < count; i++)
    error += (values[i] - *step * levels[i]) * (values[i] - *step * levels[i]);
  return error;
}

/* Tries many steps, and keeps the one whose integer levels are nearest to the values. */
static void fill(struct codebook *book, const float *values, size_t count, bool wide, float unit) {
  int centre = codebook_centre(wide), levels[16] = {0};
  double largest = 0, least_error = INFINITY;
  for (size_t i = 0; i < count; i++)
    largest = fmax(largest, fabsf(values[i]));
  for (int eighths = 8; largest > 0 && eighths <= 8 * (centre - wide); eighths++) {
    double step = largest * 8 / eighths, error = fit(values, count, &step, levels);
    if (error >= least_error)
      continue;
    least_error = error;
    book->step = (float)step * unit;
    for (size_t i = 0; i < 16; i++) {
      book->low[i] = (uint8_t)(centre + levels[wide ? i : i % 4]);
      book->high[i] = (uint8_t)(centre + levels[i / 4]);
      book->exact[i] = values[i] * unit;
    }
  }
}

const void *fit_codebooks(const struct codes *codes, size_t *bytes) {
  struct codebook *books = allocate(2 * CODE_KINDS, sizeof *books);
  float unit = 1 / sqrtf((float)codes->group); /* the kernels' rotation is not normalised */
  for (unsigned kind = 1; kind < CODE_KINDS; kind++)
    for (int wide = code_bits(kind) > 2; wide < 2; wide++)
      fill(&books[2 * kind + wide], codes->values[kind], (size_t)1 << code_bits(kind), wide, unit);
  *bytes = 2 * CODE_KINDS * sizeof *books;
  return books;
}

uint8_t codebook_number(const struct tensor *tensor, const struct kernel *kernel) {
  return (uint8_t)(2 * tensor->kind + (kernel->weights.bits == 4));
}
