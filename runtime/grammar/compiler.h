/* What the stages of compiling a schema share. schema.c expands the keywords that combine schemas,
 * with references.c for $ref and derive.c for those that it rewrites; forms.c and containers.c read
 * the others; and overlap.c finds the branches of a oneOf that must exclude each other. */
#ifndef NG_COMPILER_H
#define NG_COMPILER_H

#include "dialect.h"
#include "grammar.h"

enum { NG_BUCKETS = 256 };

/* Keywords that only derived schemas have: 0xFF is in no UTF-8, so no file can spell them. */
#define NG_EXCEPT "\377enum"
#define NG_NOT_MULTIPLE_OF "\377multipleOf"
#define NG_NOT_PATTERN "\377pattern"
#define NG_NOT_FORMAT "\377format"
#define NG_UNWRITTEN "\377unwritten"

struct ng_branch {
  const struct ng_json *list, *taken;
  const struct ng_branch *outer;
};

/* A value of one branch of a oneOf might satisfy another, which it then has to fail. */
struct ng_conflict {
  const struct ng_json *taken, *other;
  const struct ng_conflict *next;
};

/* Schemas that a value must satisfy all of. */
struct ng_parts {
  const struct ng_json *schema;
  const struct ng_parts *next;
  const struct ng_parts *owner; /* whose keyword brought this one in; NULL under `not` */
};

// NOLINTNEXTLINE(bugprone-macro-parentheses): `part` is declared here
#define NG_EACH(part, parts) for (const struct ng_parts *part = parts; part; part = part->next)

struct ng_compiler {
  struct ng_arena *arena;
  bool ordered; /* keys */
  struct ng_job *first, *last, **buckets;
  struct ng_derivation **derivations;
  struct ng_buffer places; /* of each $id, $anchor and $ref */
  const struct ng_conflict *conflicts;
  const char *unwritten; /* a keyword that could not be negated */
  bool tolerant;         /* it leaves out what it cannot enforce, where it would else give up */
  bool relaxed;          /* it has left something out, so the rule allows invalid values */
  bool writes_all;       /* the keywords that cannot be negated are left out too */
};

/* schema.c: the rule for these parts, which may be filled in later. */
const struct ng_rule *ng_rule_for(struct ng_compiler *compiler, const struct ng_parts *parts);

/* schema.c: notes a member of `properties`, which must not be dropped in silence just because its
 * valid values cannot be told from the invalid ones. */
void ng_expect_values(struct ng_compiler *compiler, const struct ng_json *property);

/* schema.c: refuses what is no schema. Returns whether it has a keyword that no rule can enforce,
 * which is an error unless the compiler is tolerant. */
bool ng_check_schema(struct ng_compiler *compiler, const struct ng_json *schema);

/* schema.c: a list in the arena, with `schema` first unless that is NULL. */
const struct ng_parts *ng_with(struct ng_arena *arena, const struct ng_json *schema,
                               const struct ng_parts *rest);

/* schema.c: a keyword's value, or NULL. It is an error for it to have another type. */
const struct ng_json *ng_keyword(struct ng_arena *arena, const struct ng_json *schema,
                                 const char *name, enum ng_json_type type);

/* references.c: the first notes the whole schema's names. The second gives what a schema's $ref
 * points to, or NULL. */
void ng_index_references(struct ng_compiler *compiler, const struct ng_json *root);
const struct ng_json *ng_referred(struct ng_compiler *compiler, const struct ng_json *schema);

/* derive.c: these give a schema in simpler keywords, or NULL if there is nothing to say: what fails
 * `schema`; what its if, then, else and dependencies ask; and one with a single keyword. */
const struct ng_json *ng_negation(struct ng_compiler *compiler, const struct ng_json *schema);
const struct ng_json *ng_conditions(struct ng_compiler *compiler, const struct ng_json *schema);
struct ng_json *ng_derive(struct ng_arena *arena, const char *keyword, const struct ng_json *value);
const struct ng_json *ng_of_type(struct ng_arena *arena, const char *type);
bool ng_is_derived(const struct ng_json *schema);

/* A derived schema holds copies of others, which share their members. */
static inline bool ng_same_schema(const struct ng_json *a, const struct ng_json *b) {
  return a == b || (a->first && a->first == b->first);
}

/* forms.c: the forms of parts that have no more choices in them. */
struct ng_alternative *ng_make_forms(struct ng_compiler *compiler, const struct ng_parts *parts);

/* forms.c: a bit for each ng_json_type that `type` names. A number's brings this one along. */
enum { NG_INTEGER = 64, NG_ALL_TYPES = 127 };
unsigned ng_type_bits(struct ng_arena *arena, const struct ng_json *type);
extern const char *const ng_type_names[7];

/* forms.c: the first of these keywords, which NULL ends, that a part has. */
const struct ng_json *ng_find_any(const struct ng_parts *parts, const char *const *names);

/* forms.c: the pattern of a format, or NULL for one that is only an annotation. */
const char *ng_format_pattern(const struct ng_json *format);

/* forms.c: gives the form its range. */
void ng_read_number(struct ng_arena *arena, const struct ng_parts *parts,
                    struct ng_alternative *form, bool integer);

size_t ng_read_count(struct ng_arena *arena, const struct ng_json *value);
void ng_read_counts(struct ng_arena *arena, const struct ng_parts *parts,
                    struct ng_alternative *form, const char *least, const char *most);
struct ng_literal ng_literal_of(struct ng_arena *arena, const struct ng_json *json);
void ng_keep_literals(struct ng_arena *arena, struct ng_alternative *form, struct ng_buffer *list);

/* containers.c */
void ng_read_array(struct ng_compiler *compiler, const struct ng_parts *parts,
                   struct ng_alternative *form);
void ng_read_object(struct ng_compiler *compiler, const struct ng_parts *parts,
                    struct ng_alternative *form);

/* overlap.c: adds to the compiler's conflicts. */
void ng_find_conflicts(struct ng_compiler *compiler, const struct ng_rule *rule);

#endif
