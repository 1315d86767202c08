/* Compiles the keywords of arrays and objects into an alternative, for alternatives.c. For each
 * kind of child, it collects the subschemas that apply to that child from all parts of the
 * conjunction, and asks schema.c for the rule of that new conjunction. */
#include "compiler.h"

enum { MAX_KEY_PATTERNS = 8 };

/* A kind of child: an array's item at `index`, the member with the declared `key`, or if `key` is
 * NULL, any undeclared member whose key matches exactly the patterns in `matched`. */
struct child {
  size_t index;
  const char *key;
  const struct key_patterns *patterns; /* NULL for an item */
  unsigned matched;                    /* a bit for each of the `patterns` that the key matches */
};

/* The distinct patterns in the patternProperties of all parts. */
struct key_patterns {
  struct ng_json texts[MAX_KEY_PATTERNS];
  size_t count;
};

static size_t find_pattern(const struct key_patterns *patterns, const char *text) {
  size_t index = 0;
  while (index < patterns->count && strcmp(patterns->texts[index].text, text) != 0)
    index++;
  return index;
}

/* Returns the list of schemas for an array's first items, or NULL. Up to draft 7 that list is
 * `items`, and `additionalItems` applies to the rest. */
static const struct ng_json *prefix_of(struct ng_arena *arena, const struct ng_json *schema) {
  const struct ng_json *items = ng_json_get(schema, "items");
  if (items && items->type == NG_JSON_ARRAY)
    return items;
  return ng_keyword(arena, schema, "prefixItems", NG_JSON_ARRAY);
}

static const struct ng_parts *add_for_item(struct ng_arena *arena, const struct ng_json *schema,
                                           size_t index, const struct ng_parts *list) {
  const struct ng_json *prefix = prefix_of(arena, schema), *rest = ng_json_get(schema, "items");
  if (!prefix || index >= prefix->size || !ng_arena_spend(arena, index))
    return ng_prepend_part(
        arena, prefix && rest == prefix ? ng_json_get(schema, "additionalItems") : rest, list);
  const struct ng_json *item = prefix->first;
  while (index--)
    item = item->next;
  return ng_prepend_part(arena, item, list);
}

static const struct ng_parts *add_for_member(struct ng_arena *arena, const struct ng_json *schema,
                                             const struct child *child,
                                             const struct ng_parts *list) {
  const struct ng_json *properties = ng_keyword(arena, schema, "properties", NG_JSON_OBJECT);
  const struct ng_json *patterns = ng_json_get(schema, "patternProperties");
  const struct ng_parts *longer = list;
  if (child->key && properties && ng_arena_spend(arena, properties->size))
    longer = ng_prepend_part(arena, ng_json_get(properties, child->key), longer);
  NG_EACH_JSON(entry, patterns)
    if (child->matched >> find_pattern(child->patterns, entry->key) & 1)
      longer = ng_prepend_part(arena, entry, longer);
  return longer != list ? longer
                        : ng_prepend_part(arena, ng_json_get(schema, "additionalProperties"), list);
}

/* Returns `list` extended by the subschemas of `schema` that apply to the child, not counting
 * unevaluatedItems and unevaluatedProperties. */
static const struct ng_parts *add_for(struct ng_arena *arena, const struct ng_json *schema,
                                      const struct child *child, const struct ng_parts *list) {
  return child->patterns ? add_for_member(arena, schema, child, list)
                         : add_for_item(arena, schema, child->index, list);
}

static const struct ng_json *unevaluated(const struct ng_json *schema, const struct child *child) {
  return ng_json_get(schema, child->patterns ? "unevaluatedProperties" : "unevaluatedItems");
}

/* Returns whether `part` is `outer`, or was brought in by a keyword of `outer`. */
static bool is_within(const struct ng_parts *part, const struct ng_parts *outer) {
  while (part && part != outer)
    part = part->owner;
  return part;
}

/* Returns whether the child is "evaluated", in the standard's sense, by the part `outer` or by one
 * that it brought in. The unevaluated keyword of `outer` then does not apply to the child. */
static bool is_evaluated(struct ng_arena *arena, const struct ng_parts *parts,
                         const struct ng_parts *outer, const struct child *child) {
  NG_EACH(part, parts)
  if (is_within(part, outer) && (add_for(arena, part->schema, child, NULL) ||
                                 (part != outer && unevaluated(part->schema, child))))
    return true;
  return false;
}

/* Returns the rule of all subschemas that apply to the child. */
static const struct ng_rule *rule_of(struct ng_compiler *compiler, const struct ng_parts *parts,
                                     struct child child) {
  struct ng_arena *arena = compiler->arena;
  const struct ng_parts *list = NULL;
  NG_EACH(part, parts) {
    list = add_for(arena, part->schema, &child, list);
    if (unevaluated(part->schema, &child) && !is_evaluated(arena, parts, part, &child))
      list = ng_prepend_part(arena, unevaluated(part->schema, &child), list);
  }
  return ng_rule_for(compiler, list);
}

/* Returns whether the parts have this unevaluated keyword beside anyOf or if. A child may then be
 * evaluated by a branch other than the one taken, so the alternative is stricter than the
 * schema. */
static bool is_loose(const struct ng_parts *parts, const char *keyword) {
  return ng_find_any(parts, (const char *[]){keyword, NULL}) &&
         ng_find_any(parts, (const char *[]){"anyOf", "if", NULL});
}

void ng_read_array(struct ng_compiler *compiler, const struct ng_parts *parts,
                   struct ng_alternative *alternative) {
  struct ng_arena *arena = compiler->arena;
  ng_read_counts(arena, parts, alternative, "minItems", "maxItems");
  NG_EACH(part, parts) {
    const struct ng_json *prefix = prefix_of(arena, part->schema);
    alternative->unique |=
        ng_json_is_true(ng_keyword(arena, part->schema, "uniqueItems", NG_JSON_BOOLEAN));
    if (prefix && prefix->size > alternative->prefix_count)
      alternative->prefix_count = prefix->size;
  }
  alternative->prefix =
      ng_arena_alloc(arena, alternative->prefix_count, sizeof(const struct ng_rule *));
  for (size_t i = 0; i < alternative->prefix_count && !*arena->error; i++)
    alternative->prefix[i] = rule_of(compiler, parts, (struct child){.index = i});
  alternative->item = rule_of(compiler, parts, (struct child){.index = SIZE_MAX});
  alternative->loose = is_loose(parts, "unevaluatedItems");
}

/* Returns the key that a member of `properties`, or an item of `required`, names. */
static struct ng_literal key_of(struct ng_arena *arena, const struct ng_json *json) {
  struct ng_json *name = json->key ? ng_arena_alloc(arena, 1, sizeof *name) : NULL;
  if (name)
    *name = (struct ng_json){NG_JSON_STRING, json->offset, json->key, .size = json->key_size};
  else if (json->type != NG_JSON_STRING)
    ng_schema_error(arena, json, "required must list strings");
  return ng_literal_of(arena, name ? name : json);
}

/* Appends the keys that the parts name under one keyword, in the order of their declaration. The
 * list of parts is in the reverse of that order, hence the recursion. */
static void list_keys(struct ng_arena *arena, const struct ng_parts *parts, const char *keyword,
                      enum ng_json_type type, struct ng_buffer *keys) {
  if (!parts)
    return;
  list_keys(arena, parts->next, keyword, type, keys);
  NG_EACH_JSON(json, ng_keyword(arena, parts->schema, keyword, type)) {
    struct ng_literal key = key_of(arena, json);
    ng_buffer_append(keys, &key, sizeof key);
  }
}

/* Sets the alternative's declared keys, their order, and which of them are required. */
static void read_keys(struct ng_compiler *compiler, const struct ng_parts *parts,
                      struct ng_alternative *alternative) {
  struct ng_arena *arena = compiler->arena;
  struct ng_buffer keys = {0}, sorted = {0};
  list_keys(arena, parts, "properties", NG_JSON_OBJECT, &keys);
  size_t properties = keys.size / sizeof(struct ng_literal), ordered = 0;
  list_keys(arena, parts, "required", NG_JSON_ARRAY, &keys);
  ng_buffer_append(&sorted, keys.data, keys.size);
  sorted.failed |= keys.failed;
  ng_keep_literals(arena, alternative, &sorted);
  if (alternative->count > NG_MAX_KEYS)
    ng_schema_unsupported(arena, NULL, "an object has more than the limit of %d properties",
                          NG_MAX_KEYS);
  uint8_t *order = ng_arena_alloc(arena, alternative->count, 1);
  struct ng_key_set placed = {0};
  for (size_t i = 0; order && i < keys.size / sizeof(struct ng_literal); i++) {
    const char *text = ((const struct ng_literal *)keys.data)[i].text;
    size_t key = (size_t)(ng_find_literal(alternative, text) - alternative->literals);
    if (!ng_has_key(&placed, key))
      order[ordered++] = (uint8_t)key;
    ng_add_key(&placed, key);
    if (i >= properties)
      ng_add_key(&alternative->required, key);
  }
  alternative->order = order;
  alternative->ordered = compiler->ordered;
  free(keys.data);
}

static void read_key_patterns(struct ng_arena *arena, const struct ng_parts *parts,
                              struct key_patterns *patterns) {
  NG_EACH(part, parts) {
    NG_EACH_JSON(entry, ng_keyword(arena, part->schema, "patternProperties", NG_JSON_OBJECT)) {
      size_t index = find_pattern(patterns, entry->key);
      if (index == MAX_KEY_PATTERNS)
        ng_schema_unsupported(arena, entry,
                              "an object has more than the limit of %d patternProperties",
                              MAX_KEY_PATTERNS);
      else if (index == patterns->count)
        patterns->texts[patterns->count++] =
            (struct ng_json){NG_JSON_STRING, entry->offset, entry->key, .size = entry->key_size};
    }
  }
}

/* Gives each declared key the rule of its value, including any patternProperties that it
 * matches. */
static void read_declared(struct ng_compiler *compiler, const struct ng_parts *parts,
                          const struct key_patterns *patterns, struct ng_alternative *alternative) {
  struct ng_arena *arena = compiler->arena;
  const struct ng_dfa *dfas[MAX_KEY_PATTERNS];
  for (size_t i = 0; i < patterns->count; i++) {
    const struct ng_json *text = &patterns->texts[i];
    struct ng_nfa one = {0};
    ng_add_pattern(arena, &one, text->text, text->size, false, text);
    dfas[i] = ng_make_dfa(arena, &one, 0);
  }
  for (size_t key = 0; key < alternative->count && !*arena->error; key++) {
    const struct ng_json *name = alternative->literals[key].json;
    struct child child = {.key = name->text, .patterns = patterns};
    for (size_t i = 0; i < patterns->count; i++) {
      struct ng_alternative matching = {.type = NG_JSON_STRING, .most = SIZE_MAX, .dfa = dfas[i]};
      child.matched |= (unsigned)ng_alternative_allows(&matching, name) << i;
    }
    alternative->literals[key].value = rule_of(compiler, parts, child);
  }
}

/* Adds a kind of undeclared member for each subset of the key patterns, whose key must match the
 * patterns in that subset and no others. The empty subset is included only with `anywhere`. `names`
 * is the conjunction that every key must satisfy. */
static void read_others(struct ng_compiler *compiler, const struct ng_parts *parts,
                        const struct key_patterns *patterns, const struct ng_parts *names,
                        bool anywhere, struct ng_alternative *alternative) {
  struct ng_arena *arena = compiler->arena;
  for (unsigned matched = !anywhere; matched < 1U << patterns->count; matched++) {
    struct ng_extra_members *others = ng_arena_alloc(arena, 1, sizeof *others);
    const struct ng_parts *key = names;
    if (!others)
      return;
    for (size_t i = 0; i < patterns->count; i++)
      key = ng_prepend_part(
          arena,
          ng_derive(arena, matched >> i & 1 ? "pattern" : NG_NOT_PATTERN, &patterns->texts[i]),
          key);
    struct child child = {.patterns = patterns, .matched = matched};
    *others = (struct ng_extra_members){ng_rule_for(compiler, key), rule_of(compiler, parts, child),
                                        alternative->others};
    alternative->others = others;
  }
}

void ng_read_object(struct ng_compiler *compiler, const struct ng_parts *parts,
                    struct ng_alternative *alternative) {
  static struct ng_json type = {NG_JSON_STRING, .text = "string", .size = 6, .key = "type",
                                .key_size = 4};
  static const struct ng_json a_string = {NG_JSON_OBJECT, .size = 1, .first = &type};
  static const struct ng_parts any_name = {.schema = &a_string};
  struct ng_arena *arena = compiler->arena;
  struct key_patterns patterns = {0};
  const struct ng_parts *names = &any_name;
  bool declares = false, invites = false;
  ng_read_counts(arena, parts, alternative, "minProperties", "maxProperties");
  read_keys(compiler, parts, alternative);
  read_key_patterns(arena, parts, &patterns);
  NG_EACH(part, parts) {
    const struct ng_json *properties = ng_json_get(part->schema, "properties");
    const struct ng_json *others = ng_json_get(part->schema, "additionalProperties");
    alternative->closed |= ng_json_is_false(others) && !patterns.count;
    others = others ? others : ng_json_get(part->schema, "unevaluatedProperties");
    invites |= others && !ng_json_is_false(others);
    names = ng_prepend_part(arena, ng_json_get(part->schema, "propertyNames"), names);
    if (!properties || ng_is_derived(part->schema))
      continue;
    declares = true;
    NG_EACH_JSON(property, properties)
      ng_expect_values(compiler, property);
  }
  if (*arena->error)
    return;
  read_declared(compiler, parts, &patterns, alternative);
  /* A schema that lists its properties, and does not ask for others, is taken to want only
   * those. */
  bool anywhere =
      invites || alternative->least > alternative->count || (!declares && !patterns.count);
  if (!alternative->closed)
    read_others(compiler, parts, &patterns, names, anywhere, alternative);
  alternative->names = names == &any_name ? NULL : ng_rule_for(compiler, names);
  alternative->unique = alternative->others;
  alternative->loose = is_loose(parts, "unevaluatedProperties");
}
