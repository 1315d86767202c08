/* Fuzzes the parser of specs, and the planning of any model that it accepts. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  run_generator("model.yaml", data, size, import_and_plan);
  return 0;
}
