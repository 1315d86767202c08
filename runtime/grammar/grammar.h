/* A JSON Schema, compiled to a grammar for constrained decoding. schema.c compiles it, and
 * matcher.h checks text against it.
 *
 * The grammar is in disjunctive normal form. A "rule" describes one JSON value as a list of
 * "alternatives", and the value must match at least one of them. Each alternative is for a single
 * JSON type, or is a list of literals, and has all of $ref, allOf, anyOf, oneOf, not and if already
 * merged into it. The alternatives for arrays and objects point to the rules of their children, and
 * those pointers may form cycles.
 *
 * Every value that a rule allows is valid under the schema, unless the rule has `unenforced` set.
 * The converse does not hold: for example, a rule usually rejects keys that the schema does not
 * declare. All of a grammar lives in the arena that it was compiled in. */
#ifndef NG_GRAMMAR_H
#define NG_GRAMMAR_H

#include "pattern.h"
#include "range.h"

enum { NG_MAX_KEYS = 256, NG_MAX_ALTERNATIVES = 16384 };

/* A bit set of an object's declared keys, indexed like the `literals` of its alternative. */
struct ng_key_set {
  uint32_t words[NG_MAX_KEYS / 32];
};

static inline bool ng_has_key(const struct ng_key_set *set, size_t key) {
  return set->words[key / 32] >> key % 32 & 1;
}

static inline void ng_add_key(struct ng_key_set *set, size_t key) {
  set->words[key / 32] |= 1U << key % 32;
}

/* A value of an enum or const, or a declared key of an object. */
struct ng_literal {
  const char *text; /* as compact JSON */
  uint64_t hash;
  const struct ng_json *json;  /* valid only while the schema is being compiled */
  const struct ng_rule *value; /* for a key, the rule of its value */
};

/* A kind of member that an object accepts without declaring its key, as additionalProperties and
 * patternProperties allow. Such a member's key must match the rule `key`. */
struct ng_extra_members {
  const struct ng_rule *key, *value;
  const struct ng_extra_members *next;
};

/* Values that `not` removes from an alternative: all numbers in `multiples`, or if that is NULL,
 * the one value whose ng_json_hash is `hash`. */
struct ng_exception {
  uint64_t hash;
  const struct ng_range *multiples;
  const struct ng_exception *next;
};

struct ng_alternative {
  struct ng_alternative *next;
  enum ng_json_type type; /* NG_JSON_NULL means a list of literals, which may be of any types */
  size_t least, most;     /* bounds on the number of characters, items or members */
  /* The literals, or an object's declared keys; sorted by their text. */
  struct ng_literal *literals;
  size_t count;                 /* the number of `literals` */
  const struct ng_range *range; /* for a number */
  const struct ng_dfa *dfa;     /* for a string's patterns and format; NULL if it has none */
  const struct ng_rule **prefix, *item; /* the rules of an array's first items, and of the rest */
  size_t prefix_count;
  const struct ng_extra_members *others;
  const uint8_t *order; /* the indices of the keys, in the order of their declaration */
  struct ng_key_set required, barred; /* a barred key is declared, but cannot have a valid value */
  const struct ng_rule *names;        /* the rule of propertyNames, or NULL */
  const struct ng_exception *exceptions;
  const struct ng_branch *branch; /* the innermost oneOf branch that this comes from */
  bool ordered;  /* the required keys must come in the order of their declaration */
  bool unique;   /* an array's items, or an object's undeclared keys, must be checked for repeats */
  bool dated;    /* the string has the format date, time or date-time */
  bool closed;   /* the schema forbids undeclared keys, as opposed to not asking for them */
  bool inferred; /* the type was inferred from other keywords, so the schema allows others too */
  /* Because of an unevaluatedItems or unevaluatedProperties keyword, the schema allows some values
   * of this type that this alternative does not describe. */
  bool loose;
  /* This alternative stands for values that are valid because some child fails a negated keyword. A
   * grammar cannot express that, so the alternative is never possible. */
  bool inexpressible;
  bool possible;
};

/* The grammar of one value. `possible`, here and in an alternative, means that some finite value
 * matches; the matcher never starts an alternative that is not possible. */
struct ng_rule {
  struct ng_alternative *first;
  bool possible;
  /* If the rule allows some invalid values, which only that of a tool's arguments may, this is the
   * schema as JSON text, for ng_find_invalid. Otherwise it is NULL. */
  const char *unenforced;
};

/* Returns the rule for the item of an array at this index. */
static inline const struct ng_rule *ng_item_rule(const struct ng_alternative *array, size_t index) {
  return index < array->prefix_count ? array->prefix[index] : array->item;
}

/* Compiles a schema, or returns NULL and leaves an error in the arena.
 *
 * `arguments` means that the schema describes a tool's arguments. The value must then be an object,
 * the keys of its objects may come in any order, and keywords that a grammar cannot enforce are
 * left to ng_find_invalid. Without `arguments`, required keys must come in the order of their
 * declaration, and such keywords are errors. */
const struct ng_rule *ng_compile_schema(struct ng_arena *arena, const struct ng_json *schema,
                                        bool arguments);

/* validate.c: validates a tool's finished arguments against the keywords that their rule could not
 * enforce. For each value that is invalid or cannot be checked, appends the value's `offset` to
 * `offsets` as a size_t. Does nothing if the rule enforces its whole schema. */
void ng_find_invalid(const struct ng_rule *rule, const struct ng_json *value,
                     struct ng_buffer *offsets);

/* Sorts an alternative's literals by their text, as the matcher requires, and removes
 * duplicates. */
void ng_sort_literals(struct ng_alternative *alternative);

/* Returns the alternative's literal that has this compact JSON text, or NULL. */
const struct ng_literal *ng_find_literal(const struct ng_alternative *alternative,
                                         const char *text);

/* Returns whether an alternative allows a parsed value, ignoring its exceptions. The alternative
 * must not be a list of literals. For an array or an object, only the type is compared. */
bool ng_alternative_allows(const struct ng_alternative *alternative, const struct ng_json *value);

/* Returns whether the value with this JSON text is among the alternative's exceptions. */
bool ng_is_excepted(const struct ng_alternative *alternative, const char *text, size_t size);

#endif
