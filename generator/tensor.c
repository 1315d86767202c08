#include "tensor.h"

#include <math.h>
#include <string.h>

uint32_t float_bits(float value) {
  uint32_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

float bits_float(uint32_t bits) {
  float value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

/* SplitMix64's finaliser. */
static uint64_t mix(uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
  return bits ^ bits >> 31;
}

uint64_t seed_for(uint64_t seed, const char *name) {
  for (; *name; name++)
    seed = mix(seed + 0x9E3779B97F4A7C15U * (uint8_t)*name);
  return seed;
}

/* The sum of four uniform numbers, which needs no C library and so is the same everywhere. */
static float random_value(const struct tensor *tensor, size_t index) {
  uint64_t bits = mix(tensor->seed + 0x9E3779B97F4A7C15U * index);
  uint64_t sum = (bits & 0xFFFF) + (bits >> 16 & 0xFFFF) + (bits >> 32 & 0xFFFF) + (bits >> 48);
  return tensor->mean + ((float)sum - 131070) / 37837 * tensor->spread;
}

static float half_value(uint32_t half) {
  float size = (half & 0x7C00) == 0x7C00 ? INFINITY : bits_float((half & 0x7FFF) << 13) * 0x1p112F;
  return half & 0x8000 ? -size : size;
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
  return tensor->element == ELEMENT_BFLOAT16 ? bits_float((uint32_t)half << 16) : half_value(half);
}

void read_row(const struct tensor *tensor, size_t row, float *out) {
  size_t first = tensor->transposed ? row : row * tensor->columns;
  size_t stride = tensor->transposed ? tensor->rows : 1;
  for (size_t i = 0; i < tensor->columns; i++) {
    out[i] = value_at(tensor, first + i * stride);
    if (!isfinite(out[i]))
      fail("%s: tensor %s: value %zu is not finite", tensor->file->path, tensor->name,
           first + i * stride);
  }
}

bool same_values(const struct tensor *a, const struct tensor *b) {
  for (size_t i = 0; i < a->rows * a->columns; i++)
    if (value_at(a, i) != value_at(b, i))
      return false;
  return true;
}
