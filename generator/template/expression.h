/* The variables and expressions of templates. A value is a 64-bit integer or a string, and the
 * operators are C's. `+` concatenates if either side is a string. `NAME[i]` reads the variable
 * whose name is, for example, "NAME[3]". The functions are min, max, round_up, log2, pad (to two
 * digits) and quote (as a C string literal). */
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

/* These define a variable in `scope`, or replace its value there. They copy neither the name nor
 * the text. */
void set_value(struct scope *scope, const char *name, struct value value);
void set_number(struct scope *scope, const char *name, int64_t number);
void set_text(struct scope *scope, const char *name, const char *text);

/* Whether `scope` itself, and not one of its parents, defines the name. */
bool has_variable(const struct scope *scope, const char *name);

/* Appends an empty record to a list, creating the list if need be, and returns the record to be
 * filled in. `$each` loops over a list, and in an expression it stands for its length. A list that
 * may stay empty must first be set to the number 0. */
struct scope *add_record(struct scope *scope, const char *list);

/* Returns the name of an indexed variable, such as "STOP[2]". */
const char *element(const char *list, size_t index);

/* A position in a line of a template, with the variables that are visible there. */
struct cursor {
  const char *at;
  const struct scope *scope;
  const char *file;
  size_t line;
  bool skipping; /* a branch not taken is parsed, but not evaluated */
};

/* Evaluates the expression at the cursor, and advances past it. */
struct value evaluate(struct cursor *cursor);
int64_t evaluate_number(struct cursor *cursor);

/* Returns a variable's value, and fails if it is not defined. */
struct value value_of(const struct cursor *cursor, const char *name);

/* Returns one record of a list, or NULL past its end. */
const struct scope *record_of(const struct cursor *cursor, const char *list, int64_t index);
const char *value_text(struct value value);

/* Each of these first skips spaces. `consume` takes the symbol if it is next, and `expect` fails
 * if it is not. */
bool consume(struct cursor *cursor, const char *symbol);
void expect(struct cursor *cursor, const char *symbol);
const char *read_name(struct cursor *cursor);

_Noreturn void fail_in_template(const struct cursor *cursor, const char *message);

#endif
