/* Estimates from the weights alone how many bits a language model's KV cache needs. */
#ifndef CACHE_RANGE_H
#define CACHE_RANGE_H

#include "../model/model.h"

/* Returns an upper bound on the magnitude of any key or value of layer `index`, whatever the
 * input. */
double bound_cache(const struct model *model, size_t index);

/* Whether rounding this layer's keys and values to 8 bits is expected to change its output little.
 * It is an estimate from typical magnitudes, and not a bound. */
bool tolerates_8_bits(const struct model *model, size_t index);

#endif
