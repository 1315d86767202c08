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

#endif
