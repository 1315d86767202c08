/* Jinja's operators, subscripts and tests. */
#ifndef JINJA_OPERATORS_H
#define JINJA_OPERATORS_H

#include "jinja_values.h"

/* Evaluates `a sign b` for any binary operator but `and` and `or`, which jinja.c short-circuits. */
struct datum operate(struct jinja *jinja, const char *sign, struct datum a, struct datum b);

struct datum length_of(struct jinja *jinja, struct datum datum);

/* Evaluates `whole.name`. */
struct datum member_of(struct jinja *jinja, struct datum whole, const char *name);

/* Evaluates `whole[key]`. */
struct datum item_of(struct jinja *jinja, struct datum whole, struct datum key);

/* Evaluates `whole[start:stop:step]`. `bounds` has those three values. */
struct datum slice_of(struct jinja *jinja, struct datum whole, const struct items *bounds);

/* Evaluates `datum is test(operand)`. */
bool passes_test(struct jinja *jinja, const char *test, struct datum datum, struct datum operand);

#endif
