/* From a plan to its products. */
#ifndef BUILD_H
#define BUILD_H

#include "../emit/project.h"

/* Writes the weights and the sources into an empty folder. */
struct project *start_project(const struct plan *plan, const struct toolchain *toolchain,
                              const char *folder);

/* Makes every product in the project's build/. */
void build_project(const struct project *project, const struct spec *spec);

#endif
