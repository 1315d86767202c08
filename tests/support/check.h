/* CHECK, the assertion of the C programs in tests/. It prints the condition that failed and exits
 * with status 1. Unlike assert, no build flag turns it off. */
#ifndef CHECK_H
#define CHECK_H

#include <stdio.h>
#include <stdlib.h>

static inline void check(int holds, const char *file, int line, const char *text) {
  if (holds)
    return;
  fprintf(stderr, "%s:%d: failed: %s\n", file, line, text);
  exit(1);
}

#define CHECK(condition) check(!!(condition), __FILE__, __LINE__, #condition)

#endif
