/* The interpreter's values, and the state of one rendering. A template is untrusted input, so
 * every step and every allocation counts against a limit on work. Values live in the rendering's
 * arena. */
#ifndef JINJA_VALUES_H
#define JINJA_VALUES_H

#include "../../../runtime/grammar/arena.h"
#include "jinja_syntax.h"

#include <setjmp.h>

enum datum_type { UNDEFINED, NONE, BOOLEAN, INTEGER, STRING, LIST, MAPPING, NAMESPACE, FUNCTION };

/* Python types that are represented as a string or a list, but differ in small ways. MARKUP is a
 * string marked `safe`. A GENERATOR, which filters such as `map` return, is true even when
 * empty. */
enum datum_variety { USUAL, MARKUP, TUPLE, GENERATOR };

/* A Jinja value. All zero is undefined. */
struct datum {
  enum datum_type type;
  enum datum_variety variety;
  bool from_message; /* derived from the text of a message, so searches in it are recorded */
  bool constant;     /* a number from the template's literals, not from a length or an index */
  int64_t number;
  const char *text;           /* a string's contents, or a built-in function's name */
  struct items *items;        /* shared by copies; for a macro, the scope that defined it */
  const struct syntax *macro; /* NULL for a function that is built in */
};

/* The contents of a list, a mapping or a scope, or a call's arguments. A list's items and
 * positional arguments have an undefined key. */
struct items {
  struct item {
    struct datum key, value;
  } * at;
  size_t count;
  struct items *outer; /* for a scope, the one that encloses it */
};

/* The state of one rendering. */
struct jinja {
  struct program *program;
  struct ng_arena arena;
  struct ng_buffer output; /* a stack of the texts being built; see start_text */
  bool from_message;       /* whether the innermost of those texts has any text of a message */
  size_t depth, work, line;
  struct rendering failure;
  jmp_buf exit;
};

/* Ends the rendering with "line N: FEATURE is not supported", for a limit of this interpreter. */
_Noreturn void give_up(struct jinja *jinja, const char *feature);

/* Ends the rendering with an error that Jinja would raise too. */
_Noreturn void raise_error(struct jinja *jinja, const char *message);

/* Counts work, roughly in bytes handled, and ends the rendering if that passes the limit. */
void spend_on_jinja(struct jinja *jinja, size_t work);

/* Enters one level of recursion, or ends the rendering at the limit. The caller decrements
 * `jinja->depth` on its way out. */
void go_deeper(struct jinja *jinja);

struct datum truth(bool holds);
struct datum integer(int64_t number);
struct datum string_datum(const char *text);

/* Returns a new string with a copy of these bytes. It was derived from `whole`, and inherits its
 * variety and `from_message`. */
struct datum part_of(struct jinja *jinja, struct datum whole, const char *text, size_t size);

struct datum new_container(struct jinja *jinja, enum datum_type type);
void add_item(struct jinja *jinja, struct datum list, struct datum value);
void put_member(struct jinja *jinja, struct items *items, struct datum key, struct datum value);

/* Returns the value that has this key, or NULL. */
struct datum *find_member(struct jinja *jinja, const struct items *items, struct datum key);

/* Returns the argument that was passed at this position or by this name, or undefined. */
struct datum argument(const struct items *arguments, size_t position, const char *name);

/* To build a string, call start_text, write to it with write_part or write_text, and get it from
 * end_text. Strings may be built within one another, since each uses the end of `jinja->output`. */
struct text_start {
  size_t size;
  bool from_message;
};
struct text_start start_text(struct jinja *jinja);
void write_part(struct jinja *jinja, const char *bytes, size_t size);
void write_text(struct jinja *jinja, const char *text);
struct datum end_text(struct jinja *jinja, struct text_start start);

/* Returns the value of an integer or a boolean, and gives up on any other type. */
int64_t number_of(struct jinja *jinja, struct datum datum);

/* Returns a string's text and counts its length as work. Gives up on any other type. */
const char *characters_of(struct jinja *jinja, struct datum datum);

/* Called before `within` is searched for `wanted`, or compared with it. Records `wanted` in the
 * program if `within` comes from a message and `wanted` does not. Returns the text of `wanted`. */
const char *note_search(struct jinja *jinja, struct datum within, struct datum wanted);

/* Raises the program's `largest_constant` to this value, if it is a constant. */
void note_number(struct jinja *jinja, struct datum datum);

bool is_true(struct datum datum);
bool same_datum(struct jinja *jinja, struct datum a, struct datum b);

/* Returns what a loop over the value would yield: a list's items, a mapping's keys, or a
 * string's characters. */
struct datum as_list(struct jinja *jinja, struct datum datum);

#endif
