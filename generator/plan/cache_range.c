/* How large a language model's keys and values can get. A layer's input is normed, so its length is
 * at most the root of its width, and the weights alone bound what is projected from it. */
#include "cache_range.h"

#include <math.h>

/* Quantised weights and activations may be longer than the exact ones. */
#define ROUNDING_MARGIN 2

static float *values_of(const struct tensor *tensor, size_t row) {
  float *values = allocate(tensor->columns, sizeof *values);
  read_row(tensor, row, values);
  for (size_t i = 0; i < tensor->columns; i++)
    values[i] += tensor->addend;
  return values;
}

/* The sum of each row's largest magnitude. */
static double peak(const struct tensor *tensor) {
  double sum = 0;
  for (size_t row = 0; row < tensor->rows; row++) {
    const float *values = values_of(tensor, row);
    float largest = 0;
    for (size_t i = 0; i < tensor->columns; i++)
      largest = fmaxf(largest, fabsf(values[i]));
    sum += largest;
  }
  return sum;
}

/* Of the outputs of ROLE_K or ROLE_V, after their bias or convolution. */
static double bound_projection(const struct layer *layer, enum role role) {
  const struct tensor *matrix = layer->of[role], *bias = layer->of[ROLE_BIAS + role - ROLE_Q],
                      *taps = layer->of[ROLE_TAPS + role - ROLE_Q];
  const float *gain = values_of(layer->of[ROLE_ATTENTION_NORM], 0);
  float *weights = allocate(matrix->columns, sizeof *weights);
  double longest = 0;
  for (size_t row = 0; row < matrix->rows; row++) {
    double squares = 0;
    read_row(matrix, row, weights);
    for (size_t i = 0; i < matrix->columns; i++) {
      double weight = (double)weights[i] * gain[i];
      squares += weight * weight;
    }
    longest = fmax(longest, squares);
  }
  double bound = ROUNDING_MARGIN * sqrt(longest * (double)matrix->columns);
  if (bias)
    bound += peak(bias);
  return taps ? bound * peak(taps) : bound;
}

double bound_cache(const struct model *model, size_t index) {
  const struct layer *layer = &model->layer[index];
  const struct tensor *gain = layer->of[ROLE_K_NORM];
  double keys = gain ? sqrt((double)model->head_dim) * peak(gain) : bound_projection(layer, ROLE_K);
  return fmax(M_SQRT2 * keys, bound_projection(layer, ROLE_V)); /* RoPE mixes two elements */
}
