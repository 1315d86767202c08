/* Runs the compiler, the linker and the archiver on an emitted project. */
#ifndef TOOLCHAIN_H
#define TOOLCHAIN_H

#include "../emit/project.h"

/* Compiles the project's units whose kind is in the mask `kinds`, several at a time. Units that
 * already have an object file are skipped, so what baking compiled is not compiled again. */
void compile_units(const struct project *project, unsigned kinds);

/* Makes one product in the project's build/, by its recipe. Its units must have been compiled. */
void make_product(const struct project *project, const struct product *product);

#endif
