/* How large a language model's keys and values can get. A layer's input is normed, so its L2 norm
 * is at most the square root of its width, and the weights alone bound what is projected from it.
 */
#include "planner.h"

#include <math.h>

/* Quantised weights and activations may have a larger norm than the exact ones. */
#define ROUNDING_MARGIN 2

/* Rounding a query and a key to 8 bits moves their score by about a hundredth of their "even
 * score", rms(q) rms(k) sqrt(head_dim) score_scale, which is a typical score if signs are random.
 * SmolLM2-135M reaches an even score of 5. At this limit, softmax weights move by about 8%. */
#define MOST_EVEN_SCORE 8

/* Rounding a value adds the same noise to each channel. This limits how much more of that noise may
 * pass the output projection, relative to the signal, than if all channels had the same
 * magnitude. */
#define MOST_VALUE_NOISE 4

static double square(double x) {
  return x * x;
}

static double sum_of(const double *values, size_t count) {
  double sum = 0;
  for (size_t i = 0; i < count; i++)
    sum += values[i];
  return sum;
}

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

/* The mean square of each output of a projection, for an input whose elements are independent and
 * have unit variance before the norm's gain. */
static double *row_squares(const struct layer *layer, enum role role) {
  const struct tensor *matrix = layer->of[role];
  const float *gain = values_of(layer->of[ROLE_ATTENTION_NORM], 0);
  float *weights = allocate(matrix->columns, sizeof *weights);
  double *squares = allocate(matrix->rows, sizeof *squares);
  for (size_t row = 0; row < matrix->rows; row++) {
    read_row(matrix, row, weights);
    for (size_t i = 0; i < matrix->columns; i++)
      squares[row] += square((double)weights[i] * gain[i]);
  }
  return squares;
}

/* Returns a bound on the outputs of ROLE_K or ROLE_V, after their bias or convolution. */
static double bound_projection(const struct layer *layer, enum role role) {
  const struct tensor *matrix = layer->of[role], *bias = layer->of[ROLE_BIAS + role - ROLE_Q],
                      *taps = layer->of[ROLE_TAPS + role - ROLE_Q];
  const double *squares = row_squares(layer, role);
  double longest = 0;
  for (size_t row = 0; row < matrix->rows; row++)
    longest = fmax(longest, squares[row]);
  double bound = ROUNDING_MARGIN * sqrt(longest * (double)matrix->columns);
  if (bias)
    bound += peak(bias);
  return taps ? bound * peak(taps) : bound;
}

static double rope_gain(const struct model *model, const struct layer *layer) {
  return layer->rotates ? model->ropes[layer->rope].gain : 1;
}

double bound_cache(const struct model *model, size_t index) {
  const struct layer *layer = &model->layer[index];
  const struct tensor *gain = layer->of[ROLE_K_NORM];
  double keys =
      gain ? sqrt((double)layer->attention.head_dim) * peak(gain) : bound_projection(layer, ROLE_K);
  keys *= M_SQRT2 * rope_gain(model, layer); /* RoPE mixes two elements */
  return fmax(keys, model->family->norms_values ? sqrt((double)layer->attention.value_dim)
                                                : bound_projection(layer, ROLE_V));
}

/* Adds the squares of a projection's bias, if it has one. */
static void add_bias(const struct layer *layer, enum role role, double *squares) {
  const struct tensor *bias = layer->of[ROLE_BIAS + role - ROLE_Q];
  const float *values = bias ? values_of(bias, 0) : NULL;
  for (size_t i = 0; bias && i < bias->columns; i++)
    squares[i] += square(values[i]);
}

/* The typical size of an element of each head of ROLE_Q or ROLE_K, after its bias and its norm.
 * The heads are `stride` rows apart. */
static double *head_sizes(const struct layer *layer, enum role role, size_t stride) {
  const struct tensor *norm = layer->of[role == ROLE_Q ? ROLE_Q_NORM : ROLE_K_NORM];
  const float *gain = norm ? values_of(norm, 0) : NULL;
  size_t heads = layer->of[role]->rows / stride, size = layer->attention.head_dim;
  double *squares = row_squares(layer, role), *sizes = allocate(heads, sizeof *sizes);
  add_bias(layer, role, squares);
  for (size_t head = 0; head < heads; head++, squares += stride) {
    double mean = sum_of(squares, size) / (double)size;
    for (size_t i = 0; gain && mean > 0 && i < size; i++)
      squares[i] *= square(gain[i]) / mean;
    sizes[head] = sqrt(sum_of(squares, size) / (double)size);
  }
  return sizes;
}

static bool keys_tolerate_8_bits(const struct model *model, const struct layer *layer) {
  const double *q = head_sizes(layer, ROLE_Q, query_stride(model, &layer->attention)),
               *k = head_sizes(layer - layer->reads_back, ROLE_K, layer->attention.head_dim);
  double highest = 0;
  for (size_t head = 0; head < layer->attention.heads; head++)
    highest =
        fmax(highest, q[head] * k[head / (layer->attention.heads / layer->attention.kv_heads)]);
  highest *= square(rope_gain(model, layer));
  return highest * sqrt((double)layer->attention.head_dim) * layer->attention.score_scale <=
         MOST_EVEN_SCORE;
}

static bool values_tolerate_8_bits(const struct layer *layer) {
  const struct tensor *out = layer->of[ROLE_OUT];
  size_t size = layer->attention.value_dim,
         group = layer->attention.heads / layer->attention.kv_heads;
  const struct layer *owner = layer - layer->reads_back;
  const double *varying = row_squares(owner, ROLE_V);
  double *whole = row_squares(owner, ROLE_V), *gains = allocate(out->columns, sizeof *gains);
  add_bias(owner, ROLE_V, whole);
  float *weights = allocate(out->columns, sizeof *weights);
  for (size_t row = 0; row < out->rows; row++) {
    read_row(out, row, weights);
    for (size_t i = 0; i < out->columns; i++)
      gains[i] += square(weights[i]);
  }
  double signal = 0, noise = 0;
  for (size_t head = 0; head < layer->attention.heads; head++, gains += size) {
    size_t first = head / group * size;
    noise += sum_of(whole + first, size) / (double)size * sum_of(gains, size);
    for (size_t i = 0; i < size; i++)
      signal += varying[first + i] * gains[i];
  }
  return noise <= square(MOST_VALUE_NOISE) * signal;
}

bool tolerates_8_bits(const struct model *model, size_t index) {
  const struct layer *layer = &model->layer[index];
  return keys_tolerate_8_bits(model, layer) && values_tolerate_8_bits(layer);
}
