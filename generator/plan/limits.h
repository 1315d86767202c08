/* Checks a plan against needlegen's own limits, its target's, and those that the spec sets. */
#ifndef LIMITS_H
#define LIMITS_H

#include "plan.h"

/* Fails if the plan passes any limit. */
void check_limits(const struct plan *plan, const struct spec *spec);

/* Whether attention would stay within the limits on unrolled code, with `keys` as every layer's
 * tile of keys. */
bool fits_unrolled(const struct plan *plan, size_t keys);

/* Fails if a product of this many bytes passes the spec's `flash_limit`. */
void check_flash(const struct plan *plan, const struct spec *spec, size_t bytes);

/* Fails if a WebAssembly module of this many bytes is too large for engines to load. */
void check_module(const struct plan *plan, const struct spec *spec, size_t bytes);

#endif
