/* A stand-in for the runtime's clock, which the linker puts in place with --wrap=model_seconds.
 * By this clock every forward pass takes 10 ms however many tokens it has, so the drafter finds
 * every draft token worth verifying. At exit it prints how often it was read. A forward pass reads
 * it twice, which lets support/speculation_case.py count forward passes. */
#include <stdio.h>

double steady_seconds(void) __asm__("__wrap_model_seconds");

static unsigned long readings;

double steady_seconds(void) {
  return 0.01 * (double)++readings;
}

__attribute__((destructor)) static void print_readings(void) {
  fprintf(stderr, "%lu\n", readings);
}
