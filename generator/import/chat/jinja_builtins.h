/* Jinja's filters, the methods of its values, and the functions that transformers gives it. */
#ifndef JINJA_BUILTINS_H
#define JINJA_BUILTINS_H

#include "jinja_values.h"

#define JINJA_FUNCTIONS "range dict namespace raise_exception strftime_now"

/* Evaluates `self | name(arguments)`. */
struct datum apply_filter(struct jinja *jinja, const char *name, struct datum self,
                          const struct items *arguments);

/* Evaluates `self.name(arguments)`. */
struct datum call_method(struct jinja *jinja, const char *name, struct datum self,
                         const struct items *arguments);

/* Evaluates `name(arguments)`, where the name is one of JINJA_FUNCTIONS. */
struct datum call_function(struct jinja *jinja, const char *name, const struct items *arguments);

#endif
