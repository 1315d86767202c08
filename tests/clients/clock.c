/* A clock by which every pass takes 10 ms, whatever its rows, so that every guess is worth one. At
 * the end it prints how often it was read, which is twice for each pass. */
#include <stdio.h>

double model_seconds(void);

static unsigned long readings;

double model_seconds(void) {
  return 0.01 * (double)++readings;
}

__attribute__((destructor)) static void print_readings(void) {
  fprintf(stderr, "%lu\n", readings);
}
