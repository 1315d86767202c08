/* Jinja's values, and the state of one rendering, whose work and memory are bounded. */
#ifndef JINJA_VALUES_H
#define JINJA_VALUES_H

#include "../../../runtime/grammar/arena.h"
#include "jinja_program.h"

#include <setjmp.h>

enum datum_type { UNDEFINED, NONE, BOOLEAN, INTEGER, STRING, LIST, MAPPING, NAMESPACE, FUNCTION };

/* Python's types that differ little from a string or a list. */
enum datum_variety { USUAL, MARKUP, TUPLE, GENERATOR };

struct datum {
  enum datum_type type;
  enum datum_variety variety;
  bool from_message; /* it depends on the text of a message */
  bool constant;     /* a number that depends on no length or index */
  int64_t number;
  const char *text;           /* also the name of a function */
  struct items *items;        /* shared by copies; a macro's are the scope that it was made in */
  const struct syntax *macro; /* NULL for a function that is built in */
};

/* Of a list, a mapping, a scope or a call, in which an item has a key if it is given by name. */
struct items {
  struct item {
    struct datum key, value;
  } * at;
  size_t count;
  struct items *outer; /* of a scope */
};

struct jinja {
  struct program *program;
  struct ng_arena arena;
  struct ng_buffer output; /* and after it, each text that is being built */
  bool from_message;       /* of the last of those */
  size_t depth, work, line;
  struct rendering failure;
  jmp_buf exit;
};

/* These end the rendering: for what is not supported, and for what fails in Jinja too. */
_Noreturn void give_up(struct jinja *jinja, const char *feature);
_Noreturn void raise_error(struct jinja *jinja, const char *message);

/* Work is counted in bytes. Going deeper costs some too; the caller then lowers `depth`. */
void spend_on_jinja(struct jinja *jinja, size_t work);
void go_deeper(struct jinja *jinja);

struct datum truth(bool holds);
struct datum integer(int64_t number);
struct datum string_datum(const char *text);

/* Some bytes of `whole`, or made from it. */
struct datum part_of(struct jinja *jinja, struct datum whole, const char *text, size_t size);

struct datum new_container(struct jinja *jinja, enum datum_type type);
void add_item(struct jinja *jinja, struct datum list, struct datum value);
void put_member(struct jinja *jinja, struct items *items, struct datum key, struct datum value);

/* NULL if there is no such key. */
struct datum *find_member(struct jinja *jinja, const struct items *items, struct datum key);

/* The argument at this place or of this name; undefined if there is neither. */
struct datum argument(const struct items *arguments, size_t position, const char *name);

/* A text is built after the output: start it, write to it, and end it. */
struct text_start {
  size_t size;
  bool from_message;
};
struct text_start start_text(struct jinja *jinja);
void write_part(struct jinja *jinja, const char *bytes, size_t size);
void write_text(struct jinja *jinja, const char *text);
struct datum end_text(struct jinja *jinja, struct text_start start);

/* These check the type. The second is for a string whose characters matter. */
int64_t number_of(struct jinja *jinja, struct datum datum);
const char *characters_of(struct jinja *jinja, struct datum datum);

/* Gives the characters of `wanted`, and notes them if they are looked for in a message. */
const char *note_search(struct jinja *jinja, struct datum within, struct datum wanted);

/* Notes a constant that may be the threshold of some behaviour. */
void note_number(struct jinja *jinja, struct datum datum);

bool is_true(struct datum datum);
bool same_datum(struct jinja *jinja, struct datum a, struct datum b);

/* What a loop over it would give, as a list. */
struct datum as_list(struct jinja *jinja, struct datum datum);

#endif
