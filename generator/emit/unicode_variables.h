/* The tables of runtime/grammar/unicode.h, as the variables of model/unicode.c.in. */
#ifndef UNICODE_VARIABLES_H
#define UNICODE_VARIABLES_H

#include "../template/expression.h"

struct scope unicode_variables(void);

#endif
