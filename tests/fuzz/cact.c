/* Fuzzes the importer of Needle archives (.cact), and the planning of any model that it accepts. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  run_generator("model.cact", data, size, import_and_plan);
  return 0;
}
