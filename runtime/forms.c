/* Reads the keywords of schemas that all apply to one value, and makes a form for each type left.
 */
#include "grammar.h"
#include "utf8.h"

// NOLINTNEXTLINE(bugprone-macro-parentheses): `part` is declared here
#define EACH(part, parts) for (const struct ng_parts *part = parts; part; part = part->next)

/* A bit for each ng_json_type, and this one. A number's bit brings it along. */
enum { INTEGER = 64, ALL_TYPES = 127 };

#define DAYS                                                                                       \
  "(?:0[13578]|1[02])-(?:0[1-9]|[12]\\d|3[01])|(?:0[469]|11)-(?:0[1-9]|[12]\\d|30)|02-(?:0[1-9]|"  \
  "1\\d|2[0-8])"
#define FOURTH "(?:0[48]|[2468][048]|[13579][26])"
#define DATE                                                                                       \
  "(?:(?:[1-9]\\d{3}|0[1-9]\\d\\d|00[1-9]\\d|000[1-9])-(?:" DAYS ")|(?:\\d\\d" FOURTH "|" FOURTH   \
  "00)-02-29)"
#define CLOCK "(?:[01]\\d|2[0-3]):[0-5]\\d"
#define TIME CLOCK ":[0-5]\\d(?:\\.\\d{1,9})?(?:Z|[+-]" CLOCK ")"
#define ATOM "[\\w!#$%&'*+/=?^`{|}~-]+"
#define LABEL "[A-Za-z\\d]+(?:-+[A-Za-z\\d]+)*"
#define URI_PART(more) "(?:[\\w.~!$&'()*+,;=" more "-]|%[\\dA-Fa-f]{2})"

static const struct {
  const char *name, *pattern;
  bool dated;
} formats[] = {{"date", "^" DATE "$", true},
               {"time", "^" TIME "$", true},
               {"date-time", "^" DATE "T" TIME "$", true},
               {"email", "^" ATOM "(?:\\." ATOM ")*@" LABEL "(?:\\." LABEL ")*$", false},
               {"uri",
                "^[A-Za-z][A-Za-z\\d+.-]*:(?://(?:" URI_PART(":") "*@)?" URI_PART(
                    "") "*(?::\\d*)?(?:/" URI_PART(":@/") "*)?|/?" URI_PART(":@")
                    URI_PART(":@/") "*)"
                                    "(?:\\?" URI_PART(":@/?") "*)?(?:#" URI_PART(":@/?") "*)?$",
                false},
               {"uuid", "^[\\dA-Fa-f]{8}(?:-[\\dA-Fa-f]{4}){3}-[\\dA-Fa-f]{12}$", false}};

static unsigned type_bits(struct ng_arena *arena, const struct ng_json *type) {
  static const char *const names[] = {"null",  "boolean", "number", "string",
                                      "array", "object",  "integer"};
  unsigned bits = 0;
  for (unsigned i = 0; i < sizeof names / sizeof *names; i++)
    bits |= ng_json_is(type, names[i]) ? 1U << i | (i == NG_JSON_NUMBER ? INTEGER : 0) : 0;
  for (const struct ng_json *item = type->type == NG_JSON_ARRAY ? type->first : NULL; item;
       item = item->next)
    bits |= type_bits(arena, item);
  if (!bits)
    ng_refuse(arena, type, "type must be string, integer, number, boolean, null, array or object");
  return bits;
}

static const struct ng_json *find_any(const struct ng_parts *parts, const char *const *names) {
  EACH(part, parts)
  for (const char *const *name = names; *name; name++)
    if (ng_json_get(part->schema, *name))
      return ng_json_get(part->schema, *name);
  return NULL;
}

static const char *const of_arrays[] = {"items", "minItems", "maxItems", "uniqueItems", NULL},
                         *const of_objects[] = {"properties",           "required",
                                                "additionalProperties", "minProperties",
                                                "maxProperties",        NULL};

static void read_counts(struct ng_arena *arena, const struct ng_parts *parts, struct ng_form *form,
                        const char *least, const char *most) {
  form->most = UINT32_MAX;
  EACH(part, parts)
  for (int upper = 0; upper < 2; upper++) {
    const struct ng_json *value =
        ng_keyword(arena, part->schema, upper ? most : least, NG_JSON_NUMBER);
    if (!value)
      continue;
    const char *rest = value->text + strspn(value->text, "0123456789");
    if (*rest && (*rest != '.' || rest[1 + strspn(rest + 1, "0")]))
      ng_refuse(arena, value, "%s must be a whole number, 0 or more", value->key);
    size_t count = strtoul(value->text, NULL, 10), *limit = upper ? &form->most : &form->least;
    *limit = (count < *limit) == upper ? count : *limit;
  }
}

static void read_number(struct ng_arena *arena, const struct ng_parts *parts, struct ng_form *form,
                        bool integer) {
  static const char *const bounds[] = {"minimum", "maximum", "exclusiveMinimum",
                                       "exclusiveMaximum"};
  struct ng_range *range = ng_take(arena, 1, sizeof *range);
  if (!(form->range = range))
    return;
  *range = ng_all_numbers();
  range->integer = integer && ng_range_step(range, "1");
  EACH(part, parts) {
    const struct ng_json *value = NULL;
    for (size_t i = 0; i < 4; i++)
      if ((value = ng_keyword(arena, part->schema, bounds[i], NG_JSON_NUMBER)))
        ng_range_bound(range, value->text, i % 2, i / 2);
    if ((value = ng_keyword(arena, part->schema, "multipleOf", NG_JSON_NUMBER)) &&
        !ng_range_step(range, value->text))
      ng_refuse(arena, value, "multipleOf must be above 0, with at most 17 digits");
  }
}

static void read_string(struct ng_arena *arena, const struct ng_parts *parts,
                        struct ng_form *form) {
  struct ng_patterns patterns = {0};
  read_counts(arena, parts, form, "minLength", "maxLength");
  EACH(part, parts) {
    const struct ng_json *pattern = ng_keyword(arena, part->schema, "pattern", NG_JSON_STRING);
    const struct ng_json *format = ng_json_get(part->schema, "format");
    if (pattern)
      ng_add_pattern(arena, &patterns, pattern->text, pattern->size, pattern);
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
      if (ng_json_is(format, formats[i].name)) {
        ng_add_pattern(arena, &patterns, formats[i].pattern, strlen(formats[i].pattern), format);
        form->dated |= formats[i].dated;
      }
  }
  if (patterns.count)
    form->automaton = ng_make_automaton(arena, &patterns, form->least);
}

static const struct ng_parts *with(struct ng_arena *arena, const struct ng_json *schema,
                                   const struct ng_parts *rest) {
  struct ng_parts *parts = schema ? ng_take(arena, 1, sizeof *parts) : NULL;
  if (parts)
    *parts = (struct ng_parts){schema, rest};
  return parts ? parts : rest;
}

static void read_array(struct ng_compiler *compiler, const struct ng_parts *parts,
                       struct ng_form *form) {
  const struct ng_parts *items = NULL;
  read_counts(compiler->arena, parts, form, "minItems", "maxItems");
  EACH(part, parts) {
    const struct ng_json *unique =
        ng_keyword(compiler->arena, part->schema, "uniqueItems", NG_JSON_BOOLEAN);
    const struct ng_json *item = ng_json_get(part->schema, "items");
    form->unique |= unique && *unique->text == 't';
    if (item && item->type == NG_JSON_ARRAY)
      ng_refuse(compiler->arena, item, "items as a list is not supported");
    items = with(compiler->arena, item, items);
  }
  form->item = ng_rule_for(compiler, items);
}

static int by_text(const void *a, const void *b) {
  return strcmp(((const struct ng_literal *)a)->text, ((const struct ng_literal *)b)->text);
}

void ng_sort_literals(struct ng_form *form) {
  size_t kept = 0;
  qsort(form->literals, form->count, sizeof *form->literals, by_text);
  for (size_t i = 0; i < form->count; i++)
    if (!kept || by_text(&form->literals[kept - 1], &form->literals[i]))
      form->literals[kept++] = form->literals[i];
  form->count = kept;
}

const struct ng_literal *ng_find_literal(const struct ng_form *form, const char *text) {
  return form->count ? bsearch(&(struct ng_literal){.text = text}, form->literals, form->count,
                               sizeof *form->literals, by_text)
                     : NULL;
}

static struct ng_literal literal_of(struct ng_arena *arena, const struct ng_json *json) {
  struct ng_buffer buffer = {0};
  ng_json_write(&buffer, json);
  const char *text = ng_keep(arena, &buffer);
  return (struct ng_literal){text ? text : "", text ? ng_json_hash(text, buffer.size) : 0, json,
                             NULL};
}

static void keep_literals(struct ng_arena *arena, struct ng_form *form, struct ng_buffer *list) {
  form->literals = ng_keep(arena, list);
  form->count = form->literals ? list->size / sizeof *form->literals : 0;
  if (form->literals)
    ng_sort_literals(form);
}

/* The rule for the member with this key; with NULL, for one that is not declared. */
static const struct ng_rule *rule_of_member(struct ng_compiler *compiler,
                                            const struct ng_parts *parts, const char *key) {
  const struct ng_parts *schemas = NULL;
  EACH(part, parts) {
    const struct ng_json *properties =
        ng_keyword(compiler->arena, part->schema, "properties", NG_JSON_OBJECT);
    const struct ng_json *schema = key && properties && ng_spend(compiler->arena, properties->size)
                                       ? ng_json_get(properties, key)
                                       : NULL;
    schemas = with(compiler->arena,
                   schema ? schema : ng_json_get(part->schema, "additionalProperties"), schemas);
  }
  return ng_rule_for(compiler, schemas);
}

/* A member of `properties`, or an item of `required`. */
static struct ng_literal key_of(struct ng_arena *arena, const struct ng_json *json) {
  if (!json->key && json->type != NG_JSON_STRING)
    ng_refuse(arena, json, "required must list strings");
  struct ng_json name = {NG_JSON_STRING, .text = json->key, .size = json->key_size};
  struct ng_literal key = literal_of(arena, json->key ? &name : json);
  key.json = json;
  return key;
}

static void read_object(struct ng_compiler *compiler, const struct ng_parts *parts,
                        struct ng_form *form) {
  struct ng_arena *arena = compiler->arena;
  struct ng_buffer keys = {0};
  bool declared = false;
  read_counts(arena, parts, form, "minProperties", "maxProperties");
  EACH(part, parts) {
    const struct ng_json *others = ng_json_get(part->schema, "additionalProperties");
    const struct ng_json *lists[] = {ng_keyword(arena, part->schema, "properties", NG_JSON_OBJECT),
                                     ng_keyword(arena, part->schema, "required", NG_JSON_ARRAY)};
    form->closed |= others && others->type == NG_JSON_BOOLEAN && *others->text == 'f';
    declared |= lists[0] && (lists[0]->first || !others);
    for (size_t i = 0; i < 2; i++)
      for (const struct ng_json *json = lists[i] ? lists[i]->first : NULL; json;
           json = json->next) {
        struct ng_literal key = key_of(arena, json);
        ng_buffer_append(&keys, &key, sizeof key);
      }
  }
  keep_literals(arena, form, &keys);
  if (form->count > NG_MAX_KEYS)
    ng_refuse(arena, NULL, "an object has more than the limit of %d properties", NG_MAX_KEYS);
  for (struct ng_literal *key = form->literals;
       !*arena->error && key < form->literals + form->count; key++)
    key->value = rule_of_member(compiler, parts, key->json->key ? key->json->key : key->json->text);
  EACH(part, parts) {
    const struct ng_json *required = ng_keyword(arena, part->schema, "required", NG_JSON_ARRAY);
    for (const struct ng_json *json = required ? required->first : NULL; json; json = json->next) {
      const struct ng_literal *key = ng_find_literal(form, key_of(arena, json).text);
      if (key)
        ng_add_key(&form->required, (size_t)(key - form->literals));
    }
  }
  if ((form->unique = !declared && !form->count))
    form->item = rule_of_member(compiler, parts, NULL);
}

bool ng_admits(const struct ng_form *form, const struct ng_json *value) {
  if (value->type != form->type)
    return false;
  if (value->type != NG_JSON_STRING)
    return value->type != NG_JSON_NUMBER || ng_range_has(form->range, value->text);
  size_t count = 0;
  uint16_t state = 0;
  for (size_t at = 0; at < value->size && state != NG_NEVER; count++) {
    struct ng_character next = ng_utf8_decode(value->text + at, value->size - at);
    if (form->automaton)
      state = ng_follow(form->automaton, state,
                        (struct ng_codes){(uint32_t)next.code, (uint32_t)next.code},
                        (struct ng_lengths){0, NG_NEVER});
    at += next.size;
  }
  return count >= form->least && count <= form->most && state != NG_NEVER &&
         (!form->automaton || !form->automaton->distance[state]);
}

/* Whether every enum and const of the parts has this value, which is one of `source`. */
static bool is_listed(struct ng_arena *arena, const struct ng_parts *parts,
                      const struct ng_json *source, uint64_t hash) {
  EACH(part, parts) {
    const struct ng_json *only = ng_json_get(part->schema, "const"),
                         *list = ng_json_get(part->schema, "enum");
    const struct ng_json *item = list && list != source ? list->first : NULL;
    while (item && !*arena->error && literal_of(arena, item).hash != hash)
      item = item->next;
    if ((list && list != source && !item) || (only && literal_of(arena, only).hash != hash))
      return false;
  }
  return true;
}

/* The form of a type's keywords, which `next` follows. */
static struct ng_form *form_of(struct ng_compiler *compiler, const struct ng_parts *parts,
                               enum ng_json_type type, unsigned types, struct ng_form *next) {
  struct ng_form *form = ng_take(compiler->arena, 1, sizeof *form);
  if (!form)
    return NULL;
  *form = (struct ng_form){.next = next, .type = type};
  if (type == NG_JSON_NUMBER)
    read_number(compiler->arena, parts, form, !(types & 1 << NG_JSON_NUMBER));
  else if (type == NG_JSON_STRING)
    read_string(compiler->arena, parts, form);
  else if (type == NG_JSON_ARRAY)
    read_array(compiler, parts, form);
  else if (type == NG_JSON_OBJECT)
    read_object(compiler, parts, form);
  return *compiler->arena->error ? NULL : form;
}

/* The values of an enum or const, or else null and the booleans, as far as the forms allow them. */
static void list_literals(struct ng_arena *arena, const struct ng_parts *parts,
                          const struct ng_json *source, unsigned types, struct ng_form *form) {
  static struct ng_json words[] = {{NG_JSON_NULL, .text = "null", .size = 4, .next = &words[1]},
                                   {NG_JSON_BOOLEAN, .text = "true", .size = 4, .next = &words[2]},
                                   {NG_JSON_BOOLEAN, .text = "false", .size = 5}};
  struct ng_buffer list = {0};
  bool alone = source && strcmp(source->key, "const") == 0;
  for (const struct ng_json *value = alone    ? source
                                     : source ? source->first
                                              : words;
       value; value = alone ? NULL : value->next) {
    bool allowed = value->type < NG_JSON_NUMBER && types >> value->type & 1;
    for (const struct ng_form *other = form->next; other; other = other->next)
      allowed |= ng_admits(other, value);
    const struct ng_json *clash =
        allowed && value->type >= NG_JSON_ARRAY
            ? find_any(parts, value->type == NG_JSON_ARRAY ? of_arrays : of_objects)
            : NULL;
    if (clash)
      ng_refuse(arena, clash, "%s is not supported beside an enum or const of that type",
                clash->key);
    struct ng_literal literal = literal_of(arena, value);
    if (allowed && is_listed(arena, parts, source, literal.hash))
      ng_buffer_append(&list, &literal, sizeof literal);
  }
  keep_literals(arena, form, &list);
}

struct ng_form *ng_make_forms(struct ng_compiler *compiler, const struct ng_parts *parts) {
  struct ng_arena *arena = compiler->arena;
  unsigned types = ALL_TYPES;
  EACH(part, parts) {
    ng_keyword(arena, part->schema, "enum", NG_JSON_ARRAY);
    types &= ng_json_get(part->schema, "type") ? type_bits(arena, ng_json_get(part->schema, "type"))
                                               : ALL_TYPES;
  }
  const struct ng_json *source = find_any(parts, (const char *[]){"const", "enum", NULL});
  /* Whoever gives properties and no type means an object. */
  unsigned meant = (find_any(parts, of_objects) ? 1U << NG_JSON_OBJECT : 0) |
                   (find_any(parts, of_arrays) ? 1U << NG_JSON_ARRAY : 0);
  bool inferred = types == ALL_TYPES && meant && !source;
  types = inferred ? meant : types;
  struct ng_form *forms = NULL;
  for (enum ng_json_type type = NG_JSON_NUMBER; type <= NG_JSON_OBJECT; type++)
    if (types & (type == NG_JSON_NUMBER ? INTEGER : 1U << type) &&
        (forms = form_of(compiler, parts, type, types, forms)))
      forms->inferred = inferred;
  if ((source || types & (1 << NG_JSON_NULL | 1 << NG_JSON_BOOLEAN)) &&
      (forms = form_of(compiler, parts, NG_JSON_NULL, types, forms))) {
    list_literals(arena, parts, source, types, forms);
    forms->next = source ? NULL : forms->next;
  }
  return *arena->error ? NULL : forms;
}
