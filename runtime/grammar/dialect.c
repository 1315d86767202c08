/* Rewrites the parsed JSON of a schema in place, from the dialects that dialect.h lists to standard
 * JSON Schema. Each function here handles one dialect's difference. */
#include "dialect.h"

#include "../support/names.h"

enum ng_contents ng_contents_of(const struct ng_json *member) {
  if (!member->key ||
      ng_is_listed(member->key, "items prefixItems additionalItems unevaluatedItems "
                                "additionalProperties unevaluatedProperties "
                                "contains propertyNames allOf anyOf oneOf not if then else"))
    return NG_HOLDS_SCHEMA;
  if (ng_is_listed(member->key, "properties patternProperties dependentSchemas dependencies $defs "
                                "definitions"))
    return NG_HOLDS_MAP;
  if (ng_is_listed(member->key, "const enum default example examples dependentRequired"))
    return NG_HOLDS_DATA;
  return NG_HOLDS_UNKNOWN;
}

const char *ng_standard_type(const struct ng_json *type) {
  static const char *const types[][2] = {{"string", "string str char"},
                                         {"integer", "integer int long"},
                                         {"number", "number float double"},
                                         {"boolean", "boolean bool"},
                                         {"array", "array list tuple arraylist"},
                                         {"object", "object dict hashmap"},
                                         {"null", "null"},
                                         {"", "any type_unspecified"}};
  char lower[NG_MAX_NAME_BYTES + 1];
  if (!type || type->type != NG_JSON_STRING)
    return NULL;
  ng_lower_name(type->text, lower);
  for (size_t i = 0; i < sizeof types / sizeof *types; i++)
    if (ng_is_listed(lower, types[i][1]))
      return types[i][0];
  return NULL;
}

static void standardise_type(struct ng_json *schema) {
  struct ng_json *type = (struct ng_json *)ng_json_get(schema, "type");
  bool list = type && type->type == NG_JSON_ARRAY;
  for (struct ng_json *name = list ? type->first : type; name; name = list ? name->next : NULL) {
    const char *standard = ng_standard_type(name);
    if (standard && !*standard)
      ng_json_remove(schema, "type");
    else if (standard)
      name->size = strlen(name->text = standard);
  }
}

/* Gemini's Python package writes keywords in snake case, and its JSON has counts as strings. */
static void standardise_keyword(struct ng_json *member) {
  static const char *const names[][2] = {{"min_items", "minItems"},
                                         {"max_items", "maxItems"},
                                         {"min_length", "minLength"},
                                         {"max_length", "maxLength"},
                                         {"min_properties", "minProperties"},
                                         {"max_properties", "maxProperties"},
                                         {"any_of", "anyOf"},
                                         {"additional_properties", "additionalProperties"}};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
    if (strcmp(member->key, names[i][0]) == 0)
      ng_json_rename(member, names[i][1]);
    if (strcmp(member->key, names[i][1]) == 0 && *member->key == 'm' &&
        member->type == NG_JSON_STRING && member->size &&
        strspn(member->text, "0123456789") == member->size)
      member->type = NG_JSON_NUMBER;
  }
}

/* In draft 4 and OpenAPI 3.0, exclusiveMinimum is a boolean that modifies `minimum`. This turns
 * {"minimum": 5, "exclusiveMinimum": true} into {"exclusiveMinimum": 5}, and likewise for
 * maxima. */
static void standardise_bound(struct ng_json *schema, const char *inclusive,
                              const char *exclusive) {
  const struct ng_json *flag = ng_json_get(schema, exclusive);
  struct ng_json *bound = (struct ng_json *)ng_json_get(schema, inclusive);
  if (!flag || flag->type != NG_JSON_BOOLEAN)
    return;
  ng_json_remove(schema, exclusive);
  if (bound && ng_json_is_true(flag))
    ng_json_rename(bound, exclusive);
}

/* Go writes null for a keyword that is not set, so such keywords are removed. Those for which null
 * is a real value, such as `const`, are kept. */
static void remove_nulls(struct ng_json *schema) {
  for (struct ng_json **link = &schema->first; *link && (*link)->key;) {
    const struct ng_json *member = *link;
    enum ng_contents contents = ng_contents_of(member);
    if (member->type == NG_JSON_NULL &&
        (contents == NG_HOLDS_SCHEMA || contents == NG_HOLDS_MAP ||
         ng_is_listed(member->key, "required enum pattern minimum maximum exclusiveMinimum "
                                   "exclusiveMaximum multipleOf minLength maxLength minItems "
                                   "maxItems uniqueItems minProperties maxProperties $ref"))) {
      *link = member->next;
      schema->size--;
    } else {
      link = &(*link)->next;
    }
  }
}

/* PHP writes an empty object as []. */
static void standardise_empty(struct ng_json *object) {
  if (object->type == NG_JSON_ARRAY && !object->size)
    object->type = NG_JSON_OBJECT;
}

struct ng_json *ng_append_json(struct ng_arena *arena, struct ng_json *container,
                               struct ng_json child, const char *key) {
  struct ng_json **link = &container->first, *copy = ng_arena_alloc(arena, 1, sizeof *copy);
  if (!copy)
    return NULL;
  while (*link && ng_arena_spend(arena, 1))
    link = &(*link)->next;
  *copy = child;
  copy->next = NULL;
  copy->key = NULL;
  if (key)
    ng_json_rename(copy, key);
  container->size++;
  return *link = copy;
}

/* Draft 3 marks a required property with "required": true in the property's own schema. This adds
 * the names of such properties to the `required` list of their object. */
static void gather_required(struct ng_arena *arena, struct ng_json *schema) {
  const struct ng_json *properties = ng_json_get(schema, "properties");
  struct ng_json *list = (struct ng_json *)ng_json_get(schema, "required");
  for (const struct ng_json *property = ng_first(properties); property && property->key;
       property = property->next) {
    if (!ng_json_is_true(ng_json_get(property, "required")))
      continue;
    if (!list)
      list = ng_append_json(arena, schema,
                            (struct ng_json){NG_JSON_ARRAY, .offset = schema->offset}, "required");
    if (list && list->type == NG_JSON_ARRAY)
      ng_append_json(arena, list,
                     (struct ng_json){NG_JSON_STRING, property->offset, property->key,
                                      .size = property->key_size},
                     NULL);
  }
}

void ng_standardise(struct ng_arena *arena, struct ng_json *schema) {
  for (struct ng_json *member = schema->first; member && member->key; member = member->next)
    standardise_keyword(member);
  remove_nulls(schema);
  const struct ng_json *required = ng_json_get(schema, "required");
  if (required && required->type == NG_JSON_BOOLEAN) /* the enclosing object has read the flag */
    ng_json_remove(schema, "required");
  gather_required(arena, schema);
  standardise_type(schema);
  standardise_bound(schema, "minimum", "exclusiveMinimum");
  standardise_bound(schema, "maximum", "exclusiveMaximum");
  for (struct ng_json *member = schema->first; member; member = member->next) {
    enum ng_contents contents = ng_contents_of(member);
    if (contents == NG_HOLDS_SCHEMA)
      ng_standardise(arena, member);
    if (contents != NG_HOLDS_MAP)
      continue;
    standardise_empty(member);
    for (struct ng_json *child = member->first; child; child = child->next) {
      if (strcmp(member->key, "properties") == 0)
        standardise_empty(child);
      ng_standardise(arena, child);
    }
  }
}

/* Returns the schema inside a wrapper, such as OpenAI's response_format, its {name, strict,
 * schema}, or a tool definition. Returns `wrapper` itself if it is no wrapper. A wrapper has no
 * keyword that constrains anything, so if it were compiled as a schema it would allow any value. */
static struct ng_json *unwrap(struct ng_json *wrapper) {
  struct ng_json *inner = NULL;
  for (struct ng_json *member = wrapper->first; member && member->key; member = member->next) {
    bool kind = strcmp(member->key, "type") == 0 && member->type == NG_JSON_STRING &&
                !ng_standard_type(member);
    if (ng_is_listed(member->key, "schema json_schema response_format format function parameters "
                                  "input_schema inputSchema") &&
        member->type == NG_JSON_OBJECT)
      inner = member;
    else if (!kind && !ng_is_listed(member->key, "name title description strict"))
      return wrapper;
  }
  return inner ? unwrap(inner) : wrapper;
}

struct ng_json_document ng_read_schema(struct ng_arena *arena, const char *text, size_t size) {
  struct ng_json_document document = ng_read_schema_text(arena, text, size);
  if (document.root) {
    document.root = unwrap(document.root);
    document.root->next = NULL;
    ng_standardise(arena, document.root);
  }
  return document;
}
