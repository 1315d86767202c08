/* The two halves of a build: writing a plan's project, and compiling it. update.c bakes the project
 * between the two, and calibration builds its observed model without baking. */
#ifndef BUILD_H
#define BUILD_H

#include "../emit/project.h"

/* Packs the weights and writes the sources into an empty folder. The project's baked.bin holds only
 * the system message and the tools, until bake_project adds the rest. */
struct project *start_project(const struct plan *plan, const struct toolchain *toolchain,
                              const char *folder);

/* Compiles and links every product into the project's build/. Fails if a product exceeds the spec's
 * `flash_limit`, or is too large for its target. */
void build_project(const struct project *project, const struct spec *spec);

#endif
