/* A project, as the variables of its Makefile's template. */
#ifndef MAKEFILE_H
#define MAKEFILE_H

#include "../template/expression.h"
#include "project.h"

struct scope makefile_variables(const struct project *project, const struct scope *parent);

#endif
