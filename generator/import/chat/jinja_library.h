/* What a Jinja template can do with its values. Each file below uses only those before it. */
#ifndef JINJA_LIBRARY_H
#define JINJA_LIBRARY_H

#include "jinja_values.h"

/* One use of a filter, `self | name(arguments)`, or of a method, `self.name(arguments)`. */
struct call {
  struct jinja *jinja;
  const char *name;
  struct datum self;
  const struct items *arguments;
};

/* A row of a table of filters or methods. One function may serve several `names`. */
struct builtin {
  const char *names;
  size_t most_arguments;
  struct datum (*run)(struct call call);
};

/* jinja_print.c converts the interpreter's values to text, as Python's str() or json.dumps() would.
 */

/* Appends str(datum) to the text that is being built. */
void write_datum(struct jinja *jinja, struct datum datum);

/* Returns str(datum). */
struct datum as_string(struct jinja *jinja, struct datum datum);

/* The `tojson` filter. transformers replaces Jinja's own with json.dumps, which escapes no HTML. */
struct datum to_json(struct jinja *jinja, struct datum datum, const struct items *arguments);

/* jinja_strings.c has the methods of Python's strings, which Jinja's filters for strings call too.
 */

bool is_string_method(const char *name);

/* Evaluates `self.name(arguments)` for a string. */
struct datum call_string_method(struct jinja *jinja, const char *name, struct datum self,
                                const struct items *arguments);

/* Like strstr, but counts the work. */
const char *find_word(struct jinja *jinja, const char *text, const char *word);

struct datum join_items(struct jinja *jinja, struct datum list, struct datum separator);

/* The `escape` filter. A string that is marked safe is returned as it is. */
struct datum escape_html(struct jinja *jinja, struct datum string);

/* jinja_operators.c has Jinja's operators, subscripts and tests. */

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

/* jinja_builtins.c has Jinja's filters, the methods of its values, and the functions that
 * transformers gives it. */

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
