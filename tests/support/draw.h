/* A pseudo-random generator for the C programs in tests/. Its seed is fixed and it does not use the
 * C library's, so a program draws the same numbers on every platform. */
#ifndef DRAW_H
#define DRAW_H

#include <stddef.h>
#include <stdint.h>

static inline size_t draw(size_t below) {
  static uint32_t seed = 1;
  seed = seed * 1664525 + 1013904223;
  return (seed >> 8) % below;
}

#endif
