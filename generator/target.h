/* The instruction sets that have kernels. Each has a template, isa/NAME.h.in. */
#ifndef TARGET_H
#define TARGET_H

#include "spec.h"

struct isa {
  const char *name;
  const char *features; /* that it needs, between spaces; each is also a -m flag */
  size_t lanes;         /* floats in a vector */
  size_t registers;     /* of that size */
};

/* The spec's `kernels`, or else the best that this machine runs. `target` overrides the spec's. */
const struct isa *choose_isa(const struct spec *spec, const char *target);

#endif
