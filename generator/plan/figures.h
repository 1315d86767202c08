/* A plan's sizes and settings, as `needlegen inspect` and a program's --info report them. */
#ifndef FIGURES_H
#define FIGURES_H

#include "plan.h"

/* Returns the figures as one line of JSON. Where layers differ, the head counts, head size and tile
 * of keys are those of layer 0. */
const char *plan_json(const struct plan *plan);

/* Returns the bytes of KV cache for one position, over all layers. With `ungrouped`, it counts them
 * as if each query head had its own KV head. */
size_t cached_bytes(const struct plan *plan, bool ungrouped);
double bits_per_weight(const struct plan *plan);

/* Returns the names of the plan's instruction sets, separated by spaces. */
const char *kernel_names(const struct plan *plan);

/* costs.c counts the work that each stage of a forward pass does for one token, which --profile
 * reports beside its time. */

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
