/* divergence A.npy B.npy: the mean KL divergence of B's rows of logits from A's. */
#include "../../runtime/cli/npy.h"
#include "../support/check.h"

#include <fcntl.h>
#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

static const float *load(const char *path, struct ng_shape *shape) {
  int descriptor = open(path, O_RDONLY);
  CHECK(descriptor >= 0);
  size_t size = (size_t)lseek(descriptor, 0, SEEK_END), offset = 0;
  const char *file = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  CHECK(file != MAP_FAILED && !ng_npy_read_header(file, size, shape, &offset));
  return (const float *)(file + offset);
}

static double log_sum(const float *logits, size_t count) {
  double sum = 0;
  for (size_t i = 0; i < count; i++)
    sum += exp((double)logits[i]);
  return log(sum);
}

int main(int count, char **arguments) {
  CHECK(count == 3);
  struct ng_shape shape, other;
  const float *a = load(arguments[1], &shape), *b = load(arguments[2], &other);
  size_t rows = shape.sizes[0], columns = shape.sizes[1];
  CHECK(rows == other.sizes[0] && columns == other.sizes[1]);
  double total = 0;
  for (size_t row = 0; row < rows; row++, a += columns, b += columns) {
    double base_a = log_sum(a, columns), base_b = log_sum(b, columns);
    for (size_t i = 0; i < columns; i++)
      total += exp(a[i] - base_a) * ((a[i] - base_a) - (b[i] - base_b));
  }
  printf("%g\n", total / (double)rows);
  return 0;
}
