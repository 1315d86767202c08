/* Writes the C sources of a plan into a folder, with a Makefile that builds them without
 * needlegen. */
#ifndef EMIT_H
#define EMIT_H

#include "project.h"

/* Writes the sources and the Makefile, and returns their description. The folder must already hold
 * weights.bin and baked.bin. */
struct project *emit_project(const struct plan *plan, const struct toolchain *toolchain,
                             const char *folder);

/* Rewrites the source file that links baked.bin, after baked.bin has changed. That source holds the
 * file's hash and size. */
void emit_baked(const struct project *project);

#endif
