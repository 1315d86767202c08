/* Conversions among float32, IEEE half precision and bfloat16. They are written out, and use no
 * compiler's 16-bit types, so that weights are packed to the same bytes on every machine. */
#ifndef FLOATS_H
#define FLOATS_H

#include <math.h>
#include <stdint.h>
#include <string.h>

enum { LARGEST_HALF = 65504, HALF_SIGN = 0x8000, HALF_EXPONENT = 0x7C00 };

/* A float has HALF_SHIFT more bits of fraction than a half. HALF_REBIAS is the difference between
 * their exponents' biases, at the position of a float's exponent. */
enum { HALF_SHIFT = 13, HALF_REBIAS = (127 - 15) << 23 };

/* Adding this to a float below 2^22 in magnitude rounds the float to a whole number, which is left
 * in the lowest bits of the sum. Subtracting it again gives that whole number as a float. */
#define ROUNDER 0x1.8p23F

static inline uint32_t float_bits(float value) {
  uint32_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static inline float bits_float(uint32_t bits) {
  float value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

/* Returns the value of a half's bits; infinities and NaNs stay what they are. There is no branch,
 * so the compiler can vectorise a loop that calls this. */
static inline float half_value(uint32_t half) {
  float size = bits_float((half & (HALF_SIGN - 1)) << HALF_SHIFT) * 0x1p112F;
  uint32_t special = (half & HALF_EXPONENT) == HALF_EXPONENT ? float_bits(INFINITY) : 0;
  return bits_float(float_bits(size) | special | (half & HALF_SIGN) << 16);
}

/* Shifts out the lowest `dropped` bits, rounding to nearest with ties to even. */
static inline uint32_t round_off(uint32_t bits, unsigned dropped) {
  return (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

/* Returns the bits of the nearest half. The magnitude of `value` must not exceed LARGEST_HALF. */
static inline uint16_t nearest_half(float value) {
  uint32_t sign = float_bits(value) >> 16 & HALF_SIGN;
  if (fabsf(value) < 0x1p-14F) /* a subnormal half has the spacing of floats near 0.5 */
    return (uint16_t)(sign | (float_bits(fabsf(value) + 0.5F) - float_bits(0.5F)));
  return (uint16_t)(sign | round_off(float_bits(fabsf(value)) - HALF_REBIAS, HALF_SHIFT));
}

static inline float bfloat16_value(uint32_t bits) {
  return bits_float(bits << 16);
}

static inline uint16_t nearest_bfloat16(float value) {
  return (uint16_t)round_off(float_bits(value), 16);
}

#endif
