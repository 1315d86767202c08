/* The sizes of a language model's keys and values, from its weights alone. */
#ifndef CACHE_RANGE_H
#define CACHE_RANGE_H

#include "../model/model.h"

/* No key or value of this layer of a language model has a larger magnitude. */
double bound_cache(const struct model *model, size_t index);

/* Whether rounding this layer's keys and values to 8 bits is expected to do little harm. */
bool tolerates_8_bits(const struct model *model, size_t index);

#endif
