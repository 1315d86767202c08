/* Reads the keywords of arrays and objects. Each item or member gets the rule of all the schemas
 * that apply to it, in the order of the parts that name them. */
#include "compiler.h"

enum { MAX_KEY_PATTERNS = 8 };

/* An item, a declared member, or those members whose keys match just these patterns. */
struct child {
  size_t index;
  const char *key;
  const struct key_patterns *patterns; /* NULL for an item */
  unsigned matched;
};

/* The distinct keys of patternProperties. */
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

/* Draft 7 has `items` as a list, and `additionalItems` for the rest. */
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
    return ng_with(arena, prefix && rest == prefix ? ng_json_get(schema, "additionalItems") : rest,
                   list);
  const struct ng_json *item = prefix->first;
  while (index--)
    item = item->next;
  return ng_with(arena, item, list);
}

static const struct ng_parts *add_for_member(struct ng_arena *arena, const struct ng_json *schema,
                                             const struct child *child,
                                             const struct ng_parts *list) {
  const struct ng_json *properties = ng_keyword(arena, schema, "properties", NG_JSON_OBJECT);
  const struct ng_json *patterns = ng_json_get(schema, "patternProperties");
  const struct ng_parts *longer = list;
  if (child->key && properties && ng_arena_spend(arena, properties->size))
    longer = ng_with(arena, ng_json_get(properties, child->key), longer);
  for (const struct ng_json *entry = patterns ? patterns->first : NULL; entry; entry = entry->next)
    if (child->matched >> find_pattern(child->patterns, entry->key) & 1)
      longer = ng_with(arena, entry, longer);
  return longer != list ? longer
                        : ng_with(arena, ng_json_get(schema, "additionalProperties"), list);
}

/* The list with what one schema says of the child, but for its unevaluated keyword. */
static const struct ng_parts *add_for(struct ng_arena *arena, const struct ng_json *schema,
                                      const struct child *child, const struct ng_parts *list) {
  return child->patterns ? add_for_member(arena, schema, child, list)
                         : add_for_item(arena, schema, child->index, list);
}

static const struct ng_json *unevaluated(const struct ng_json *schema, const struct child *child) {
  return ng_json_get(schema, child->patterns ? "unevaluatedProperties" : "unevaluatedItems");
}

static bool is_within(const struct ng_parts *part, const struct ng_parts *outer) {
  while (part && part != outer)
    part = part->owner;
  return part;
}

static bool is_evaluated(struct ng_arena *arena, const struct ng_parts *parts,
                         const struct ng_parts *outer, const struct child *child) {
  NG_EACH(part, parts)
  if (is_within(part, outer) && (add_for(arena, part->schema, child, NULL) ||
                                 (part != outer && unevaluated(part->schema, child))))
    return true;
  return false;
}

static const struct ng_rule *rule_of(struct ng_compiler *compiler, const struct ng_parts *parts,
                                     struct child child) {
  struct ng_arena *arena = compiler->arena;
  const struct ng_parts *list = NULL;
  NG_EACH(part, parts) {
    list = add_for(arena, part->schema, &child, list);
    if (unevaluated(part->schema, &child) && !is_evaluated(arena, parts, part, &child))
      list = ng_with(arena, unevaluated(part->schema, &child), list);
  }
  return ng_rule_for(compiler, list);
}

/* A child may also be evaluated by a choice other than the one taken. */
static bool is_loose(const struct ng_parts *parts, const char *keyword) {
  return ng_find_any(parts, (const char *[]){keyword, NULL}) &&
         ng_find_any(parts, (const char *[]){"anyOf", "if", NULL});
}

void ng_read_array(struct ng_compiler *compiler, const struct ng_parts *parts,
                   struct ng_alternative *form) {
  struct ng_arena *arena = compiler->arena;
  ng_read_counts(arena, parts, form, "minItems", "maxItems");
  NG_EACH(part, parts) {
    const struct ng_json *prefix = prefix_of(arena, part->schema);
    form->unique |=
        ng_json_is_true(ng_keyword(arena, part->schema, "uniqueItems", NG_JSON_BOOLEAN));
    if (prefix && prefix->size > form->prefix_count)
      form->prefix_count = prefix->size;
  }
  form->prefix = ng_arena_alloc(arena, form->prefix_count, sizeof(const struct ng_rule *));
  for (size_t i = 0; i < form->prefix_count && !*arena->error; i++)
    form->prefix[i] = rule_of(compiler, parts, (struct child){.index = i});
  form->item = rule_of(compiler, parts, (struct child){.index = SIZE_MAX});
  form->loose = is_loose(parts, "unevaluatedItems");
}

/* A member of `properties`, or an item of `required`. */
static struct ng_literal key_of(struct ng_arena *arena, const struct ng_json *json) {
  struct ng_json *name = json->key ? ng_arena_alloc(arena, 1, sizeof *name) : NULL;
  if (name)
    *name = (struct ng_json){NG_JSON_STRING, json->offset, json->key, .size = json->key_size};
  else if (json->type != NG_JSON_STRING)
    ng_schema_error(arena, json, "required must list strings");
  return ng_literal_of(arena, name ? name : json);
}

/* The keys of one keyword, as they are declared: the parts are in the reverse of that order. */
static void list_keys(struct ng_arena *arena, const struct ng_parts *parts, const char *keyword,
                      enum ng_json_type type, struct ng_buffer *keys) {
  if (!parts)
    return;
  list_keys(arena, parts->next, keyword, type, keys);
  const struct ng_json *list = ng_keyword(arena, parts->schema, keyword, type);
  for (const struct ng_json *json = list ? list->first : NULL; json; json = json->next) {
    struct ng_literal key = key_of(arena, json);
    ng_buffer_append(keys, &key, sizeof key);
  }
}

static void read_keys(struct ng_compiler *compiler, const struct ng_parts *parts,
                      struct ng_alternative *form) {
  struct ng_arena *arena = compiler->arena;
  struct ng_buffer keys = {0}, sorted = {0};
  list_keys(arena, parts, "properties", NG_JSON_OBJECT, &keys);
  size_t properties = keys.size / sizeof(struct ng_literal), ordered = 0;
  list_keys(arena, parts, "required", NG_JSON_ARRAY, &keys);
  ng_buffer_append(&sorted, keys.data, keys.size);
  sorted.failed |= keys.failed;
  ng_keep_literals(arena, form, &sorted);
  if (form->count > NG_MAX_KEYS)
    ng_schema_unsupported(arena, NULL, "an object has more than the limit of %d properties",
                          NG_MAX_KEYS);
  uint8_t *order = ng_arena_alloc(arena, form->count, 1);
  struct ng_key_set placed = {0};
  for (size_t i = 0; order && i < keys.size / sizeof(struct ng_literal); i++) {
    const char *text = ((const struct ng_literal *)keys.data)[i].text;
    size_t key = (size_t)(ng_find_literal(form, text) - form->literals);
    if (!ng_has_key(&placed, key))
      order[ordered++] = (uint8_t)key;
    ng_add_key(&placed, key);
    if (i >= properties)
      ng_add_key(&form->required, key);
  }
  form->order = order;
  form->ordered = compiler->ordered;
  free(keys.data);
}

static void read_key_patterns(struct ng_arena *arena, const struct ng_parts *parts,
                              struct key_patterns *patterns) {
  NG_EACH(part, parts) {
    const struct ng_json *map =
        ng_keyword(arena, part->schema, "patternProperties", NG_JSON_OBJECT);
    for (const struct ng_json *entry = map ? map->first : NULL; entry; entry = entry->next) {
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

static void read_declared(struct ng_compiler *compiler, const struct ng_parts *parts,
                          const struct key_patterns *patterns, struct ng_alternative *form) {
  struct ng_arena *arena = compiler->arena;
  const struct ng_dfa *automata[MAX_KEY_PATTERNS];
  for (size_t i = 0; i < patterns->count; i++) {
    const struct ng_json *text = &patterns->texts[i];
    struct ng_nfa one = {0};
    ng_add_pattern(arena, &one, text->text, text->size, false, text);
    automata[i] = ng_make_dfa(arena, &one, 0);
  }
  for (size_t key = 0; key < form->count && !*arena->error; key++) {
    const struct ng_json *name = form->literals[key].json;
    struct child child = {.key = name->text, .patterns = patterns};
    for (size_t i = 0; i < patterns->count; i++) {
      struct ng_alternative matching = {
          .type = NG_JSON_STRING, .most = SIZE_MAX, .automaton = automata[i]};
      child.matched |= (unsigned)ng_alternative_allows(&matching, name) << i;
    }
    form->literals[key].value = rule_of(compiler, parts, child);
  }
}

/* With `anywhere`, keys that match no pattern may come too. */
static void read_others(struct ng_compiler *compiler, const struct ng_parts *parts,
                        const struct key_patterns *patterns, const struct ng_parts *names,
                        bool anywhere, struct ng_alternative *form) {
  struct ng_arena *arena = compiler->arena;
  for (unsigned matched = !anywhere; matched < 1U << patterns->count; matched++) {
    struct ng_extra_members *others = ng_arena_alloc(arena, 1, sizeof *others);
    const struct ng_parts *key = names;
    if (!others)
      return;
    for (size_t i = 0; i < patterns->count; i++)
      key = ng_with(
          arena,
          ng_derive(arena, matched >> i & 1 ? "pattern" : NG_NOT_PATTERN, &patterns->texts[i]),
          key);
    struct child child = {.patterns = patterns, .matched = matched};
    *others = (struct ng_extra_members){ng_rule_for(compiler, key), rule_of(compiler, parts, child),
                                        form->others};
    form->others = others;
  }
}

void ng_read_object(struct ng_compiler *compiler, const struct ng_parts *parts,
                    struct ng_alternative *form) {
  static struct ng_json type = {NG_JSON_STRING, .text = "string", .size = 6, .key = "type",
                                .key_size = 4};
  static const struct ng_json a_string = {NG_JSON_OBJECT, .size = 1, .first = &type};
  static const struct ng_parts any_name = {.schema = &a_string};
  struct ng_arena *arena = compiler->arena;
  struct key_patterns patterns = {0};
  const struct ng_parts *names = &any_name;
  bool declares = false, invites = false;
  ng_read_counts(arena, parts, form, "minProperties", "maxProperties");
  read_keys(compiler, parts, form);
  read_key_patterns(arena, parts, &patterns);
  NG_EACH(part, parts) {
    const struct ng_json *properties = ng_json_get(part->schema, "properties");
    const struct ng_json *others = ng_json_get(part->schema, "additionalProperties");
    form->closed |= ng_json_is_false(others) && !patterns.count;
    others = others ? others : ng_json_get(part->schema, "unevaluatedProperties");
    invites |= others && !ng_json_is_false(others);
    names = ng_with(arena, ng_json_get(part->schema, "propertyNames"), names);
    if (!properties || ng_is_derived(part->schema))
      continue;
    declares = true;
    for (const struct ng_json *property = properties->first; property; property = property->next)
      ng_expect_values(compiler, property);
  }
  if (*arena->error)
    return;
  read_declared(compiler, parts, &patterns, form);
  /* Whoever lists properties and says no more wants no others. */
  bool anywhere = invites || form->least > form->count || (!declares && !patterns.count);
  if (!form->closed)
    read_others(compiler, parts, &patterns, names, anywhere, form);
  form->names = names == &any_name ? NULL : ng_rule_for(compiler, names);
  form->unique = form->others;
  form->loose = is_loose(parts, "unevaluatedProperties");
}
