/* A JSON Schema, compiled. A rule is a choice among forms, each of one kind of value, with all that
 * $ref, allOf, anyOf and oneOf say of it merged in. schema.c expands those four, forms.c reads the
 * other keywords, and overlap.c checks oneOf. */
#ifndef NG_GRAMMAR_H
#define NG_GRAMMAR_H

#include "pattern.h"
#include "range.h"

enum { NG_MAX_KEYS = 256 };

struct ng_key_set {
  uint32_t words[NG_MAX_KEYS / 32];
};

static inline bool ng_has_key(const struct ng_key_set *set, size_t key) {
  return set->words[key / 32] >> key % 32 & 1;
}

static inline void ng_add_key(struct ng_key_set *set, size_t key) {
  set->words[key / 32] |= 1U << key % 32;
}

/* A value of an enum, or an object's key. */
struct ng_literal {
  const char *text; /* as compact JSON */
  uint64_t hash;
  const struct ng_json *json;  /* of a value; lasts while the schema is being compiled */
  const struct ng_rule *value; /* of a key */
};

struct ng_form {
  struct ng_form *next;
  enum ng_json_type type;      /* NG_JSON_NULL for a list of literals, whatever their types */
  size_t least, most;          /* characters, items or members */
  struct ng_literal *literals; /* or keys; in the order of their text */
  size_t count;
  const struct ng_range *range;
  const struct ng_automaton *automaton; /* NULL for any string */
  const struct ng_rule *item;           /* of an array, or of an object that takes any key */
  struct ng_key_set required, barred;
  const struct ng_branch *branch; /* the innermost oneOf that led here */
  bool unique;
  bool dated;    /* a date or a time */
  bool closed;   /* additionalProperties is false */
  bool inferred; /* the schema names no type, and so would allow others */
  bool possible;
};

struct ng_rule {
  struct ng_form *first;
  bool possible;
};

/* Returns NULL after an error, which is in the arena. With `object`, no other type is allowed. */
const struct ng_rule *ng_compile_schema(struct ng_arena *arena, const struct ng_json *schema,
                                        bool object);

/* forms.c: sorts a form's literals; and finds one by its text, or returns NULL. */
void ng_sort_literals(struct ng_form *form);
const struct ng_literal *ng_find_literal(const struct ng_form *form, const char *text);

/* The rest is for those three files. */

struct ng_branch {
  const struct ng_json *list, *taken;
  const struct ng_branch *outer;
};

/* Schemas that a value must satisfy all of. */
struct ng_parts {
  const struct ng_json *schema;
  const struct ng_parts *next;
};

struct ng_compiler {
  struct ng_arena *arena;
  const struct ng_json *root;
  struct ng_job *first, *last, **buckets;
};

/* The rule for these parts, which may be filled in later. The list must be in the arena. */
const struct ng_rule *ng_rule_for(struct ng_compiler *compiler, const struct ng_parts *parts);

/* A keyword's value, or NULL. It is an error for it to have another type. */
const struct ng_json *ng_keyword(struct ng_arena *arena, const struct ng_json *schema,
                                 const char *name, enum ng_json_type type);

/* The forms of parts that have no more choices in them. */
struct ng_form *ng_make_forms(struct ng_compiler *compiler, const struct ng_parts *parts);

/* Whether a form that is no list of literals allows the value; of an array or object, only the type
 * is compared. */
bool ng_admits(const struct ng_form *form, const struct ng_json *value);

/* Refuses a oneOf unless it is plain that no value of one branch satisfies another. */
void ng_check_overlap(struct ng_arena *arena, const struct ng_rule *rule);

#endif
