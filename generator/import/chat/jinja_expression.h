/* Jinja's expressions. Each function reads on from the rendering's `at`. */
#ifndef JINJA_EXPRESSION_H
#define JINJA_EXPRESSION_H

#include "jinja_values.h"

bool take_symbol(struct jinja *jinja, const char *symbol);
void need_symbol(struct jinja *jinja, const char *symbol);
const char *take_name(struct jinja *jinja);
struct datum evaluate_jinja(struct jinja *jinja);

#endif
