/* Rounds float weights to the nearest integer levels, a group at a time, with no calibration data.
 * A Hadamard rotation first shares any outlier among its group. The step between levels
 * is searched for, and the columns have per-channel scales. gptq.c is the calibrated
 * alternative. */
#include "pack.h"

#include "tiles.h"

#include <math.h>

typedef float trials __attribute__((vector_size(16)));
typedef int32_t trial_masks __attribute__((vector_size(16)));

/* Returns the step between 16 even levels, from -7.5 to 7.5, that has the least squared error. Each
 * of 16 trials clips the largest values a little more, and its step is then refitted to the levels
 * that it chose. */
static float search_step(const float *values, size_t size, float largest) {
  float best = 0, step = 0;
  for (int first = 0; first < 16; first += 4) {
    trials inverse = (7.2F + 0.22F * ((trials){0, 1, 2, 3} + (float)first)) / largest, along = {0},
           squares = {0};
    for (size_t i = 0; i < size; i++) {
      trials level = (fabsf(values[i]) * inverse - 0.5F + ROUNDER) - ROUNDER;
      trial_masks past = level > 7;
      level = (trials)((past & (trial_masks)(trials){7, 7, 7, 7}) | (~past & (trial_masks)level)) +
              0.5F;
      along += level * (fabsf(values[i]) / largest);
      squares += level * level;
    }
    for (int i = 0; i < 4; i++)
      if (along[i] * along[i] / squares[i] > best) {
        best = along[i] * along[i] / squares[i];
        step = along[i] / squares[i] * largest;
      }
  }
  return step;
}

static float four_bit_level(float steps) {
  if (steps < -7.5F)
    return 0;
  return steps > 7.5F ? 15 : steps + 7.5F;
}

static float largest_of(const float *values, size_t size) {
  float largest = 0;
  for (size_t i = 0; i < size; i++)
    largest = fabsf(values[i]) > largest ? fabsf(values[i]) : largest;
  return largest;
}

/* Returns the place in its group of member i of an octet: see WEIGHT_NORM. */
static size_t octet_column(size_t octet, size_t i) {
  return octet / 2 * 16 + i / 2 * 4 + octet % 2 * 2 + i % 2;
}

/* Returns the smallest 8-bit scale that may keep the levels within 127 and the octets within
 * `most_norm`. It is a bfloat16, rounded up. */
static uint32_t least_scale(const float *values, size_t size, float largest, float most_norm) {
  float most_squares = 0;
  for (size_t octet = 0; octet < size / 8; octet++) {
    float squares = 0;
    for (size_t i = 0; i < 8; i++) {
      float share = values[octet_column(octet, i)] * (1 / largest);
      squares += share * share;
    }
    most_squares = squares > most_squares ? squares : most_squares;
  }
  float step = fmaxf(largest / INT8_MAX, largest * sqrtf(most_squares) / most_norm);
  return (float_bits(step / (float)size) + 0xFFFF) >> 16;
}

/* Tries the 16 scales from `least` up, and returns the one whose levels have the least squared
 * error, which is about an eighth under the usual. Rounding can take an octet past `most_norm` only
 * with the first few. */
WIDEST static uint32_t search_scale(const float *values, size_t size, uint32_t least,
                                    float most_norm) {
  typedef int32_t masks __attribute__((vector_size(sizeof(lanes))));
  uint32_t best = least;
  float least_error = INFINITY;
  for (uint32_t first = least; first < least + 16; first += LANES) {
    lanes scale, error = {0};
    masks past = {0};
    for (uint32_t trial = 0; trial < LANES; trial++)
      scale[trial] = bfloat16_value(first + trial);
    lanes inverse = 1 / (scale * (float)size);
    for (size_t octet = 0; octet < size / 8; octet++) {
      lanes squares = {0}, errors = {0};
#pragma GCC unroll 8
      for (size_t i = 0; i < 8; i++) {
        lanes steps = values[octet_column(octet, i)] * inverse, level = steps + ROUNDER - ROUNDER;
        squares += level * level;
        errors += (level - steps) * (level - steps);
      }
      past |= squares > most_norm * most_norm;
      error += errors;
    }
    scale /= bfloat16_value(least);
    error *= scale * scale;
    for (uint32_t trial = 0; trial < LANES; trial++)
      if (!past[trial] && error[trial] < least_error) {
        least_error = error[trial];
        best = first + trial;
      }
  }
  return best;
}

/* The scale includes 1 / size, since neither the weights' rotation nor the activations' is
 * normalised. */
uint16_t quantise_group(float *values, size_t size, size_t bits, float most_norm, uint8_t *levels) {
  hadamard(values, size);
  float largest = largest_of(values, size);
  memset(levels, 0, size);
  if (!(largest > 1e-20F))
    return 0;
  uint32_t scale =
      bits == 4
          ? nearest_bfloat16(search_step(values, size, largest) / (float)size)
          : search_scale(values, size, least_scale(values, size, largest, most_norm), most_norm);
  float inverse = 1 / (bfloat16_value(scale) * (float)size);
  for (size_t i = 0; i < size; i++) {
    float level = values[i] * inverse;
    if (bits == 4)
      level = four_bit_level(level);
    levels[i] = (uint8_t)float_bits(level + ROUNDER); /* to nearest */
  }
  return (uint16_t)scale;
}

uint16_t quantise_plainly(const struct tensor *tensor, const float *values, size_t size,
                          uint8_t *levels) {
  float step = largest_of(values, size) / INT8_MAX;
  if (step > LARGEST_HALF)
    fail("%s: tensor %s: a half-precision scale cannot hold its %g; write 'dtype: bfloat16'",
         tensor->file->path, tensor->name, step * INT8_MAX);
  uint16_t scale = nearest_half(step);
  scale += half_value(scale) < step; /* so that no level passes 127 */
  for (size_t i = 0; i < size; i++)
    levels[i] = scale ? (uint8_t)float_bits(values[i] / half_value(scale) + ROUNDER) : 0;
  return scale;
}

/* A column's scale is its RMS, once every row has been normalised to an RMS of 1. */
const float *channel_scale_values(struct scaling *scaling) {
  if (scaling->scales)
    return scaling->scales;
  size_t columns = scaling->tensors[0]->columns, rows = 0;
  float *row = allocate(columns, sizeof *row),
        *scales = allocate(round_up(columns, 64), sizeof *scales);
  for (size_t part = 0; part < scaling->count; part++)
    for (size_t index = 0; index < scaling->tensors[part]->rows; index++, rows++) {
      double squares = 1e-30;
      read_row(scaling->tensors[part], index, row);
      for (size_t i = 0; i < columns; i++)
        squares += (double)row[i] * row[i];
      float inverse = (float)sqrt((double)columns / squares);
      for (size_t i = 0; i < columns; i++)
        scales[i] += row[i] * inverse * (row[i] * inverse);
    }
  for (size_t i = 0; i < columns; i++)
    scales[i] = fmaxf(sqrtf(scales[i] / (float)rows), 1e-3F);
  return scaling->scales = scales;
}

static void find_mean(const struct tensor *tensor, float *mean) {
  double *sums = allocate(tensor->columns, sizeof *sums);
  for (size_t index = 0; index < tensor->rows; index++) {
    read_row(tensor, index, mean);
    for (size_t i = 0; i < tensor->columns; i++)
      sums[i] += mean[i];
  }
  for (size_t i = 0; i < tensor->columns; i++)
    mean[i] = (float)(sums[i] / (double)tensor->rows);
}

static double dot(const float *a, const float *b, size_t size) {
  double sum = 0;
  for (size_t i = 0; i < size; i++)
    sum += (double)a[i] * b[i];
  return sum;
}

const float *centre_table(struct centre *centre) {
  if (centre->table)
    return centre->table;
  const struct tensor *tensor = centre->tensor;
  float *row = allocate(tensor->columns, sizeof *row);
  float *mean = allocate(centre->shares_at + round_up(tensor->rows, MAX_LANES), sizeof *mean);
  find_mean(tensor, mean);
  double squares = dot(mean, mean, tensor->columns) + 1e-30;
  for (size_t index = 0; index < tensor->rows; index++) {
    read_row(tensor, index, row);
    mean[centre->shares_at + index] = (float)(dot(row, mean, tensor->columns) / squares);
  }
  return centre->table = mean;
}
