/* A JSON Schema, compiled. A rule is a choice among forms, each of one kind of value, with all that
 * $ref, allOf, anyOf, oneOf, not and if say of it merged in. Whatever a rule allows is valid; it
 * need not allow all that is, such as keys that nothing declares. */
#ifndef NG_GRAMMAR_H
#define NG_GRAMMAR_H

#include "pattern.h"
#include "range.h"

enum { NG_MAX_KEYS = 256, NG_MAX_CHOICES = 16384 };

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
  const struct ng_json *json;  /* lasts while the schema is being compiled */
  const struct ng_rule *value; /* of a key */
};

/* Members that an object does not declare. */
struct ng_extra_members {
  const struct ng_rule *key, *value;
  const struct ng_extra_members *next;
};

/* What `not` takes from a form: one value by its hash, or some multiples. */
struct ng_exception {
  uint64_t hash;
  const struct ng_range *multiples;
  const struct ng_exception *next;
};

struct ng_alternative {
  struct ng_alternative *next;
  enum ng_json_type type;      /* NG_JSON_NULL for a list of literals, whatever their types */
  size_t least, most;          /* characters, items or members */
  struct ng_literal *literals; /* or keys; in the order of their text */
  size_t count;
  const struct ng_range *range;
  const struct ng_dfa *automaton;       /* NULL for any string */
  const struct ng_rule **prefix, *item; /* for an array's first items, and for the rest */
  size_t prefix_count;
  const struct ng_extra_members *others;
  const uint8_t *order; /* the keys in the order that they were declared in */
  struct ng_key_set required, barred;
  const struct ng_rule *names; /* that a declared key must satisfy; NULL for any */
  const struct ng_exception *exceptions;
  const struct ng_branch *branch; /* the innermost oneOf that led here */
  bool ordered;                   /* the required keys must come in that order */
  bool unique;
  bool dated;     /* a date or a time */
  bool closed;    /* a key that it does not declare is invalid */
  bool inferred;  /* the schema names no type, and so would allow others */
  bool loose;     /* the schema allows values of this type that the keywords here would not */
  bool unwritten; /* it stands for valid values that cannot be told from invalid ones */
  bool possible;
};

struct ng_rule {
  struct ng_alternative *first;
  bool possible;
  const char *unenforced; /* a tool's schema as JSON, if its rule allows some invalid values */
};

static inline const struct ng_rule *ng_item_rule(const struct ng_alternative *array, size_t index) {
  return index < array->prefix_count ? array->prefix[index] : array->item;
}

/* Returns NULL after an error, which is in the arena. A tool's `arguments` are an object whose keys
 * come in any order. In other objects the required keys come as they are declared. */
const struct ng_rule *ng_compile_schema(struct ng_arena *arena, const struct ng_json *schema,
                                        bool arguments);

/* validate.c: checks a finished value against what the rule of a tool's arguments could not
 * enforce. For each value within it that is invalid, or that cannot be checked, this appends its
 * `offset` as a size_t. */
void ng_find_invalid(const struct ng_rule *rule, const struct ng_json *value,
                     struct ng_buffer *offsets);

/* Sorts a form's literals; and finds one by its text, or returns NULL. */
void ng_sort_literals(struct ng_alternative *form);
const struct ng_literal *ng_find_literal(const struct ng_alternative *form, const char *text);

/* Whether a form that is no list of literals allows the value, but for its exceptions. Of an array
 * or object, only the type is compared. */
bool ng_alternative_allows(const struct ng_alternative *form, const struct ng_json *value);

/* Whether this JSON text is one of the form's exceptions. */
bool ng_is_excepted(const struct ng_alternative *form, const char *text, size_t size);

#endif
