/* Converts the interpreter's values to text, as Python's str() or json.dumps() would. */
#ifndef JINJA_PRINT_H
#define JINJA_PRINT_H

#include "jinja_values.h"

/* Appends str(datum) to the text that is being built. */
void write_datum(struct jinja *jinja, struct datum datum);

/* Returns str(datum). */
struct datum as_string(struct jinja *jinja, struct datum datum);

/* The `tojson` filter. transformers replaces Jinja's own with json.dumps, which escapes no HTML. */
struct datum to_json(struct jinja *jinja, struct datum datum, const struct items *arguments);

#endif
