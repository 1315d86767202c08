/* Rewrites not, if and the dependencies as schemas of the keywords that the other stages read.
 *
 * A value fails a schema by failing one of its keywords, so a negation is an anyOf with a choice
 * for each: not {minimum: 5} is {type: number, exclusiveMaximum: 5}. Each schema is rewritten once,
 * so that one which refers to itself comes to an end. */
#include "../support/hash.h"
#include "compiler.h"

struct ng_derivation {
  const struct ng_json *source, *result;
  bool negation;
  struct ng_derivation *next;
};

static const char derived[] = "derived"; /* as the text of an object, which others lack */
static const struct ng_json nothing = {NG_JSON_BOOLEAN, .text = "false", .size = 5};
static const struct ng_json one = {NG_JSON_NUMBER, .text = "1", .size = 1};

bool ng_is_derived(const struct ng_json *schema) {
  return schema->text == derived;
}

/* These builders take and give NULL once the arena has an error. */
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

/* Adds a copy of `value`, first. Returns the container. */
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

/* Each `fail_` function adds the ways in which a value fails some keywords. */
struct failing {
  struct ng_compiler *compiler;
  struct ng_arena *arena;
  const struct ng_json *schema;
  struct ng_json *ways;
};

static void add_way(const struct failing *failing, const struct ng_json *way) {
  add(failing->arena, failing->ways, NULL, way);
}

static const struct ng_json *keyword(const struct failing *failing, const char *name,
                                     enum ng_json_type type) {
  return ng_keyword(failing->arena, failing->schema, name, type);
}

static const struct ng_json *first_of(const struct failing *failing, const char *name,
                                      enum ng_json_type type) {
  const struct ng_json *container = keyword(failing, name, type);
  return container ? container->first : NULL;
}

static void fail_type(const struct failing *failing) {
  struct ng_arena *arena = failing->arena;
  const struct ng_json *type = ng_json_get(failing->schema, "type");
  if (!type)
    return;
  unsigned bits = ng_type_bits(arena, type);
  struct ng_json *others = make_list(arena);
  if (bits & NG_INTEGER && !(bits >> NG_JSON_NUMBER & 1))
    add_way(failing, typed(arena, "number", NG_NOT_MULTIPLE_OF, &one));
  if (bits & NG_INTEGER)
    bits |= 1U << NG_JSON_NUMBER;
  for (enum ng_json_type other = NG_JSON_NULL; other <= NG_JSON_OBJECT; other++)
    if (!(bits >> other & 1))
      add(arena, others, NULL, make(arena, NG_JSON_STRING, ng_type_names[other]));
  if (others && others->size)
    add_way(failing, ng_derive(arena, "type", others));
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
      add_way(failing, typed(arena, pairs[i].type, pairs[i].opposite, value));
  }
  const struct ng_json *listed = keyword(failing, "enum", NG_JSON_ARRAY);
  const struct ng_json *only = ng_json_get(failing->schema, "const");
  if (listed)
    add_way(failing, ng_derive(arena, NG_EXCEPT, listed));
  if (only)
    add_way(failing, ng_derive(arena, NG_EXCEPT, list_of(arena, only, NULL)));
}

static void fail_counts(const struct failing *failing, const char *type, const char *least,
                        const char *most) {
  struct ng_arena *arena = failing->arena;
  const struct ng_json *low = keyword(failing, least, NG_JSON_NUMBER);
  const struct ng_json *high = keyword(failing, most, NG_JSON_NUMBER);
  if (low && ng_read_count(arena, low))
    add_way(failing, typed(arena, type, most, make_count(arena, ng_read_count(arena, low) - 1)));
  if (high && ng_read_count(arena, high) < UINT32_MAX)
    add_way(failing, typed(arena, type, least, make_count(arena, ng_read_count(arena, high) + 1)));
}

static void fail_members(const struct failing *failing) {
  struct ng_arena *arena = failing->arena;
  for (const struct ng_json *key = first_of(failing, "required", NG_JSON_ARRAY); key;
       key = key->next)
    if (key->type == NG_JSON_STRING)
      add_way(failing, typed(arena, "object", "properties", ng_derive(arena, key->text, &nothing)));
  for (const struct ng_json *property = first_of(failing, "properties", NG_JSON_OBJECT); property;
       property = property->next)
    add_way(failing, add(arena, having(arena, property->key), "properties",
                         ng_derive(arena, property->key, opposite(arena, property))));
}

static void fail_prefix(const struct failing *failing) {
  struct ng_arena *arena = failing->arena;
  struct ng_json *anything = make(arena, NG_JSON_OBJECT, NULL);
  size_t count = 0;
  for (const struct ng_json *item = first_of(failing, "prefixItems", NG_JSON_ARRAY); item;
       item = item->next) {
    struct ng_json *prefix = list_of(arena, opposite(arena, item), NULL);
    for (size_t i = 0; i < count && !*arena->error; i++)
      add(arena, prefix, NULL, anything);
    add_way(failing, add(arena, typed(arena, "array", "prefixItems", prefix), "minItems",
                         make_count(arena, ++count)));
  }
}

/* To fail these, some item or member must be wrong, which no form can ask for. */
static void fail_unwritten(const struct failing *failing) {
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
    failing->compiler->unwritten = keywords[i][0];
    add_way(failing, typed(failing->arena, keywords[i][1], NG_UNWRITTEN, name));
  }
}

static struct ng_json *none_of(struct ng_arena *arena, const struct ng_json *list) {
  struct ng_json *all = make_list(arena);
  for (const struct ng_json *schema = list->first; schema; schema = schema->next)
    add(arena, all, NULL, opposite(arena, schema));
  return ng_derive(arena, "allOf", all);
}

static void fail_combinations(const struct failing *failing) {
  struct ng_arena *arena = failing->arena;
  const struct ng_json *any = keyword(failing, "anyOf", NG_JSON_ARRAY);
  const struct ng_json *single = keyword(failing, "oneOf", NG_JSON_ARRAY);
  const struct ng_json *referred = ng_referred(failing->compiler, failing->schema);
  const struct ng_json *conditions = ng_conditions(failing->compiler, failing->schema);
  for (const struct ng_json *part = first_of(failing, "allOf", NG_JSON_ARRAY); part;
       part = part->next)
    add_way(failing, opposite(arena, part));
  if (any)
    add_way(failing, none_of(arena, any));
  if (single)
    add_way(failing, none_of(arena, single));
  for (const struct ng_json *a = single ? single->first : NULL; a && !*arena->error; a = a->next)
    for (const struct ng_json *b = a->next; b; b = b->next)
      add_way(failing, both(arena, a, b));
  if (referred)
    add_way(failing, opposite(arena, referred));
  if (conditions)
    add_way(failing, opposite(arena, conditions));
  add_way(failing, ng_json_get(failing->schema, "not"));
}

static const struct ng_json *negate(struct ng_compiler *compiler, const struct ng_json *schema) {
  struct ng_arena *arena = compiler->arena;
  struct failing failing = {compiler, arena, schema, make_list(arena)};
  if (ng_json_is_false(schema))
    return NULL;
  if (ng_check_schema(compiler, schema))
    return NULL; /* Any value might fail by the keyword that is left out. */
  fail_type(&failing);
  fail_scalars(&failing);
  fail_counts(&failing, "string", "minLength", "maxLength");
  fail_counts(&failing, "array", "minItems", "maxItems");
  fail_counts(&failing, "object", "minProperties", "maxProperties");
  fail_members(&failing);
  fail_prefix(&failing);
  fail_unwritten(&failing);
  fail_combinations(&failing);
  struct ng_json *negation = ng_derive(arena, "anyOf", failing.ways);
  if (ng_json_is_true(ng_json_get(schema, "nullable")))
    add(arena, negation, "not", ng_of_type(arena, "null"));
  return negation;
}

/* `then` and `otherwise` may be NULL. */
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
    const struct ng_json *map = ng_keyword(arena, schema, maps[i], NG_JSON_OBJECT);
    for (const struct ng_json *entry = map ? map->first : NULL; entry; entry = entry->next) {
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
