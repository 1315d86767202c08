/* The work that each stage of a forward pass does for one token, which --profile reports beside its
 * time. */
#ifndef COSTS_H
#define COSTS_H

#include "plan.h"

/* Becomes an `ng_cost` of the runtime. `key` names the stage's PART_ constant in the templates. For
 * attention the counts are for one position, and `reach` is the most positions that a token
 * sees. */
struct cost {
  const char *name, *key;
  size_t bytes, multiply_adds, reach;
};

/* Returns the cost of every stage, and sets `count` to their number. */
struct cost *count_costs(const struct plan *plan, size_t *count);

#endif
