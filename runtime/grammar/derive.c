/* Rewrites not, if/then/else and the dependency keywords as "derived" schemas, which use only
 * keywords that the rest of the compiler reads.
 *
 * A value fails a schema by failing any one of its keywords, so a negation is an anyOf with a
 * branch for each keyword. For example, not {minimum: 5} becomes {type: number, exclusiveMaximum:
 * 5}. Subschemas are negated lazily, by wrapping them in `not`, and each result is memoised, so a
 * schema that refers to itself gives a finite result. */
#include "../support/hash.h"
#include "compiler.h"

/* A memoised result: the negation of `source`, or else the rewriting of its conditions. */
struct ng_derivation {
  const struct ng_json *source, *result;
  bool negation;
  struct ng_derivation *next;
};

/* Derived containers have this as their `text`, which identifies them. */
static const char derived[] = "derived";
static const struct ng_json nothing = {NG_JSON_BOOLEAN, .text = "false", .size = 5};
static const struct ng_json one = {NG_JSON_NUMBER, .text = "1", .size = 1};

bool ng_is_derived(const struct ng_json *schema) {
  return schema->text == derived;
}

/* Makes a scalar with this text, or if `text` is NULL, an empty container. This and the builders
 * below return NULL once the arena has an error, and accept NULL in turn. */
static struct ng_json *make(struct ng_arena *arena, enum ng_json_type type, const char *text) {
  struct ng_json *json = ng_arena_alloc(arena, 1, sizeof *json);
  if (json)
    *json = (struct ng_json){type, arena->offset, text ? text : derived,
                             .size = text ? strlen(text) : 0};
  return json;
}

static struct ng_json *make_list(struct ng_arena *arena) {
  return make(arena, NG_JSON_ARRAY, NULL);
}

/* Inserts a shallow copy of `value` as the container's first child. Returns the container. */
static struct ng_json *add(struct ng_arena *arena, struct ng_json *container, const char *key,
                           const struct ng_json *value) {
  struct ng_json *member = container && value ? ng_arena_alloc(arena, 1, sizeof *member) : NULL;
  if (!member)
    return container;
  *member = *value;
  member->key = key;
  member->key_size = key ? strlen(key) : 0;
  member->next = container->first;
  container->first = member;
  container->size++;
  return container;
}

struct ng_json *ng_derive(struct ng_arena *arena, const char *key, const struct ng_json *value) {
  return add(arena, make(arena, NG_JSON_OBJECT, NULL), key, value);
}

static struct ng_json *list_of(struct ng_arena *arena, const struct ng_json *a,
                               const struct ng_json *b) {
  return add(arena, add(arena, make_list(arena), NULL, b), NULL, a);
}

/* Returns {"type": type, keyword: value}. */
static struct ng_json *typed(struct ng_arena *arena, const char *type, const char *keyword,
                             const struct ng_json *value) {
  return add(arena, ng_derive(arena, "type", make(arena, NG_JSON_STRING, type)), keyword, value);
}

const struct ng_json *ng_of_type(struct ng_arena *arena, const char *type) {
  return typed(arena, type, NULL, NULL);
}

static struct ng_json *opposite(struct ng_arena *arena, const struct ng_json *schema) {
  return ng_derive(arena, "not", schema);
}

static struct ng_json *both(struct ng_arena *arena, const struct ng_json *a,
                            const struct ng_json *b) {
  return ng_derive(arena, "allOf", list_of(arena, a, b));
}

/* Returns the schema of an object that has this key. */
static struct ng_json *having(struct ng_arena *arena, const char *key) {
  return typed(arena, "object", "required", list_of(arena, make(arena, NG_JSON_STRING, key), NULL));
}

static struct ng_json *make_count(struct ng_arena *arena, size_t count) {
  enum { DIGITS = 24 };
  char *text = ng_arena_alloc(arena, DIGITS, 1);
  if (text)
    snprintf(text, DIGITS, "%lu", (unsigned long)count);
  return make(arena, NG_JSON_NUMBER, text);
}

/* The state of negating one schema. Each `fail_` function below adds to `failures` a schema for
 * each way in which a value can fail a group of keywords. */
struct failing {
  struct ng_compiler *compiler;
  struct ng_arena *arena;
  const struct ng_json *schema;
  struct ng_json *failures;
};

static void add_failure(const struct failing *failing, const struct ng_json *failure) {
  add(failing->arena, failing->failures, NULL, failure);
}

static const struct ng_json *keyword(const struct failing *failing, const char *name,
                                     enum ng_json_type type) {
  return ng_keyword(failing->arena, failing->schema, name, type);
}

static void fail_type(const struct failing *failing) {
  struct ng_arena *arena = failing->arena;
  const struct ng_json *type = ng_json_get(failing->schema, "type");
  if (!type)
    return;
  unsigned bits = ng_type_bits(arena, type);
  struct ng_json *others = make_list(arena);
  if (bits & NG_INTEGER && !(bits >> NG_JSON_NUMBER & 1))
    add_failure(failing, typed(arena, "number", NG_NOT_MULTIPLE_OF, &one));
  if (bits & NG_INTEGER)
    bits |= 1U << NG_JSON_NUMBER;
  for (enum ng_json_type other = NG_JSON_NULL; other <= NG_JSON_OBJECT; other++)
    if (!(bits >> other & 1))
      add(arena, others, NULL, make(arena, NG_JSON_STRING, ng_type_names[other]));
  if (others && others->size)
    add_failure(failing, ng_derive(arena, "type", others));
}

static void fail_scalars(const struct failing *failing) {
  static const struct {
    const char *keyword, *type, *opposite;
    enum ng_json_type holds;
  } pairs[] = {{"minimum", "number", "exclusiveMaximum", NG_JSON_NUMBER},
               {"maximum", "number", "exclusiveMinimum", NG_JSON_NUMBER},
               {"exclusiveMinimum", "number", "maximum", NG_JSON_NUMBER},
               {"exclusiveMaximum", "number", "minimum", NG_JSON_NUMBER},
               {"multipleOf", "number", NG_NOT_MULTIPLE_OF, NG_JSON_NUMBER},
               {"pattern", "string", NG_NOT_PATTERN, NG_JSON_STRING},
               {"format", "string", NG_NOT_FORMAT, NG_JSON_STRING}};
  struct ng_arena *arena = failing->arena;
  for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++) {
    const struct ng_json *value = keyword(failing, pairs[i].keyword, pairs[i].holds);
    if (value)
      add_failure(failing, typed(arena, pairs[i].type, pairs[i].opposite, value));
  }
  const struct ng_json *listed = keyword(failing, "enum", NG_JSON_ARRAY);
  const struct ng_json *only = ng_json_get(failing->schema, "const");
  if (listed)
    add_failure(failing, ng_derive(arena, NG_EXCEPT, listed));
  if (only)
    add_failure(failing, ng_derive(arena, NG_EXCEPT, list_of(arena, only, NULL)));
}

static void fail_counts(const struct failing *failing, const char *type, const char *least,
                        const char *most) {
  struct ng_arena *arena = failing->arena;
  const struct ng_json *low = keyword(failing, least, NG_JSON_NUMBER);
  const struct ng_json *high = keyword(failing, most, NG_JSON_NUMBER);
  if (low && ng_read_count(arena, low))
    add_failure(failing,
                typed(arena, type, most, make_count(arena, ng_read_count(arena, low) - 1)));
  if (high && ng_read_count(arena, high) < UINT32_MAX)
    add_failure(failing,
                typed(arena, type, least, make_count(arena, ng_read_count(arena, high) + 1)));
}

static void fail_members(const struct failing *failing) {
  struct ng_arena *arena = failing->arena;
  NG_EACH_JSON(key, keyword(failing, "required", NG_JSON_ARRAY))
    if (key->type == NG_JSON_STRING)
      add_failure(failing,
                  typed(arena, "object", "properties", ng_derive(arena, key->text, &nothing)));
  NG_EACH_JSON(property, keyword(failing, "properties", NG_JSON_OBJECT))
    add_failure(failing, add(arena, having(arena, property->key), "properties",
                             ng_derive(arena, property->key, opposite(arena, property))));
}

static void fail_prefix(const struct failing *failing) {
  struct ng_arena *arena = failing->arena;
  struct ng_json *anything = make(arena, NG_JSON_OBJECT, NULL);
  size_t count = 0;
  NG_EACH_JSON(item, keyword(failing, "prefixItems", NG_JSON_ARRAY)) {
    struct ng_json *prefix = list_of(arena, opposite(arena, item), NULL);
    for (size_t i = 0; i < count && !*arena->error; i++)
      add(arena, prefix, NULL, anything);
    add_failure(failing, add(arena, typed(arena, "array", "prefixItems", prefix), "minItems",
                             make_count(arena, ++count)));
  }
}

/* A value fails these keywords when any one of its children is wrong, which an alternative cannot
 * express. Such a failure is added with the marker NG_INEXPRESSIBLE. */
static void fail_inexpressible(const struct failing *failing) {
  static const char *const keywords[][2] = {{"items", "array"},
                                            {"uniqueItems", "array"},
                                            {"unevaluatedItems", "array"},
                                            {"additionalProperties", "object"},
                                            {"patternProperties", "object"},
                                            {"propertyNames", "object"},
                                            {"unevaluatedProperties", "object"}};
  for (size_t i = 0; i < sizeof keywords / sizeof *keywords; i++) {
    const struct ng_json *name = make(failing->arena, NG_JSON_STRING, keywords[i][0]);
    if (!ng_json_get(failing->schema, keywords[i][0]))
      continue;
    failing->compiler->inexpressible = keywords[i][0];
    add_failure(failing, typed(failing->arena, keywords[i][1], NG_INEXPRESSIBLE, name));
  }
}

static struct ng_json *none_of(struct ng_arena *arena, const struct ng_json *list) {
  struct ng_json *all = make_list(arena);
  NG_EACH_JSON(schema, list)
    add(arena, all, NULL, opposite(arena, schema));
  return ng_derive(arena, "allOf", all);
}

/* Negates the keywords that combine schemas. A value fails a oneOf by satisfying none of its
 * branches, or by satisfying two. */
static void fail_combinations(const struct failing *failing) {
  struct ng_arena *arena = failing->arena;
  const struct ng_json *any = keyword(failing, "anyOf", NG_JSON_ARRAY);
  const struct ng_json *single = keyword(failing, "oneOf", NG_JSON_ARRAY);
  const struct ng_json *referred = ng_referred(failing->compiler, failing->schema);
  const struct ng_json *conditions = ng_conditions(failing->compiler, failing->schema);
  NG_EACH_JSON(part, keyword(failing, "allOf", NG_JSON_ARRAY))
    add_failure(failing, opposite(arena, part));
  if (any)
    add_failure(failing, none_of(arena, any));
  if (single)
    add_failure(failing, none_of(arena, single));
  for (const struct ng_json *a = ng_first(single); a && !*arena->error; a = a->next)
    for (const struct ng_json *b = a->next; b; b = b->next)
      add_failure(failing, both(arena, a, b));
  if (referred)
    add_failure(failing, opposite(arena, referred));
  if (conditions)
    add_failure(failing, opposite(arena, conditions));
  add_failure(failing, ng_json_get(failing->schema, "not"));
}

static const struct ng_json *negate(struct ng_compiler *compiler, const struct ng_json *schema) {
  struct ng_arena *arena = compiler->arena;
  struct failing failing = {compiler, arena, schema, make_list(arena)};
  if (ng_json_is_false(schema))
    return NULL;
  if (ng_check_schema(compiler, schema))
    return NULL; /* any value might fail the keyword that cannot be enforced */
  fail_type(&failing);
  fail_scalars(&failing);
  fail_counts(&failing, "string", "minLength", "maxLength");
  fail_counts(&failing, "array", "minItems", "maxItems");
  fail_counts(&failing, "object", "minProperties", "maxProperties");
  fail_members(&failing);
  fail_prefix(&failing);
  fail_inexpressible(&failing);
  fail_combinations(&failing);
  struct ng_json *negation = ng_derive(arena, "anyOf", failing.failures);
  if (ng_json_is_true(ng_json_get(schema, "nullable")))
    add(arena, negation, "not", ng_of_type(arena, "null"));
  return negation;
}

/* Returns (condition and then) or (not condition and otherwise). `then` and `otherwise` may be
 * NULL, which allows every value. */
static struct ng_json *either(struct ng_arena *arena, const struct ng_json *condition,
                              const struct ng_json *then, const struct ng_json *otherwise) {
  return ng_derive(arena, "anyOf",
                   list_of(arena, both(arena, condition, then),
                           both(arena, opposite(arena, condition), otherwise)));
}

static const struct ng_json *gather_conditions(struct ng_compiler *compiler,
                                               const struct ng_json *schema) {
  static const char *const maps[] = {"dependentRequired", "dependentSchemas", "dependencies"};
  struct ng_arena *arena = compiler->arena;
  struct ng_json *all = make_list(arena);
  const struct ng_json *condition = ng_json_get(schema, "if"), *then = ng_json_get(schema, "then"),
                       *otherwise = ng_json_get(schema, "else");
  if (condition && (then || otherwise))
    add(arena, all, NULL, either(arena, condition, then, otherwise));
  for (size_t i = 0; i < sizeof maps / sizeof *maps; i++) {
    NG_EACH_JSON(entry, ng_keyword(arena, schema, maps[i], NG_JSON_OBJECT)) {
      then = entry->type == NG_JSON_ARRAY ? ng_derive(arena, "required", entry) : entry;
      add(arena, all, NULL, either(arena, having(arena, entry->key), then, NULL));
    }
  }
  return ng_derive(arena, "allOf", all);
}

static const struct ng_json *derive_once(struct ng_compiler *compiler, const struct ng_json *source,
                                         bool negation) {
  struct ng_derivation **bucket = &compiler->derivations[ng_mix(0, source->offset) % NG_BUCKETS];
  for (const struct ng_derivation *known = *bucket; known && ng_arena_spend(compiler->arena, 4);
       known = known->next)
    if (known->negation == negation && ng_same_schema(known->source, source))
      return known->result;
  const struct ng_json *result = (negation ? negate : gather_conditions)(compiler, source);
  struct ng_derivation *entry = ng_arena_alloc(compiler->arena, 1, sizeof *entry);
  if (!entry)
    return NULL;
  *entry = (struct ng_derivation){source, result, negation, *bucket};
  *bucket = entry;
  return result;
}

const struct ng_json *ng_negation(struct ng_compiler *compiler, const struct ng_json *schema) {
  return schema ? derive_once(compiler, schema, true) : NULL;
}

const struct ng_json *ng_conditions(struct ng_compiler *compiler, const struct ng_json *schema) {
  static const char *const keywords[] = {"if", "dependentRequired", "dependentSchemas",
                                         "dependencies", NULL};
  if (!ng_find_any(&(struct ng_parts){.schema = schema}, keywords))
    return NULL;
  return derive_once(compiler, schema, false);
}
