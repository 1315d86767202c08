/* The methods of Python's strings, which Jinja's filters for strings call too. */
#ifndef JINJA_STRINGS_H
#define JINJA_STRINGS_H

#include "jinja_values.h"

bool is_string_method(const char *name);

/* Evaluates `self.name(arguments)` for a string. */
struct datum call_string_method(struct jinja *jinja, const char *name, struct datum self,
                                const struct items *arguments);

/* Like strstr, but counts the work. */
const char *find_word(struct jinja *jinja, const char *text, const char *word);

struct datum join_items(struct jinja *jinja, struct datum list, struct datum separator);

/* The `escape` filter. A string that is marked safe is returned as it is. */
struct datum escape_html(struct jinja *jinja, struct datum string);

#endif
