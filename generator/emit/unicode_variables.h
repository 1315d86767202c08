/* Passes the Unicode tables of runtime/grammar/unicode.h to templates/model/unicode.c.in. */
#ifndef UNICODE_VARIABLES_H
#define UNICODE_VARIABLES_H

#include "../template/expression.h"

/* Returns the template's variables, each of which is the text of one array's initialiser. */
struct scope unicode_variables(void);

#endif
