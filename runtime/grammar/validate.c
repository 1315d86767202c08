/* A JSON Schema validator for a tool's finished arguments. It runs only if the tool's grammar had
 * to leave something unenforced, such as `contains` or a back-reference, and it then interprets the
 * whole schema. It is conservative: a value that cannot be checked is reported just as an invalid
 * one is. */
#include "../support/utf8.h"
#include "compiler.h"

/* The deepest that subschemas may be applied within one another, which bounds the stack. */
enum { MAX_DEPTH = 256 };

/* Three-valued logic: "and" is the lesser of two verdicts, and "or" the greater. */
enum verdict { INVALID, UNKNOWN, VALID };

/* One application of a schema to a value. */
struct check {
  struct ng_compiler *compiler;
  const struct ng_json *schema, *value;
  /* Where failing values are listed. It is NULL where a failure need not make the arguments
   * invalid, as in a branch of anyOf. */
  struct ng_buffer *offsets;
  /* For each child of the value, whether some keyword has evaluated it. It is NULL unless an
   * unevaluatedItems or unevaluatedProperties keyword needs to know. */
  bool *evaluated;
  const struct check *outer; /* the check that led to this one */
  size_t depth;
};

static enum verdict validate(struct check check);

static enum verdict verdict_of(bool valid) {
  return valid ? VALID : INVALID;
}

static enum verdict both(enum verdict a, enum verdict b) {
  return a < b ? a : b;
}

static enum verdict opposite(enum verdict verdict) {
  return (enum verdict)(VALID - verdict);
}

/* How many of some checks had each verdict. */
struct tally {
  size_t of[VALID + 1];
};

/* Decides whether the number of valid checks is from `least` to `most`, allowing for the checks
 * whose verdict is unknown. */
static enum verdict count_within(struct tally tally, size_t least, size_t most) {
  size_t sure = tally.of[VALID], possible = sure + tally.of[UNKNOWN];
  if (possible < least || sure > most)
    return INVALID;
  return sure >= least && possible <= most ? VALID : UNKNOWN;
}

static const struct ng_json *keyword(const struct check *check, const char *name,
                                     enum ng_json_type type) {
  return ng_keyword(check->compiler->arena, check->schema, name, type);
}

/* Applies another schema to the same value. */
static enum verdict apply(struct check check, const struct ng_json *schema) {
  check.schema = schema;
  return validate(check);
}

/* Applies another schema to the same value, without listing any failure. */
static enum verdict apply_quietly(struct check check, const struct ng_json *schema) {
  check.offsets = NULL;
  return apply(check, schema);
}

static enum verdict apply_to_child(struct check check, const struct ng_json *schema,
                                   const struct ng_json *child, size_t index) {
  if (schema && check.evaluated)
    check.evaluated[index] = true;
  check.value = child;
  check.evaluated = NULL;
  return apply(check, schema);
}

static enum verdict check_count(const struct check *check, size_t count, const char *least,
                                const char *most) {
  struct ng_alternative alternative = {0};
  ng_read_counts(check->compiler->arena, &(struct ng_parts){.schema = check->schema}, &alternative,
                 least, most);
  return verdict_of(count >= alternative.least && count <= alternative.most);
}

static enum verdict check_pattern(struct ng_arena *arena, const char *pattern, size_t size,
                                  const struct ng_json *string) {
  size_t reserve = ng_begin_attempt(arena);
  bool found = ng_search(arena, pattern, size, string);
  return ng_end_attempt(arena, reserve) ? UNKNOWN : verdict_of(found);
}

static enum verdict check_string(const struct check *check) {
  struct ng_arena *arena = check->compiler->arena;
  const struct ng_json *string = check->value, *pattern = keyword(check, "pattern", NG_JSON_STRING);
  const char *format = ng_format_pattern(ng_json_get(check->schema, "format"));
  size_t length = 0;
  for (size_t at = 0; at < string->size && ng_arena_spend(arena, 1); length++)
    at += ng_utf8_decode(string->text + at, string->size - at).size;
  enum verdict verdict = check_count(check, length, "minLength", "maxLength");
  if (pattern)
    verdict = both(verdict, check_pattern(arena, pattern->text, pattern->size, string));
  return format ? both(verdict, check_pattern(arena, format, strlen(format), string)) : verdict;
}

static enum verdict check_number(const struct check *check, bool integer) {
  struct ng_arena *arena = check->compiler->arena;
  const struct ng_json *number = check->value;
  struct ng_alternative alternative = {0};
  size_t reserve = ng_begin_attempt(arena);
  ng_read_number(arena, &(struct ng_parts){.schema = check->schema}, &alternative, integer);
  if (ng_end_attempt(arena, reserve) || *arena->error)
    return UNKNOWN;
  if (ng_range_has(alternative.range, number->text, number->size))
    return VALID;
  return ng_range_may_have(alternative.range, number->text, number->size) ? UNKNOWN : INVALID;
}

/* Returns whether a JSON text may hold a number of more than 15 digits. ng_json_hash ignores the
 * digits after those, so equal hashes then do not prove equal values. */
static bool has_long_number(const char *text) {
  for (; *text; text++)
    if (strspn(text, "0123456789.") > 15)
      return true;
  return false;
}

static enum verdict compare(struct ng_literal a, struct ng_literal b) {
  if (a.hash != b.hash)
    return INVALID;
  return strcmp(a.text, b.text) != 0 && (has_long_number(a.text) || has_long_number(b.text))
             ? UNKNOWN
             : VALID;
}

/* Checks enum and const. */
static enum verdict check_listed(const struct check *check) {
  struct ng_arena *arena = check->compiler->arena;
  const struct ng_json *only = ng_json_get(check->schema, "const"),
                       *list = keyword(check, "enum", NG_JSON_ARRAY);
  if (!only && !list)
    return VALID;
  struct ng_literal value = ng_literal_of(arena, check->value);
  struct tally tally = {0};
  for (const struct ng_json *item = ng_first(list); item && !tally.of[VALID] && !*arena->error;
       item = item->next)
    tally.of[compare(value, ng_literal_of(arena, item))]++;
  return both(list ? count_within(tally, 1, SIZE_MAX) : VALID,
              only ? compare(value, ng_literal_of(arena, only)) : VALID);
}

static enum verdict check_unique(const struct check *check) {
  struct ng_arena *arena = check->compiler->arena;
  uint64_t *hashes = ng_arena_alloc(arena, check->value->size, sizeof *hashes);
  size_t count = 0;
  for (const struct ng_json *item = check->value->first; item && ng_arena_spend(arena, count);
       item = item->next, count++) {
    hashes[count] = ng_literal_of(arena, item).hash;
    for (size_t i = 0; i < count; i++)
      if (hashes[i] == hashes[count])
        return INVALID;
  }
  return VALID;
}

static enum verdict check_contains(struct check check, const struct ng_json *schema) {
  struct ng_alternative bounds = {.least = !keyword(&check, "minContains", NG_JSON_NUMBER)};
  ng_read_counts(check.compiler->arena, &(struct ng_parts){.schema = check.schema}, &bounds,
                 "minContains", "maxContains");
  bool *evaluated = check.evaluated;
  struct tally tally = {0};
  size_t index = 0;
  check.offsets = NULL;
  check.evaluated = NULL;
  for (const struct ng_json *item = check.value->first; item; item = item->next, index++) {
    enum verdict verdict = apply_to_child(check, schema, item, index);
    tally.of[verdict]++;
    if (evaluated && verdict == VALID)
      evaluated[index] = true;
  }
  return count_within(tally, bounds.least, bounds.most);
}

static enum verdict check_array(const struct check *check) {
  const struct ng_json *contained = ng_json_get(check->schema, "contains");
  enum verdict verdict = check_count(check, check->value->size, "minItems", "maxItems");
  if (ng_json_is_true(keyword(check, "uniqueItems", NG_JSON_BOOLEAN)))
    verdict = both(verdict, check_unique(check));
  return contained ? both(verdict, check_contains(*check, contained)) : verdict;
}

static struct ng_json name_of(const struct ng_json *member) {
  return (struct ng_json){NG_JSON_STRING, member->offset, member->key, .size = member->key_size};
}

static enum verdict check_object(const struct check *check) {
  const struct ng_json *object = check->value;
  enum verdict verdict = check_count(check, object->size, "minProperties", "maxProperties");
  for (const struct ng_json *key = ng_first(keyword(check, "required", NG_JSON_ARRAY));
       key && ng_arena_spend(check->compiler->arena, object->size); key = key->next)
    verdict =
        both(verdict, verdict_of(key->type == NG_JSON_STRING && ng_json_get(object, key->text)));
  return verdict;
}

/* Checks the keywords whose failure is blamed on the value itself, and not on one of its
 * children. */
static enum verdict check_value(const struct check *check) {
  const struct ng_json *type = ng_json_get(check->schema, "type");
  unsigned types = type ? ng_type_bits(check->compiler->arena, type) : NG_ALL_TYPES;
  enum ng_json_type own = check->value->type;
  if (!(types & (own == NG_JSON_NUMBER ? NG_INTEGER : 1U << own)))
    return INVALID;
  enum verdict verdict = check_listed(check);
  if (own == NG_JSON_NUMBER)
    return both(verdict, check_number(check, !(types >> NG_JSON_NUMBER & 1)));
  if (own == NG_JSON_STRING)
    return both(verdict, check_string(check));
  if (own == NG_JSON_ARRAY)
    return both(verdict, check_array(check));
  return own == NG_JSON_OBJECT ? both(verdict, check_object(check)) : verdict;
}

static enum verdict check_branches(const struct check *check, const char *name, size_t most) {
  const struct ng_json *list = keyword(check, name, NG_JSON_ARRAY);
  struct tally tally = {0};
  NG_EACH_JSON(branch, list)
    tally.of[apply_quietly(*check, branch)]++;
  return list ? count_within(tally, 1, most) : VALID;
}

/* Checks anyOf, oneOf, not and the conditional keywords. No single subschema is to blame when one
 * of those fails, so the failure is listed for the value as a whole. */
static enum verdict check_choices(struct check check) {
  const struct ng_json *negated = ng_json_get(check.schema, "not");
  enum verdict verdict = check_branches(&check, "anyOf", SIZE_MAX);
  verdict = both(verdict, check_branches(&check, "oneOf", 1));
  verdict = both(verdict, apply_quietly(check, ng_conditions(check.compiler, check.schema)));
  check.evaluated = NULL;
  return negated ? both(verdict, opposite(apply_quietly(check, negated))) : verdict;
}

/* Lists `value` among the failures unless the verdict is VALID. Returns the verdict. */
static enum verdict report(const struct check *check, const struct ng_json *value,
                           enum verdict verdict) {
  if (verdict != VALID && check->offsets &&
      ng_arena_spend(check->compiler->arena, sizeof value->offset))
    ng_buffer_append(check->offsets, &value->offset, sizeof value->offset);
  return verdict;
}

static enum verdict apply_references(const struct check *check) {
  struct ng_arena *arena = check->compiler->arena;
  size_t reserve = ng_begin_attempt(arena);
  const struct ng_json *referred = ng_referred(check->compiler, check->schema);
  bool unknown = ng_end_attempt(arena, reserve) || ng_json_get(check->schema, "$dynamicRef") ||
                 ng_json_get(check->schema, "$recursiveRef");
  return both(report(check, check->value, unknown ? UNKNOWN : VALID), apply(*check, referred));
}

static enum verdict apply_to_member(const struct check *check, const struct ng_json *member,
                                    size_t index) {
  struct ng_arena *arena = check->compiler->arena;
  const struct ng_json *properties = keyword(check, "properties", NG_JSON_OBJECT);
  const struct ng_json *declared = properties && ng_arena_spend(arena, properties->size)
                                       ? ng_json_get(properties, member->key)
                                       : NULL;
  struct ng_json name = name_of(member);
  struct check of_name = {check->compiler, ng_json_get(check->schema, "propertyNames"), &name,
                          check->offsets, .depth = check->depth};
  enum verdict verdict = both(validate(of_name), apply_to_child(*check, declared, member, index));
  bool additional = !declared;
  for (const struct ng_json *entry = ng_first(keyword(check, "patternProperties", NG_JSON_OBJECT));
       entry && !*arena->error; entry = entry->next) {
    enum verdict matches = check_pattern(arena, entry->key, entry->key_size, &name);
    additional &= matches == INVALID;
    if (matches == UNKNOWN)
      verdict = both(verdict, report(check, member, UNKNOWN));
    else if (matches == VALID)
      verdict = both(verdict, apply_to_child(*check, entry, member, index));
  }
  const struct ng_json *rest = ng_json_get(check->schema, "additionalProperties");
  return additional ? both(verdict, apply_to_child(*check, rest, member, index)) : verdict;
}

static enum verdict apply_to_children(const struct check *check,
                                      const struct ng_json *unevaluated) {
  struct ng_arena *arena = check->compiler->arena;
  const struct ng_json *rest = ng_json_get(check->schema, "items"),
                       *prefix = ng_first(keyword(check, "prefixItems", NG_JSON_ARRAY));
  if (rest && rest->type == NG_JSON_ARRAY) { /* as up to draft 7 */
    prefix = rest->first;
    rest = ng_json_get(check->schema, "additionalItems");
  }
  enum verdict verdict = VALID;
  size_t index = 0;
  for (const struct ng_json *child = check->value->first; child && ng_arena_spend(arena, 8);
       child = child->next, index++) {
    if (check->value->type == NG_JSON_OBJECT)
      verdict = both(verdict, apply_to_member(check, child, index));
    else
      verdict = both(verdict, apply_to_child(*check, prefix ? prefix : rest, child, index));
    prefix = prefix ? prefix->next : NULL;
    if (unevaluated && !check->evaluated[index])
      verdict = both(verdict, apply_to_child(*check, unevaluated, child, index));
  }
  return verdict;
}

/* Returns whether a $ref has led back to a schema that is already being applied to this value. */
static bool is_circular(const struct check *check) {
  for (const struct check *outer = check->outer; outer && outer->value == check->value;
       outer = outer->outer)
    if (outer->schema == check->schema)
      return true;
  return false;
}

/* Applies a schema to a value and to its children. A NULL schema allows every value. */
static enum verdict validate(struct check check) {
  struct ng_arena *arena = check.compiler->arena;
  const struct ng_json *schema = check.schema, *value = check.value;
  if (!schema || ng_json_is_true(schema) ||
      (value->type == NG_JSON_NULL && ng_json_is_true(ng_json_get(schema, "nullable"))))
    return VALID;
  if (schema->type != NG_JSON_OBJECT || check.depth++ == MAX_DEPTH || is_circular(&check) ||
      !ng_arena_spend(arena, 64 + 16 * schema->size))
    return report(&check, value, ng_json_is_false(schema) ? INVALID : UNKNOWN);
  const struct check current = check;
  check.outer = &current;
  const struct ng_json *unevaluated = ng_json_get(
      schema, value->type == NG_JSON_ARRAY ? "unevaluatedItems" : "unevaluatedProperties");
  size_t children = value->first ? value->size : 0;
  bool *outer = check.evaluated;
  if ((outer || unevaluated) && !(check.evaluated = ng_arena_alloc(arena, children, sizeof(bool))))
    return UNKNOWN;
  enum verdict verdict = report(&check, value, both(check_value(&check), check_choices(check)));
  verdict = both(verdict, apply_references(&check));
  NG_EACH_JSON(part, keyword(&check, "allOf", NG_JSON_ARRAY))
    verdict = both(verdict, apply(check, part));
  verdict = both(verdict, apply_to_children(&check, unevaluated));
  for (size_t i = 0; outer && verdict == VALID && i < children; i++)
    outer[i] |= check.evaluated[i];
  return verdict;
}

void ng_find_invalid(const struct ng_rule *rule, const struct ng_json *value,
                     struct ng_buffer *offsets) {
  if (!rule->unenforced)
    return;
  struct ng_arena arena = {0};
  struct ng_json_document schema = ng_json_parse(rule->unenforced, strlen(rule->unenforced));
  struct ng_compiler compiler = {
      &arena, .derivations = ng_arena_alloc(&arena, NG_BUCKETS, sizeof(struct ng_derivation *))};
  if (schema.root && compiler.derivations) {
    ng_index_references(&compiler, schema.root);
    validate((struct check){&compiler, schema.root, value, .offsets = offsets});
  }
  /* After an error, any part of the value may have gone unchecked. */
  if (!schema.root || *arena.error)
    ng_buffer_append(offsets, &value->offset, sizeof value->offset);
  free(compiler.symbols.data);
  ng_json_free(&schema);
  ng_arena_free(&arena);
}
