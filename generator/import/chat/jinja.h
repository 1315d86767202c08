/* As much of Jinja as chat templates use when there are no tools, with transformers' settings. It
 * runs only here, to learn a template's form; jinja.c has the statements and jinja_expression.c the
 * rest. */
#ifndef JINJA_H
#define JINJA_H

#include "../../support/base.h"

#include <setjmp.h>

struct datum {
  enum { UNDEFINED, NONE, BOOLEAN, INTEGER, STRING, LIST, MAPPING } type;
  int64_t number;
  const char *text;
  struct binding **first; /* of a list's items or a mapping's members; shared by copies */
  bool said;              /* some of the text came from a message */
};

struct binding {
  const char *name;
  struct datum datum;
  struct binding *next;
};

struct rendering {
  const char *text;    /* NULL if it failed */
  const char *problem; /* what is not supported; NULL if the template itself raised an exception */
};

struct rendering render_jinja(const char *template, struct binding *variables);

struct datum string_datum(const char *text);
struct datum new_container(int type);
struct binding *bind_name(const char *name, struct datum datum, struct binding *next);

/* Puts an item last, or sets a member. */
void put_member(struct datum container, const char *name, struct datum datum);

/* The rest is for those two files. */

struct jinja {
  const char *at;
  struct binding *variables;
  bool skipping; /* an operand that is parsed, but not needed */
  size_t depth, work;
  const char *problem;
  jmp_buf exit;
};

_Noreturn void give_up(struct jinja *jinja, const char *problem);
void spend_on_jinja(struct jinja *jinja, size_t work);
bool take_symbol(struct jinja *jinja, const char *symbol);
void need_symbol(struct jinja *jinja, const char *symbol);
const char *take_name(struct jinja *jinja);
struct datum evaluate_jinja(struct jinja *jinja);

/* jinja_values.c */
bool is_true(struct datum datum);
bool same_datum(struct jinja *jinja, struct datum a, struct datum b);
bool contains(struct jinja *jinja, struct datum whole, struct datum part);
int64_t length_of(struct datum datum);
struct datum as_string(struct jinja *jinja, struct datum datum);
struct datum item_of(struct jinja *jinja, struct datum whole, struct datum key);
struct datum slice_of(struct jinja *jinja, struct datum list, const struct datum bounds[3]);
bool passes_test(struct jinja *jinja, struct datum datum, const char *test);

/* A filter or a method, of `self`; or with that undefined, a function. */
struct datum call_builtin(struct jinja *jinja, const char *name, struct datum self,
                          struct datum arguments);

#endif
