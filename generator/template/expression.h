/* The expressions of templates: 64-bit integers and strings, with C's operators.
 *
 * `+` joins if either side is a string. `NAME[i]` reads the variable that is called, say,
 * "NAME[3]". The functions are min, max, round_up, log2, pad (to two digits) and quote (as a C
 * string literal). */
#ifndef EXPRESSION_H
#define EXPRESSION_H

#include "../support/base.h"

struct value {
  const char *text; /* NULL for an integer */
  int64_t number;
};

/* Variables. A name that a scope lacks is looked up in its parent. */
struct scope {
  const struct scope *parent;
  struct variable *variables;
  size_t count;
};

void set_value(struct scope *scope, const char *name, struct value value);
void set_number(struct scope *scope, const char *name, int64_t number);
void set_text(struct scope *scope, const char *name, const char *text);

bool has_variable(const struct scope *scope, const char *name);

/* Appends an empty record to a list, for `$each`. As a value, a list is its length. */
struct scope *add_record(struct scope *scope, const char *list);

/* The name of a list's element. */
const char *element(const char *list, size_t index);

/* Where an expression is being read. */
struct cursor {
  const char *at;
  const struct scope *scope;
  const char *file;
  size_t line;
  bool skipping; /* a branch not taken is parsed, but not evaluated */
};

struct value evaluate(struct cursor *cursor);
int64_t evaluate_number(struct cursor *cursor);
struct value value_of(const struct cursor *cursor, const char *name);
const struct scope *record_of(const struct cursor *cursor, const char *list, int64_t index);
const char *value_text(struct value value);

/* These skip spaces first. */
bool accept(struct cursor *cursor, const char *symbol);
void expect(struct cursor *cursor, const char *symbol);
const char *read_name(struct cursor *cursor);

_Noreturn void fail_in_template(const struct cursor *cursor, const char *message);

#endif
