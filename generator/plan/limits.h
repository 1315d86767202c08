/* What a plan may not pass: our limits, its target's, and the spec's own. */
#ifndef LIMITS_H
#define LIMITS_H

#include "plan.h"

/* These fail if the plan, or a product of that size, is past a limit. */
void check_limits(const struct plan *plan, const struct spec *spec);
bool fits_unrolled(const struct plan *plan, size_t keys);
void check_flash(const struct plan *plan, const struct spec *spec, size_t bytes);
void check_module(const struct plan *plan, const struct spec *spec, size_t bytes);

#endif
