/* Results that are computed at build time: the prefix's state, and the self-test's hash. */
#ifndef BAKE_H
#define BAKE_H

#include "../emit/project.h"

bool must_bake(const struct plan *plan);

/* Replaces the project's baked.bin. */
void bake_project(const struct project *project);

#endif
