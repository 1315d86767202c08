/* Prints the cycles a second of the core that it runs on, which may be well above the frequency
 * that the system reports. Each addition waits for the one before, and takes one cycle. */
#include "clock.h"

#include <stdio.h>

enum { STEPS = 1 << 24, ADDITIONS = 32 };

int main(void) {
  size_t sum = 1;
  double start = now();
  for (size_t step = 0; step < STEPS; step++)
#pragma clang loop unroll(full)
    for (size_t i = 0; i < ADDITIONS; i++) {
      sum += step;
      __asm__ volatile("" : "+r"(sum));
    }
  printf("%f\n", (double)STEPS * ADDITIONS / (now() - start));
  return 0;
}
