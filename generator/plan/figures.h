/* A plan's figures, for `needlegen inspect` and for a program's --info. */
#ifndef FIGURES_H
#define FIGURES_H

#include "plan.h"

/* All of them, as one line of JSON. */
const char *plan_json(const struct plan *plan);

/* Bytes of the cache for one position, or with a KV head for each query head. */
size_t cached_bytes(const struct plan *plan, bool ungrouped);
double bits_per_weight(const struct plan *plan);
const char *kernel_names(const struct plan *plan);

#endif
