/* The work of each stage of a token, for --profile. */
#ifndef COSTS_H
#define COSTS_H

#include "plan.h"

/* As ng_cost. */
struct cost {
  const char *name, *key;
  size_t bytes, multiply_adds, reach;
};
struct cost *count_costs(const struct plan *plan, size_t *count);

#endif
