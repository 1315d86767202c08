/* A plan's figures, for `needlegen inspect` and for a program's --info. */
#ifndef FIGURES_H
#define FIGURES_H

#include "plan.h"

/* All of them, as one line of JSON. */
const char *plan_json(const struct plan *plan);

/* Bytes of the cache for one position, with this many KV heads. */
size_t cached_bytes(const struct plan *plan, size_t kv_heads);
double bits_per_weight(const struct plan *plan);
const char *kernel_names(const struct plan *plan);

#endif
