/* Fuzzes the reader of .npy headers. The shape of a header that it accepts must account for exactly
 * the bytes that follow. */
#include "../../runtime/cli/npy.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  struct ng_shape shape;
  size_t offset = 0, bytes = sizeof(float);
  if (ng_npy_read_header((const char *)data, size, &shape, &offset))
    return 0;
  for (size_t i = 0; i < shape.rank; i++)
    CHECK(!__builtin_mul_overflow(bytes, shape.sizes[i], &bytes));
  CHECK(offset <= size && bytes == size - offset);
  return 0;
}
