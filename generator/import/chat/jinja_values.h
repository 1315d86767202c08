/* Jinja's values, and the state of one rendering, whose work is bounded. */
#ifndef JINJA_VALUES_H
#define JINJA_VALUES_H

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

struct datum string_datum(const char *text);
struct datum new_container(int type);
struct binding *bind_name(const char *name, struct datum datum, struct binding *next);

/* Puts an item last, or sets a member. */
void put_member(struct datum container, const char *name, struct datum datum);

/* The work that each is charged, where a byte is 1. */
enum { NAME_WORK = 50, EXPRESSION_WORK = 50, ITEM_WORK = 100, TURN_WORK = 500 };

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

bool is_true(struct datum datum);
bool same_datum(struct jinja *jinja, struct datum a, struct datum b);
bool contains(struct jinja *jinja, struct datum whole, struct datum wanted);
int64_t length_of(struct datum datum);
struct datum as_string(struct jinja *jinja, struct datum datum);
struct datum item_of(struct jinja *jinja, struct datum whole, struct datum key);
struct datum slice_of(struct jinja *jinja, struct datum list, const struct datum bounds[3]);
bool passes_test(struct jinja *jinja, struct datum datum, const char *test);

/* A filter or a method, of `self`; or with that undefined, a function. */
struct datum call_builtin(struct jinja *jinja, const char *name, struct datum self,
                          struct datum arguments);

#endif
