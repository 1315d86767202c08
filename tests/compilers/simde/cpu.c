/* Stands in for the runtime's cpu.c, since simulated kernels need nothing of the CPU. */
#include <stdbool.h>

bool model_cpu_has(const char *feature);

bool model_cpu_has(const char *feature) {
  (void)feature;
  return true;
}
