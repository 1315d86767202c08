/* The build cache: the builds that `needlegen run` and `needlegen eval` keep for their own use,
 * under .builds in needlegen's cache. */
#ifndef RUN_CACHE_H
#define RUN_CACHE_H

#include "../emit/project.h"

/* Returns a copy of the spec that builds only `output`, for this machine. The copy drops the keys
 * that concern shipping and not the model: `target`, `kernels`, `serve` and the memory limits. */
struct spec *for_this_machine(const struct spec *spec, enum output output);

/* Returns the folder that keeps the spec's latest build for one `purpose`, such as "run" or
 * "serve". The folder depends on where the spec is and not on its contents, so a build of an edited
 * spec replaces the earlier one. */
const char *cached_folder(const struct spec *spec, const char *purpose);

/* Brings the plan's cached_folder up to date, and returns the path of its first product. */
const char *build_cached(const struct plan *plan, const struct toolchain *toolchain,
                         const char *purpose);

#endif
