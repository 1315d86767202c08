/* Tests the snprintf that the runtime brings for microcontrollers against the C library's, in
 * buffers of every size. */
#include "../support/check.h"

#include <limits.h>
#include <stdint.h>
#include <string.h>

int ng_snprintf(char *out, size_t size, const char *format, ...);

#define COMPARE(...)                                                                               \
  for (size_t size = 0; size < sizeof ours; size++) {                                              \
    CHECK(ng_snprintf(ours, size, __VA_ARGS__) == snprintf(theirs, size, __VA_ARGS__));            \
    CHECK(memcmp(ours, theirs, sizeof ours) == 0);                                                 \
  }

static char ours[100], theirs[100];

int main(void) {
  COMPARE("%zu tokens after %zu, 100%% of %s", SIZE_MAX, (size_t)0, "them")
  COMPARE("%d %d %d %u %c", INT_MIN, INT_MAX, -1, UINT_MAX, 'x')
  COMPARE("%ld %lu %lld %llu", LONG_MIN, ULONG_MAX, LLONG_MIN, ULLONG_MAX)
  COMPARE("%04x %02d %05d %5d %llx", 0x1FU, 123, -42, -42, ULLONG_MAX)
  COMPARE("%.3s|%.60s|%.*s|%.*s|%4s", "abcdef", "ab", 2, (char[]){'x', 'y'}, -1, "all", "a")
  return 0;
}
