/* The products of a build, and the compiler's and linker's flags that make them. */
#ifndef PRODUCTS_H
#define PRODUCTS_H

#include "project.h"

/* Lists the files that the plan's `outputs` ask for. The program comes first, if there is one. */
struct products list_products(const struct plan *plan, const struct toolchain *toolchain);

/* Returns the linker flags that follow an executable's object files. They name no file of the
 * project, so they also serve to link a test program. */
const char *program_flags(const struct plan *plan, const struct toolchain *toolchain);

/* Returns the flag, with a space before it, that finds libmicrohttpd's header for a cross target.
 * Returns "" if the build needs none. */
const char *server_headers(const struct plan *plan, const struct toolchain *toolchain);

/* Fills in the project's flags, archiver and products. `prefix` is the model's prefix for macros,
 * such as "TINY_". */
void choose_flags(struct project *project, const char *prefix);

/* Returns the path of a unit's object file, relative to the project's folder. */
const char *object_of(const struct unit *unit);

/* Returns the linker flag, with a space before it, for weights that are linked in several slices.
 * Returns "" if they are in one piece. */
const char *slices_flag(const struct plan *plan);

#endif
