/* Turns a conjunction of schemas into alternatives of the grammar, one for each JSON type that all
 * of the schemas allow. schema.c calls this file once it has expanded the keywords that combine
 * schemas. The keywords of numbers, strings, enum and const are read here, and those of arrays and
 * objects in containers.c. */
#include "../support/utf8.h"
#include "compiler.h"

/* Pieces of the regular expressions for the formats. DAYS is a month and day other than 29
 * February, and FOURTH is a two-digit multiple of 4, for leap years. */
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

const char *const ng_type_names[7] = {"null",  "boolean", "number", "string",
                                      "array", "object",  "integer"};

unsigned ng_type_bits(struct ng_arena *arena, const struct ng_json *type) {
  unsigned bits = ng_json_is(type, "number") ? NG_INTEGER : 0;
  for (unsigned i = 0; i < sizeof ng_type_names / sizeof *ng_type_names; i++)
    bits |= (unsigned)ng_json_is(type, ng_type_names[i]) << i;
  NG_EACH_JSON(item, type->type == NG_JSON_ARRAY ? type : NULL)
    bits |= ng_type_bits(arena, item);
  if (!bits)
    ng_schema_error(arena, type,
                    "type must be string, integer, number, boolean, null, array or object");
  return bits;
}

const struct ng_json *ng_find_any(const struct ng_parts *parts, const char *const *names) {
  NG_EACH(part, parts)
  for (const char *const *name = names; *name; name++)
    if (ng_json_get(part->schema, *name))
      return ng_json_get(part->schema, *name);
  return NULL;
}

/* The keywords that apply only to arrays, and those that apply only to objects. */
static const char *const of_arrays[] = {"items",       "prefixItems",      "minItems", "maxItems",
                                        "uniqueItems", "unevaluatedItems", NULL};
static const char *const of_objects[] = {"properties",
                                         "required",
                                         "additionalProperties",
                                         "minProperties",
                                         "maxProperties",
                                         "patternProperties",
                                         "propertyNames",
                                         "unevaluatedProperties",
                                         NULL};

size_t ng_read_count(struct ng_arena *arena, const struct ng_json *value) {
  const char *rest = value->text + strspn(value->text, "0123456789");
  if (*rest && (*rest != '.' || rest[1 + strspn(rest + 1, "0")]))
    ng_schema_error(arena, value, "%s must be a whole number, 0 or more", value->key);
  return strtoul(value->text, NULL, 10);
}

void ng_read_counts(struct ng_arena *arena, const struct ng_parts *parts,
                    struct ng_alternative *alternative, const char *least, const char *most) {
  alternative->most = UINT32_MAX;
  NG_EACH(part, parts) {
    const struct ng_json *low = ng_keyword(arena, part->schema, least, NG_JSON_NUMBER);
    const struct ng_json *high = ng_keyword(arena, part->schema, most, NG_JSON_NUMBER);
    if (low && ng_read_count(arena, low) > alternative->least)
      alternative->least = ng_read_count(arena, low);
    if (high && ng_read_count(arena, high) < alternative->most)
      alternative->most = ng_read_count(arena, high);
  }
}

static void add_exception(struct ng_arena *arena, struct ng_alternative *alternative, uint64_t hash,
                          const struct ng_range *multiples) {
  struct ng_exception *exception = ng_arena_alloc(arena, 1, sizeof *exception);
  if (!exception)
    return;
  *exception = (struct ng_exception){hash, multiples, alternative->exceptions};
  alternative->exceptions = exception;
}

bool ng_is_excepted(const struct ng_alternative *alternative, const char *text, size_t size) {
  uint64_t hash = alternative->exceptions ? ng_json_hash(text, size) : 0;
  for (const struct ng_exception *one = alternative->exceptions; one; one = one->next)
    if (one->multiples ? ng_range_may_have(one->multiples, text, size) : one->hash == hash)
      return true;
  return false;
}

static struct ng_range *all_numbers(struct ng_arena *arena) {
  struct ng_range *range = ng_arena_alloc(arena, 1, sizeof *range);
  if (range)
    *range = ng_all_numbers();
  return range;
}

/* Restricts a range to the multiples of a multipleOf keyword. */
static void read_step(struct ng_arena *arena, struct ng_range *range, const struct ng_json *step) {
  bool positive = *step->text != '-' && strspn(step->text, "0.") < strcspn(step->text, "eE");
  if (range && !ng_range_step(range, step->text))
    (positive ? ng_schema_unsupported
              : ng_schema_error)(arena, step, "multipleOf must be above 0, with at most 17 digits");
}

void ng_read_number(struct ng_arena *arena, const struct ng_parts *parts,
                    struct ng_alternative *alternative, bool integer) {
  static const char *const bounds[] = {"minimum", "maximum", "exclusiveMinimum",
                                       "exclusiveMaximum"};
  struct ng_range *range = all_numbers(arena);
  if (!(alternative->range = range))
    return;
  range->integer = integer && ng_range_step(range, "1");
  NG_EACH(part, parts) {
    const struct ng_json *value = NULL;
    for (size_t i = 0; i < 4; i++)
      if ((value = ng_keyword(arena, part->schema, bounds[i], NG_JSON_NUMBER)))
        ng_range_bound(range, value->text, i % 2, i / 2);
    if ((value = ng_keyword(arena, part->schema, "multipleOf", NG_JSON_NUMBER)))
      read_step(arena, range, value);
    if ((value = ng_json_get(part->schema, NG_NOT_MULTIPLE_OF))) {
      struct ng_range *multiples = all_numbers(arena);
      read_step(arena, multiples, value);
      add_exception(arena, alternative, 0, multiples);
      if (integer && strcmp(value->text, "1") == 0)
        ng_range_clear(range);
    }
  }
}

enum { FORMATS = sizeof formats / sizeof *formats };

static size_t find_format(const struct ng_json *format) {
  size_t index = 0;
  while (index < FORMATS && !ng_json_is(format, formats[index].name))
    index++;
  return index;
}

const char *ng_format_pattern(const struct ng_json *format) {
  return find_format(format) < FORMATS ? formats[find_format(format)].pattern : NULL;
}

/* Adds the pattern of a `format` keyword, which may be NULL. `unwanted` negates the format. */
static void add_format(struct ng_arena *arena, struct ng_nfa *nfa, const struct ng_json *format,
                       bool unwanted, struct ng_alternative *alternative) {
  const char *pattern = ng_format_pattern(format);
  alternative->dated |= pattern && !unwanted && formats[find_format(format)].dated;
  if (!pattern && unwanted)
    pattern = ""; /* a format that is not enforced matches every string */
  if (format && pattern)
    ng_add_pattern(arena, nfa, pattern, strlen(pattern), unwanted, format);
}

/* Builds one DFA for all patterns and formats of the parts, if they have any. */
static void make_string_dfa(struct ng_arena *arena, const struct ng_parts *parts,
                            struct ng_alternative *alternative, bool formats_only) {
  struct ng_nfa nfa = {0};
  NG_EACH(part, parts)
  for (int unwanted = 0; unwanted < 2; unwanted++) {
    const struct ng_json *pattern =
        ng_keyword(arena, part->schema, unwanted ? NG_NOT_PATTERN : "pattern", NG_JSON_STRING);
    if (pattern && !formats_only)
      ng_add_pattern(arena, &nfa, pattern->text, pattern->size, unwanted, pattern);
    add_format(arena, &nfa, ng_json_get(part->schema, unwanted ? NG_NOT_FORMAT : "format"),
               unwanted, alternative);
  }
  if (nfa.subpatterns.size)
    alternative->dfa = ng_make_dfa(arena, &nfa, alternative->least);
  else
    NG_FREE(nfa.nodes.data, nfa.ranges.data);
}

/* Fills in a string's alternative. If a tool's patterns cannot be enforced, the string is still
 * constrained by its lengths and its format. */
static void read_string(struct ng_compiler *compiler, const struct ng_parts *parts,
                        struct ng_alternative *alternative) {
  struct ng_arena *arena = compiler->arena;
  ng_read_counts(arena, parts, alternative, "minLength", "maxLength");
  if (!compiler->tolerant) {
    make_string_dfa(arena, parts, alternative, false);
    return;
  }
  size_t reserve = ng_begin_attempt(arena);
  make_string_dfa(arena, parts, alternative, false);
  if (ng_end_attempt(arena, reserve)) {
    compiler->relaxed = true;
    make_string_dfa(arena, parts, alternative, true);
  }
}

static int by_text(const void *a, const void *b) {
  return strcmp(((const struct ng_literal *)a)->text, ((const struct ng_literal *)b)->text);
}

void ng_sort_literals(struct ng_alternative *alternative) {
  size_t kept = 0;
  qsort(alternative->literals, alternative->count, sizeof *alternative->literals, by_text);
  for (size_t i = 0; i < alternative->count; i++)
    if (!kept || by_text(&alternative->literals[kept - 1], &alternative->literals[i]))
      alternative->literals[kept++] = alternative->literals[i];
  alternative->count = kept;
}

const struct ng_literal *ng_find_literal(const struct ng_alternative *alternative,
                                         const char *text) {
  return alternative->count ? bsearch(&(struct ng_literal){.text = text}, alternative->literals,
                                      alternative->count, sizeof *alternative->literals, by_text)
                            : NULL;
}

struct ng_literal ng_literal_of(struct ng_arena *arena, const struct ng_json *json) {
  struct ng_buffer buffer = {0};
  ng_json_write(&buffer, json);
  const char *text = ng_arena_keep(arena, &buffer);
  return (struct ng_literal){text ? text : "", text ? ng_json_hash(text, buffer.size) : 0, json,
                             NULL};
}

void ng_keep_literals(struct ng_arena *arena, struct ng_alternative *alternative,
                      struct ng_buffer *list) {
  alternative->literals = ng_arena_keep(arena, list);
  alternative->count = alternative->literals ? list->size / sizeof *alternative->literals : 0;
  if (alternative->literals)
    ng_sort_literals(alternative);
}

bool ng_alternative_allows(const struct ng_alternative *alternative, const struct ng_json *value) {
  if (value->type != alternative->type)
    return false;
  if (value->type != NG_JSON_STRING)
    return value->type != NG_JSON_NUMBER ||
           ng_range_has(alternative->range, value->text, value->size);
  size_t count = 0;
  uint16_t state = 0;
  for (size_t at = 0; at < value->size && state != NG_UNREACHABLE; count++) {
    struct ng_character next = ng_utf8_decode(value->text + at, value->size - at);
    if (alternative->dfa)
      state = ng_dfa_step(alternative->dfa, state,
                          (struct ng_code_range){(uint32_t)next.code, (uint32_t)next.code},
                          (struct ng_lengths){0, NG_UNREACHABLE});
    at += next.size;
  }
  return count >= alternative->least && count <= alternative->most && state != NG_UNREACHABLE &&
         (!alternative->dfa || !alternative->dfa->distance[state]);
}

/* Returns whether every enum and const of the parts includes the value with this hash. The keyword
 * `source`, from which the value was taken, is not searched again. */
static bool is_listed(struct ng_arena *arena, const struct ng_parts *parts,
                      const struct ng_json *source, uint64_t hash) {
  NG_EACH(part, parts) {
    const struct ng_json *only = ng_json_get(part->schema, "const"),
                         *list = ng_json_get(part->schema, "enum");
    const struct ng_json *item = list && list != source ? list->first : NULL;
    while (item && !*arena->error && ng_literal_of(arena, item).hash != hash)
      item = item->next;
    if ((list && list != source && !item) || (only && ng_literal_of(arena, only).hash != hash))
      return false;
  }
  return true;
}

/* Gives the alternative an exception for each value of its type in a negated enum or const. */
static void read_exceptions(struct ng_arena *arena, const struct ng_parts *parts,
                            struct ng_alternative *alternative) {
  NG_EACH(part, parts) {
    NG_EACH_JSON(value, ng_json_get(part->schema, NG_EXCEPT))
      if (alternative->type == NG_JSON_NULL || alternative->type == value->type)
        add_exception(arena, alternative, ng_literal_of(arena, value).hash, NULL);
  }
}

/* Returns a new alternative for one type, linked before `next`, or NULL on an error. `types` is the
 * set of all allowed types, which tells integers from other numbers. */
static struct ng_alternative *alternative_of(struct ng_compiler *compiler,
                                             const struct ng_parts *parts, enum ng_json_type type,
                                             unsigned types, struct ng_alternative *next) {
  struct ng_alternative *alternative = ng_arena_alloc(compiler->arena, 1, sizeof *alternative);
  if (!alternative)
    return NULL;
  *alternative = (struct ng_alternative){.next = next, .type = type};
  if (type == NG_JSON_NUMBER)
    ng_read_number(compiler->arena, parts, alternative, !(types & 1 << NG_JSON_NUMBER));
  else if (type == NG_JSON_STRING)
    read_string(compiler, parts, alternative);
  else if (type == NG_JSON_ARRAY)
    ng_read_array(compiler, parts, alternative);
  else if (type == NG_JSON_OBJECT)
    ng_read_object(compiler, parts, alternative);
  read_exceptions(compiler->arena, parts, alternative);
  alternative->inexpressible = !compiler->ignores_inexpressible &&
                               ng_find_any(parts, (const char *[]){NG_INEXPRESSIBLE, NULL});
  return *compiler->arena->error ? NULL : alternative;
}

/* Returns whether a candidate for the list of literals `list` satisfies the parts' other keywords.
 * The alternatives that follow `list` hold those keywords, one for each type. */
static bool is_allowed(struct ng_arena *arena, const struct ng_parts *parts, unsigned types,
                       const struct ng_alternative *list, const struct ng_literal *literal) {
  const struct ng_json *value = literal->json;
  size_t size = strlen(literal->text);
  bool allowed = value->type < NG_JSON_NUMBER && types >> value->type & 1;
  for (const struct ng_alternative *alternative = list->next; alternative;
       alternative = alternative->next)
    allowed |= ng_alternative_allows(alternative, value) &&
               !ng_is_excepted(alternative, literal->text, size);
  if (allowed && value->type >= NG_JSON_ARRAY) {
    const struct ng_json *clash =
        ng_find_any(parts, value->type == NG_JSON_ARRAY ? of_arrays : of_objects);
    if (clash)
      ng_schema_unsupported(arena, clash,
                            "%s is not supported beside an enum or const of that type", clash->key);
  }
  return allowed && !ng_is_excepted(list, literal->text, size);
}

/* Fills in a list of literals. The candidates are the values of `source`, which is an enum or a
 * const, or if that is NULL they are null, true and false. Only those that all parts allow are
 * kept. */
static void list_literals(struct ng_arena *arena, const struct ng_parts *parts,
                          const struct ng_json *source, unsigned types,
                          struct ng_alternative *alternative) {
  static struct ng_json words[] = {{NG_JSON_NULL, .text = "null", .size = 4, .next = &words[1]},
                                   {NG_JSON_BOOLEAN, .text = "true", .size = 4, .next = &words[2]},
                                   {NG_JSON_BOOLEAN, .text = "false", .size = 5}};
  struct ng_buffer list = {0};
  bool alone = source && strcmp(source->key, "const") == 0;
  const struct ng_json *first = source ? source->first : words;
  for (const struct ng_json *value = alone ? source : first; value && !*arena->error;
       value = alone ? NULL : value->next) {
    struct ng_literal literal = ng_literal_of(arena, value);
    if (!*arena->error && is_allowed(arena, parts, types, alternative, &literal) &&
        is_listed(arena, parts, source, literal.hash))
      ng_buffer_append(&list, &literal, sizeof literal);
  }
  ng_keep_literals(arena, alternative, &list);
  alternative->exceptions = NULL;
}

struct ng_alternative *ng_make_alternatives(struct ng_compiler *compiler,
                                            const struct ng_parts *parts) {
  struct ng_arena *arena = compiler->arena;
  unsigned types = NG_ALL_TYPES;
  NG_EACH(part, parts) {
    ng_keyword(arena, part->schema, "enum", NG_JSON_ARRAY);
    types &= ng_json_get(part->schema, "type")
                 ? ng_type_bits(arena, ng_json_get(part->schema, "type"))
                 : NG_ALL_TYPES;
  }
  const struct ng_json *source = ng_find_any(parts, (const char *[]){"const", "enum", NULL});
  /* A schema that has `properties` and no `type` is meant for an object, although the standard
   * would allow any other type too. The same goes for `items` and arrays. */
  unsigned meant = (ng_find_any(parts, of_objects) ? 1U << NG_JSON_OBJECT : 0) |
                   (ng_find_any(parts, of_arrays) ? 1U << NG_JSON_ARRAY : 0);
  bool inferred = types == NG_ALL_TYPES && meant && !source;
  types = inferred ? meant : types;
  struct ng_alternative *alternatives = NULL;
  for (enum ng_json_type type = NG_JSON_NUMBER; type <= NG_JSON_OBJECT; type++)
    if (types & (type == NG_JSON_NUMBER ? NG_INTEGER : 1U << type) &&
        (alternatives = alternative_of(compiler, parts, type, types, alternatives)))
      alternatives->inferred = inferred;
  if ((source || types & (1 << NG_JSON_NULL | 1 << NG_JSON_BOOLEAN)) &&
      (alternatives = alternative_of(compiler, parts, NG_JSON_NULL, types, alternatives))) {
    list_literals(arena, parts, source, types, alternatives);
    alternatives->next = source ? NULL : alternatives->next;
  }
  return *arena->error ? NULL : alternatives;
}
