/* Preloaded into a program, this reports each sleep on standard error and returns at once. */
#include <stdio.h>
#include <unistd.h>

unsigned sleep(unsigned seconds) {
  fprintf(stderr, "sleep(%u)\n", seconds);
  return 0;
}
