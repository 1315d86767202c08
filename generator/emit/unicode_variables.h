/* Formats the Unicode tables of runtime/grammar/unicode.h as C initialisers, so that emit.c can
 * write them into a generated project through templates/model/unicode.c.in. */
#ifndef UNICODE_VARIABLES_H
#define UNICODE_VARIABLES_H

#include "../template/expression.h"

/* Returns a scope with the template's variables: CATEGORIES, PICTOGRAPHS and FOLDINGS. */
struct scope unicode_variables(void);

#endif
