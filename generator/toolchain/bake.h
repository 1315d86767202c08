/* Baking, which means running the model at build time and storing the results in the product. The
 * results are the model's state after the prefix (the system message and the tools), so that a
 * program need not compute that when it starts, and the hash that --self-test expects. */
#ifndef BAKE_H
#define BAKE_H

#include "../emit/project.h"

/* Whether the project must be baked even when only its sources are wanted, as with --emit-c. That
 * is so if it has a prefix, or if it is for another machine, whose self-test is to compare that
 * machine's results with this one's. */
bool must_bake(const struct plan *plan);

/* Builds and runs the model on this machine, and replaces the project's baked.bin with the
 * results. */
void bake_project(const struct project *project);

#endif
