/* Turns stored values into floats, a row at a time: plain numbers, Needle's codes, or random values
 * that depend on a seed and an index alone, so that no tensor is ever held whole. */
#include "tensor.h"

#include <math.h>
#include <string.h>

/* SplitMix64's increment, and its finaliser. */
#define GOLDEN_GAMMA 0x9E3779B97F4A7C15U

static uint64_t mix(uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
  return bits ^ bits >> 31;
}

uint64_t seed_for(uint64_t seed, const char *name) {
  for (; *name; name++)
    seed = mix(seed + GOLDEN_GAMMA * (uint8_t)*name);
  return seed;
}

/* The sum of four uniform numbers, which needs no C library and so is the same everywhere. */
static float random_value(const struct tensor *tensor, size_t index) {
  enum { SUM_MEAN = 2 * UINT16_MAX, SUM_DEVIATION = 37837 };
  uint64_t bits = mix(tensor->seed + GOLDEN_GAMMA * index);
  uint64_t sum = (bits & 0xFFFF) + (bits >> 16 & 0xFFFF) + (bits >> 32 & 0xFFFF) + (bits >> 48);
  return tensor->mean + ((float)sum - SUM_MEAN) / SUM_DEVIATION * tensor->spread;
}

void hadamard(float *values, size_t size) {
  for (size_t half = 1; half < size; half *= 2)
    for (float *low = values; low < values + size; low += 2 * half)
      for (size_t i = 0; i < half; i++) {
        float a = low[i], b = low[half + i];
        low[i] = a + b;
        low[half + i] = a - b;
      }
}

unsigned code_bits(unsigned kind) {
  return kind == TERNARY ? 2 : kind;
}

/* A row's indices are one stream of bits, the lowest first. */
unsigned code_at(const struct tensor *tensor, size_t row, size_t column) {
  unsigned bits = code_bits(tensor->kind);
  size_t group = tensor->codes->group;
  size_t at = (row * ((tensor->columns + group - 1) & ~(group - 1)) + column) * bits;
  if (!tensor->data)
    return mix(tensor->seed + GOLDEN_GAMMA * at) >> (64 - bits);
  const uint8_t *byte = tensor->data + at / 8;
  unsigned code = (byte[0] | (at % 8 + bits > 8 ? byte[1] << 8 : 0)) >> at % 8 & ((1U << bits) - 1);
  if (tensor->kind == TERNARY && code == 2)
    fail("%s: tensor %s: row %zu has the code 2, which ternary lacks", tensor->file->path,
         tensor->name, row);
  return code;
}

uint16_t norm_at(const struct tensor *tensor, size_t row, size_t group) {
  size_t size = tensor->codes->group;
  if (!tensor->data)
    return nearest_half(tensor->spread * sqrtf((float)size));
  uint16_t norm = 0;
  memcpy(&norm, tensor->norms + 2 * (row * (round_up(tensor->columns, size) / size) + group), 2);
  return norm;
}

static void decode_row(const struct tensor *tensor, size_t row, float *out) {
  size_t size = tensor->codes->group;
  float values[MAX_GROUP_SIZE] = {0};
  for (size_t at = 0; at < tensor->columns; at += size) {
    float scale = half_value(norm_at(tensor, row, at / size)) / sqrtf((float)size);
    for (size_t i = 0; i < size; i++)
      values[i] = tensor->codes->values[tensor->kind][code_at(tensor, row, at + i)] * scale;
    hadamard(values, size);
    memcpy(out + at, values, smaller(size, tensor->columns - at) * sizeof *out);
  }
}

static float value_at(const struct tensor *tensor, size_t index) {
  if (tensor->element == ELEMENT_RANDOM)
    return random_value(tensor, index);
  if (tensor->element == ELEMENT_FLOAT32) {
    float value = 0;
    memcpy(&value, tensor->data + 4 * index, sizeof value);
    return value;
  }
  uint16_t half = 0;
  memcpy(&half, tensor->data + 2 * index, sizeof half);
  return tensor->element == ELEMENT_BFLOAT16 ? bfloat16_value(half) : half_value(half);
}

void read_row(const struct tensor *tensor, size_t row, float *out) {
  if (tensor->element == ELEMENT_CODE) {
    decode_row(tensor, row, out);
    return;
  }
  size_t first = tensor->transposed ? row : row * tensor->columns;
  size_t stride = tensor->transposed ? tensor->rows : 1;
  for (size_t i = 0; i < tensor->columns; i++) {
    out[i] = value_at(tensor, first + i * stride);
    if (!isfinite(out[i]))
      fail("%s: tensor %s: value %zu is not finite", tensor->file->path, tensor->name,
           first + i * stride);
  }
}

struct tensor *with_values(const struct tensor *like, size_t rows, size_t columns,
                           const float *values) {
  struct tensor *tensor = allocate(1, sizeof *tensor);
  *tensor = (struct tensor){like->name,
                            rows,
                            columns,
                            like->use,
                            ELEMENT_FLOAT32,
                            .file = like->file,
                            .data = (const uint8_t *)values};
  return tensor;
}

bool same_values(const struct tensor *a, const struct tensor *b) {
  for (size_t i = 0; i < a->rows * a->columns; i++)
    if (value_at(a, i) != value_at(b, i))
      return false;
  return true;
}
