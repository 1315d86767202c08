/* Describes a project to templates/project/Makefile.in. */
#ifndef MAKEFILE_H
#define MAKEFILE_H

#include "../template/expression.h"
#include "project.h"

/* Returns the template's variables, in a scope that inherits from `parent`. Call this after all
 * other files have been added to the project. */
struct scope makefile_variables(const struct project *project, const struct scope *parent);

#endif
