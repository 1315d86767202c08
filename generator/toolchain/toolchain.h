/* Compiles and links a project. */
#ifndef TOOLCHAIN_H
#define TOOLCHAIN_H

#include "../emit/project.h"

/* Compiles those units of these kinds that have no object yet; and makes one product
 * in the project's build/. */
void compile_units(const struct project *project, unsigned kinds);
void make_product(const struct project *project, const struct product *product);

#endif
