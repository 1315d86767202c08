/* Jinja's filters, the methods of mappings, and the global functions, which jinja.c calls by
 * name. Filters on strings mostly defer to the methods in jinja_strings.c. */
#include "jinja_library.h"

#include "../../../runtime/prompt/call_syntax.h"
#include "../../../runtime/support/names.h"

#include <string.h>

static struct datum new_generator(struct jinja *jinja) {
  struct datum list = new_container(jinja, LIST);
  list.variety = GENERATOR;
  return list;
}

static struct items arguments_after(const struct items *arguments, size_t count) {
  return count < arguments->count
             ? (struct items){arguments->at + count, arguments->count - count, NULL}
             : (struct items){0};
}

/* `path` is an attribute's name, or several with dots between; undefined for the item itself. */
static struct datum follow(struct jinja *jinja, struct datum item, struct datum path) {
  for (const char *at = path.type ? characters_of(jinja, path) : ""; *at; at += *at == '.') {
    size_t size = strcspn(at, ".");
    item = item_of(jinja, item, part_of(jinja, path, at, size));
    at += size;
  }
  return item;
}

static struct datum filter_length(struct call call) {
  return length_of(call.jinja, call.self);
}

static struct datum filter_default(struct call call) {
  struct datum other = argument(call.arguments, 0, "default_value");
  bool also_false = is_true(argument(call.arguments, 1, "boolean"));
  if (call.self.type && (!also_false || is_true(call.self)))
    return call.self;
  return call.arguments->count ? other : string_datum("");
}

static struct datum filter_string(struct call call) {
  struct datum string = as_string(call.jinja, call.self);
  if (*call.name == 'e')
    return escape_html(call.jinja, string);
  string.variety = equal(call.name, "safe") ? MARKUP : string.variety;
  return string;
}

static struct datum filter_by_method(struct call call) {
  struct datum string = as_string(call.jinja, call.self);
  if (equal(call.name, "replace"))
    string.variety = USUAL;
  /* The filter and the method differ on where a word starts. */
  if (equal(call.name, "title") && string.text[strspn(string.text, "abcdefghijklmnopqrstuvwxyz ")])
    give_up(call.jinja, "'title' on anything but lower-case ASCII words");
  return call_string_method(call.jinja, equal(call.name, "trim") ? "strip" : call.name, string,
                            call.arguments);
}

static struct datum filter_json(struct call call) {
  return to_json(call.jinja, call.self, call.arguments);
}

static struct datum filter_integer(struct call call) {
  enum { MAX_DIGITS = 9 };
  if (call.self.type != STRING)
    return call.self.type == INTEGER ? call.self : integer(number_of(call.jinja, call.self));
  const char *digits = characters_of(call.jinja, call.self);
  if (call.self.from_message || digits[strspn(digits, "0123456789")] || strlen(digits) > MAX_DIGITS)
    give_up(call.jinja, "'int' on this string or on the date");
  return (struct datum){INTEGER, .constant = true, .number = strtol(digits, NULL, 10)};
}

static struct datum filter_list(struct call call) {
  return as_list(call.jinja, call.self);
}

static struct datum filter_end(struct call call) {
  struct datum whole = call.self.type == STRING ? call.self : as_list(call.jinja, call.self);
  return item_of(call.jinja, whole, integer(equal(call.name, "first") ? 0 : -1));
}

static struct datum filter_reverse(struct call call) {
  if (call.self.type == STRING)
    give_up(call.jinja, "reversing a string");
  const struct items *items = as_list(call.jinja, call.self).items;
  struct datum reversed = new_generator(call.jinja);
  for (size_t i = items->count; i-- > 0;)
    add_item(call.jinja, reversed, items->at[i].value);
  return reversed;
}

static struct datum filter_map(struct call call) {
  const struct items *items = as_list(call.jinja, call.self).items;
  struct items rest = arguments_after(call.arguments, 1);
  struct datum mapped = new_generator(call.jinja), filter = argument(call.arguments, 0, "");
  struct datum otherwise = argument(call.arguments, SIZE_MAX, "default");
  go_deeper(call.jinja);
  for (size_t i = 0; i < items->count; i++) {
    struct datum item = items->at[i].value;
    if (filter.type)
      item = apply_filter(call.jinja, characters_of(call.jinja, filter), item, &rest);
    else
      item = follow(call.jinja, item, argument(call.arguments, SIZE_MAX, "attribute"));
    add_item(call.jinja, mapped, item.type ? item : otherwise);
  }
  call.jinja->depth--;
  return mapped;
}

static struct datum filter_join(struct call call) {
  const struct items *items = as_list(call.jinja, call.self).items;
  struct datum parts = new_container(call.jinja, LIST);
  for (size_t i = 0; i < items->count; i++)
    add_item(call.jinja, parts,
             follow(call.jinja, items->at[i].value, argument(call.arguments, 1, "attribute")));
  return join_items(call.jinja, parts, argument(call.arguments, 0, "d"));
}

static struct datum filter_select(struct call call) {
  struct jinja *jinja = call.jinja;
  bool by_attribute = ends_with(call.name, "attr");
  struct datum path = by_attribute ? argument(call.arguments, 0, "") : (struct datum){0};
  struct datum test = argument(call.arguments, by_attribute, ""), kept = new_generator(jinja);
  const struct items *items = is_true(call.self) ? as_list(jinja, call.self).items : kept.items;
  for (size_t i = 0; i < items->count; i++) {
    struct datum tested = follow(jinja, items->at[i].value, path);
    bool passes = test.type ? passes_test(jinja, characters_of(jinja, test), tested,
                                          argument(call.arguments, by_attribute + 1U, ""))
                            : is_true(tested);
    if (passes == starts_with(call.name, "select"))
      add_item(jinja, kept, items->at[i].value);
  }
  return kept;
}

/* A mapping's items, keys or values. */
static struct datum list_members(struct call call) {
  struct datum list = new_container(call.jinja, LIST);
  list.variety = TUPLE; /* Python does not print it as a list */
  if (call.self.type != MAPPING && call.self.type != UNDEFINED)
    give_up(call.jinja, "listing the items of a value that is not a mapping");
  for (size_t i = 0; call.self.type && i < call.self.items->count; i++) {
    struct item member = call.self.items->at[i];
    struct datum item = equal(call.name, "keys") ? member.key : member.value;
    if (equal(call.name, "items")) {
      item = new_container(call.jinja, LIST);
      item.variety = TUPLE;
      add_item(call.jinja, item, member.key);
      add_item(call.jinja, item, member.value);
    }
    add_item(call.jinja, list, item);
  }
  return list;
}

static struct datum filter_items(struct call call) {
  struct datum pairs = list_members(call);
  pairs.variety = GENERATOR;
  return pairs;
}

static bool sorts_before(struct jinja *jinja, struct datum a, struct datum b) {
  const char *left = characters_of(jinja, a), *right = characters_of(jinja, b);
  size_t same = 0;
  int order = ng_compare_keys(left, right, &same);
  if ((uint8_t)left[same] > '~' && (uint8_t)right[same] > '~')
    give_up(jinja, "'dictsort' on keys that differ only outside ASCII");
  return order < 0;
}

/* A stable sort by key, which ignores case. */
static struct datum filter_dictsort(struct call call) {
  if (call.self.type != MAPPING)
    raise_error(call.jinja, "'dictsort' on a value that is not a mapping");
  struct datum pairs = list_members((struct call){call.jinja, "items", call.self, call.arguments});
  struct item *at = pairs.items->at;
  for (size_t i = 1; i < pairs.items->count; i++)
    for (size_t j = i; j && sorts_before(call.jinja, at[j].value.items->at->value,
                                         at[j - 1].value.items->at->value);
         j--) {
      struct item later = at[j - 1];
      at[j - 1] = at[j];
      at[j] = later;
    }
  pairs.variety = USUAL;
  return pairs;
}

static struct datum filter_extreme(struct call call) {
  const struct items *items = as_list(call.jinja, call.self).items;
  const char *better = equal(call.name, "min") ? "<" : ">";
  struct datum best = argument(items, 0, "");
  for (size_t i = 1; i < items->count; i++)
    if (operate(call.jinja, better, items->at[i].value, best).number)
      best = items->at[i].value;
  return best;
}

struct datum apply_filter(struct jinja *jinja, const char *name, struct datum self,
                          const struct items *arguments) {
  static const struct builtin filters[] = {
      {"trim replace upper lower capitalize title", 3, filter_by_method},
      {"length count", 0, filter_length},
      {"tojson", 4, filter_json},
      {"default d", 2, filter_default},
      {"string safe escape e", 0, filter_string},
      {"int", 0, filter_integer},
      {"list", 0, filter_list},
      {"first last", 0, filter_end},
      {"reverse", 0, filter_reverse},
      {"map", SIZE_MAX, filter_map},
      {"join", 2, filter_join},
      {"select reject selectattr rejectattr", 3, filter_select},
      {"items", 0, filter_items},
      {"dictsort", 0, filter_dictsort},
      {"min max", 0, filter_extreme}};
  for (size_t i = 0; i < COUNT(filters); i++)
    if (ng_is_listed(name, filters[i].names) && arguments->count <= filters[i].most_arguments)
      return filters[i].run((struct call){jinja, name, self, arguments});
  give_up(jinja, format("the filter %.30s", name));
}

struct datum call_method(struct jinja *jinja, const char *name, struct datum self,
                         const struct items *arguments) {
  if (self.type == UNDEFINED || self.type == NONE)
    raise_error(jinja, "calling a method of an undefined value or of none");
  if (self.type == STRING)
    return call_string_method(jinja, name, self, arguments);
  if (self.type != MAPPING || !ng_is_listed(name, "get items keys values"))
    give_up(jinja, format("the method %.30s", name));
  if (!equal(name, "get"))
    return list_members((struct call){jinja, name, self, arguments});
  const struct datum *found = find_member(jinja, self.items, argument(arguments, 0, ""));
  if (found)
    return *found;
  return arguments->count > 1 ? argument(arguments, 1, "") : (struct datum){.type = NONE};
}

static struct datum count_up(struct jinja *jinja, const struct items *arguments) {
  struct datum list = new_container(jinja, LIST);
  bool has_start = arguments->count > 1;
  int64_t first = has_start ? number_of(jinja, argument(arguments, 0, "")) : 0;
  int64_t end = number_of(jinja, argument(arguments, has_start, ""));
  int64_t step = arguments->count > 2 ? number_of(jinja, argument(arguments, 2, "")) : 1;
  list.variety = TUPLE; /* Python does not print it as a list */
  note_number(jinja, argument(arguments, has_start, ""));
  for (int64_t i = first; step > 0 ? i < end : i > end; i += step)
    add_item(jinja, list, integer(i));
  return list;
}

static struct datum gather(struct jinja *jinja, enum datum_type type,
                           const struct items *arguments) {
  struct datum gathered = new_container(jinja, type);
  for (size_t i = 0; i < arguments->count; i++) {
    struct item given = arguments->at[i];
    if (!given.key.type && given.value.type != MAPPING)
      give_up(jinja, "making a mapping from a value that is not one");
    const struct items *members =
        given.key.type ? &(struct items){&given, 1, NULL} : given.value.items;
    for (size_t j = 0; j < members->count; j++)
      put_member(jinja, gathered.items, members->at[j].key, members->at[j].value);
  }
  return gathered;
}

/* strftime_now(). The generated program formats the date when it runs, so only conversions that
 * every C library has are allowed. */
static struct datum today(struct jinja *jinja, struct datum pattern) {
  const char *text = characters_of(jinja, pattern);
  bool portable = !pattern.from_message && strlen(text) < NG_DATE_FORMAT_BYTES &&
                  !strstr(text, NG_PLACEHOLDER_DATE);
  for (const char *at = text; portable && (at = strchr(at, '%')); at += 2)
    if (!(portable = at[1] && strchr("aAbBdHIjmMpSyYZ%", at[1])))
      break;
  if (!portable)
    give_up(jinja, "this format of a date");
  struct text_start start = start_text(jinja);
  write_text(jinja, NG_PLACEHOLDER_DATE);
  write_text(jinja, text);
  write_text(jinja, NG_PLACEHOLDER_DATE);
  return end_text(jinja, start);
}

struct datum call_function(struct jinja *jinja, const char *name, const struct items *arguments) {
  if (equal(name, "raise_exception"))
    raise_error(jinja, as_string(jinja, argument(arguments, 0, "message")).text);
  if (equal(name, "range"))
    return count_up(jinja, arguments);
  if (equal(name, "strftime_now"))
    return today(jinja, argument(arguments, 0, "format"));
  if (!equal(name, "dict") && !equal(name, "namespace"))
    give_up(jinja, "calling a method apart from its value");
  return gather(jinja, equal(name, "dict") ? MAPPING : NAMESPACE, arguments);
}
