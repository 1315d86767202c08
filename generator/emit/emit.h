/* Writes a plan as a folder of C. */
#ifndef EMIT_H
#define EMIT_H

#include "project.h"

/* Writes the sources and the Makefile, for the weights.bin that is in the folder. */
struct project *emit_project(const struct plan *plan, const struct toolchain *toolchain,
                             const char *folder);

/* Writes the source that links the folder's baked.bin, again. */
void emit_baked(const struct project *project);

#endif
