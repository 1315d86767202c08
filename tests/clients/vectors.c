/* Checks a generated vector.h against the C library and against the definition of a half. */
#include "../support/check.h"
#include "vector.h"

#include <math.h>

static float half_value(unsigned bits) {
  int exponent = (int)(bits >> 10);
  return ldexpf((float)((bits & 1023) + (exponent ? 1024 : 0)), (exponent ? exponent : 1) - 25);
}

static unsigned rounded(float value) {
  return to_half(splat(value))[0];
}

int main(void) {
  for (uint16_t bits = 0; bits < 0x7BFF; bits++) {
    float value = half_value(bits), middle = (value + half_value(bits + 1U)) / 2;
    CHECK(from_half((halves){bits})[0] == value);
    CHECK(from_half((halves){(uint16_t)(bits | 0x8000)})[0] == -value);
    CHECK(rounded(value) == bits && rounded(-value) == (bits | 0x8000U));
    CHECK(rounded(nextafterf(middle, 0)) == bits && rounded(nextafterf(middle, 1e9F)) == bits + 1U);
    CHECK(rounded(middle) == bits + (bits & 1U));
  }
  for (int i = -600000; i <= 600000; i++) {
    float x = (float)i / 10000;
    CHECK(fabs(exp_clamped(splat(x))[0] / exp((double)x) - 1) < 3e-7);
  }
  CHECK(exp_clamped(splat(0))[0] == 1 && exp_clamped(splat(-INFINITY))[0] == 0);
  CHECK(sigmoid(splat(1e30F))[0] == 1 && sigmoid(splat(-1e30F))[0] < 1e-20F);
  return 0;
}
