/* The internals of the schema compiler, which turns a JSON Schema into the grammar of grammar.h.
 *
 *  - schema.c drives the compilation, and expands the keywords that combine schemas.
 *  - references.c resolves $ref.
 *  - derive.c rewrites not, if and the dependency keywords as "derived" schemas, which use only
 *    simpler keywords.
 *  - alternatives.c reads the keywords of scalars, and containers.c those of arrays and objects.
 *  - overlap.c finds the branches of a oneOf that one value could satisfy together.
 *
 * validate.c shares some of these functions, to check finished values. */
#ifndef NG_COMPILER_H
#define NG_COMPILER_H

#include "dialect.h"
#include "grammar.h"

enum { NG_BUCKETS = 256 };

/* Internal keywords, which only derived schemas have. Each means the negation of the keyword in its
 * text, except that NG_INEXPRESSIBLE marks a negation which a grammar cannot express. The byte 0xFF
 * never occurs in UTF-8, so no user's schema can contain these names. */
#define NG_EXCEPT "\377enum"
#define NG_NOT_MULTIPLE_OF "\377multipleOf"
#define NG_NOT_PATTERN "\377pattern"
#define NG_NOT_FORMAT "\377format"
#define NG_INEXPRESSIBLE "\377inexpressible"

/* Records that an alternative comes from the branch `taken` of the oneOf whose array is `list`.
 * `outer` is the oneOf branch that was taken before this one, or NULL. */
struct ng_branch {
  const struct ng_json *list, *taken;
  const struct ng_branch *outer;
};

/* Records that a value which matches the oneOf branch `taken` might satisfy the branch `other` as
 * well. `taken` must then be compiled together with the negation of `other`. */
struct ng_conflict {
  const struct ng_json *taken, *other;
  const struct ng_conflict *next;
};

/* A conjunction: a linked list of schemas, or "parts", which all apply to one value. NULL is the
 * empty list, which allows every value. */
struct ng_parts {
  const struct ng_json *schema;
  const struct ng_parts *next;
  /* The part whose keyword (such as allOf or $ref) brought this part in, or NULL under `not`.
   * unevaluatedProperties and unevaluatedItems need this to know which parts they can see. */
  const struct ng_parts *owner;
};

// NOLINTNEXTLINE(bugprone-macro-parentheses): `part` is declared here
#define NG_EACH(part, parts) for (const struct ng_parts *part = parts; part; part = part->next)

struct ng_compiler {
  struct ng_arena *arena;
  bool ordered; /* required keys must come in the order of their declaration */
  /* The queue of rules to compile, and a hash table of them. */
  struct ng_job *first, *last, **buckets;
  struct ng_derivation **derivations; /* a hash table of the derived schemas made so far */
  struct ng_buffer symbols; /* the index of each $id, $anchor and $ref; see references.c */
  const struct ng_conflict *conflicts;
  const char *inexpressible; /* the latest keyword whose negation was inexpressible, or NULL */
  bool tolerant;             /* what cannot be enforced is left out, and is not an error */
  bool relaxed;              /* something was left out, so the grammar allows some invalid values */
  bool ignores_inexpressible; /* inexpressible negations are left out too, and so allow any value */
};

/* schema.c: returns the rule for a conjunction of schemas, or NULL on an error. A new rule is only
 * queued, so the caller may store the pointer but must not read the rule yet. */
const struct ng_rule *ng_rule_for(struct ng_compiler *compiler, const struct ng_parts *parts);

/* schema.c: registers a member of `properties`. If that property turns out to have no possible
 * value only because a negation is inexpressible, compilation fails, so that the property is not
 * dropped in silence. */
void ng_expect_values(struct ng_compiler *compiler, const struct ng_json *property);

/* schema.c: records an error if the JSON value is not a schema. Returns whether the schema has a
 * keyword that no grammar can enforce, which is an error too unless the compiler is tolerant. */
bool ng_check_schema(struct ng_compiler *compiler, const struct ng_json *schema);

/* schema.c: returns a list of `schema` followed by `rest`, or just `rest` if `schema` is NULL. */
const struct ng_parts *ng_prepend_part(struct ng_arena *arena, const struct ng_json *schema,
                                       const struct ng_parts *rest);

/* schema.c: returns the value of a keyword, or NULL if it is absent. If the value is not of the
 * given type, records an error and returns NULL. */
const struct ng_json *ng_keyword(struct ng_arena *arena, const struct ng_json *schema,
                                 const char *name, enum ng_json_type type);

/* references.c: indexes every $id, $anchor and $ref of a document. Call it before ng_referred. The
 * caller frees the compiler's `symbols`. */
void ng_index_references(struct ng_compiler *compiler, const struct ng_json *root);

/* references.c: returns the schema that this schema's $ref points to, or NULL if it has no $ref. A
 * $ref that leads out of the document is an unsupported feature. */
const struct ng_json *ng_referred(struct ng_compiler *compiler, const struct ng_json *schema);

/* derive.c: returns a derived schema that a value satisfies exactly if it fails `schema`. Returns
 * NULL, which allows every value, if `schema` is NULL or false or cannot be enforced. */
const struct ng_json *ng_negation(struct ng_compiler *compiler, const struct ng_json *schema);

/* derive.c: returns a derived schema that is equivalent to the if, then, else and dependency
 * keywords of `schema`, or NULL if it has none of them. */
const struct ng_json *ng_conditions(struct ng_compiler *compiler, const struct ng_json *schema);

/* derive.c: returns the derived schema {keyword: value}, or {} if `value` is NULL. */
struct ng_json *ng_derive(struct ng_arena *arena, const char *keyword, const struct ng_json *value);

/* derive.c: returns the derived schema {"type": type}. */
const struct ng_json *ng_of_type(struct ng_arena *arena, const char *type);

/* derive.c: returns whether derive.c made this schema, so that the user did not write it. */
bool ng_is_derived(const struct ng_json *schema);

/* Returns whether two JSON values are the same schema. Pointers alone cannot tell, because a
 * derived schema holds shallow copies of other schemas. */
static inline bool ng_same_schema(const struct ng_json *a, const struct ng_json *b) {
  return a == b || (a->first && a->first == b->first);
}

/* alternatives.c: returns a list with an alternative for each type that a conjunction allows.
 * Keywords that combine schemas are ignored, since schema.c has expanded them. Returns NULL if no
 * type is left, or on an error. */
struct ng_alternative *ng_make_alternatives(struct ng_compiler *compiler,
                                            const struct ng_parts *parts);

/* A set of types has the bit 1 << t for each enum ng_json_type t, and this bit for integers. */
enum { NG_INTEGER = 64, NG_ALL_TYPES = 127 };

/* alternatives.c: returns the set of types that the value of a `type` keyword names. "number"
 * includes NG_INTEGER. */
unsigned ng_type_bits(struct ng_arena *arena, const struct ng_json *type);

/* The names of the types, indexed by the position of their bit in a set of types. */
extern const char *const ng_type_names[7];

/* alternatives.c: returns the value of the first keyword in `names` that some part has, or NULL.
 * `names` ends with NULL. */
const struct ng_json *ng_find_any(const struct ng_parts *parts, const char *const *names);

/* alternatives.c: returns the regular expression that enforces a `format`, or NULL if that format
 * is only an annotation. */
const char *ng_format_pattern(const struct ng_json *format);

/* alternatives.c: sets the alternative's range from the bounds and multipleOf of all parts. */
void ng_read_number(struct ng_arena *arena, const struct ng_parts *parts,
                    struct ng_alternative *alternative, bool integer);

/* alternatives.c: returns the value of a keyword such as minItems. It is an error for that not to
 * be a whole number, 0 or more. */
size_t ng_read_count(struct ng_arena *arena, const struct ng_json *value);

/* alternatives.c: sets the alternative's `least` and `most` to the tightest bounds that the parts
 * give under these two keywords, such as "minItems" and "maxItems". */
void ng_read_counts(struct ng_arena *arena, const struct ng_parts *parts,
                    struct ng_alternative *alternative, const char *least, const char *most);

/* alternatives.c: returns a JSON value as a literal, whose text is in the arena. */
struct ng_literal ng_literal_of(struct ng_arena *arena, const struct ng_json *json);

/* alternatives.c: makes a buffer of struct ng_literal the alternative's sorted literals, and frees
 * the buffer. */
void ng_keep_literals(struct ng_arena *arena, struct ng_alternative *alternative,
                      struct ng_buffer *list);

/* containers.c: fills in an array's alternative from the keywords of the parts. */
void ng_read_array(struct ng_compiler *compiler, const struct ng_parts *parts,
                   struct ng_alternative *alternative);

/* containers.c: fills in an object's alternative from the keywords of the parts. */
void ng_read_object(struct ng_compiler *compiler, const struct ng_parts *parts,
                    struct ng_alternative *alternative);

/* overlap.c: adds to the compiler's `conflicts` each new pair of oneOf branches that one value of
 * this rule might satisfy together. */
void ng_find_conflicts(struct ng_compiler *compiler, const struct ng_rule *rule);

#endif
