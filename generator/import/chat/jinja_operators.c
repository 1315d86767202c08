/* Operators, subscripts and tests, with Python's semantics: strings are indexed by character,
 * and division rounds down. Comparisons and subscripts record their constants for checks.c. */
#include "jinja_library.h"

#include "../../../runtime/prompt/chat_format.h"
#include "../../../runtime/support/names.h"

#include <string.h>

enum { MAX_NUMBER = 1 << 30 };

static bool contains(struct jinja *jinja, struct datum whole, struct datum wanted) {
  if (whole.type == STRING && wanted.from_message)
    give_up(jinja, "looking for a message in a string");
  if (whole.type == STRING)
    return find_word(jinja, whole.text, note_search(jinja, whole, wanted));
  const struct items *items = as_list(jinja, whole).items;
  for (size_t i = 0; i < items->count; i++)
    if (same_datum(jinja, items->at[i].value, wanted))
      return true;
  return false;
}

static bool is_ordered(struct jinja *jinja, const char *sign, struct datum a, struct datum b) {
  bool same = same_datum(jinja, a, b), less = number_of(jinja, a) < number_of(jinja, b);
  return same ? sign[1] == '=' : less == (*sign == '<');
}

/* As in Python, division rounds down. */
static int64_t calculate(struct jinja *jinja, const char *sign, int64_t a, int64_t b) {
  if (llabs(a) > MAX_NUMBER || llabs(b) > MAX_NUMBER)
    give_up(jinja, "arithmetic on a number this large");
  if (equal(sign, "+") || equal(sign, "-"))
    return *sign == '+' ? a + b : a - b;
  if (equal(sign, "*"))
    return a * b;
  if (b <= 0 || !ng_is_listed(sign, "% //"))
    give_up(jinja, format("'%s' on these values", sign));
  int64_t rest = (a % b + b) % b;
  return *sign == '%' ? rest : (a - rest) / b;
}

static struct datum concatenate(struct jinja *jinja, struct datum a, struct datum b) {
  struct text_start start = start_text(jinja);
  write_datum(jinja, a);
  write_datum(jinja, b);
  return end_text(jinja, start);
}

/* What is added to a string that is marked safe gets escaped. */
static struct datum add_strings(struct jinja *jinja, struct datum a, struct datum b) {
  if (a.type != b.type)
    raise_error(jinja, "adding a string and something else");
  if (!a.variety && !b.variety)
    return concatenate(jinja, a, b);
  struct datum sum = concatenate(jinja, escape_html(jinja, a), escape_html(jinja, b));
  sum.variety = MARKUP;
  return sum;
}

static struct datum add_lists(struct jinja *jinja, struct datum a, struct datum b) {
  struct datum sum = new_container(jinja, LIST);
  sum.variety = a.variety;
  for (size_t i = 0; i < a.items->count; i++)
    add_item(jinja, sum, a.items->at[i].value);
  for (size_t i = 0; i < b.items->count; i++)
    add_item(jinja, sum, b.items->at[i].value);
  return sum;
}

static struct datum repeat(struct jinja *jinja, struct datum string, int64_t times) {
  struct text_start start = start_text(jinja);
  for (int64_t i = 0; i < times; i++)
    write_datum(jinja, string);
  return end_text(jinja, start);
}

struct datum operate(struct jinja *jinja, const char *sign, struct datum a, struct datum b) {
  if (*sign == '~')
    return concatenate(jinja, a, b);
  if (*sign == '=' || *sign == '!')
    return truth(same_datum(jinja, a, b) == (*sign == '='));
  if (equal(sign, "in"))
    return truth(contains(jinja, b, a));
  if (a.type == UNDEFINED || b.type == UNDEFINED)
    raise_error(jinja, "an operand is undefined");
  if (*sign == '<' || *sign == '>')
    return truth(is_ordered(jinja, sign, a, b));
  if (*sign == '+' && (a.type == STRING || b.type == STRING))
    return add_strings(jinja, a, b);
  if (*sign == '+' && a.type == LIST && b.type == LIST)
    return add_lists(jinja, a, b);
  if (equal(sign, "*") && a.type == STRING)
    return repeat(jinja, a, number_of(jinja, b));
  struct datum result = integer(calculate(jinja, sign, number_of(jinja, a), number_of(jinja, b)));
  if (!(result.constant = a.constant && b.constant)) {
    note_number(jinja, a);
    note_number(jinja, b);
  }
  return result;
}

static bool starts_character(char byte) {
  return (byte & 0xC0) != 0x80;
}

struct datum length_of(struct jinja *jinja, struct datum datum) {
  int64_t length = 0;
  if (datum.type == STRING) {
    for (const char *at = characters_of(jinja, datum); *at; at++)
      length += starts_character(*at);
  } else if ((datum.type == LIST && datum.variety != GENERATOR) || datum.type == MAPPING) {
    length = (int64_t)datum.items->count;
  } else if (datum.type != UNDEFINED) {
    raise_error(jinja, "taking the length of a value that has no length");
  }
  return integer(length);
}

static bool has_method(struct datum whole, const char *name) {
  if (whole.type == STRING)
    return is_string_method(name);
  return whole.type == MAPPING && ng_is_listed(name, "get items keys values copy");
}

static struct datum keyed(struct jinja *jinja, struct datum whole, struct datum key) {
  if (whole.type == UNDEFINED)
    raise_error(jinja, "taking an attribute or item of an undefined value");
  bool has_keys = whole.type == MAPPING || whole.type == NAMESPACE;
  const struct datum *found = has_keys ? find_member(jinja, whole.items, key) : NULL;
  return found ? *found : (struct datum){0};
}

struct datum member_of(struct jinja *jinja, struct datum whole, const char *name) {
  return has_method(whole, name) ? (struct datum){FUNCTION, .text = ""}
                                 : keyed(jinja, whole, string_datum(name));
}

static const char *skip_characters(const char *at, int64_t count) {
  for (; count > 0; count--)
    do
      at++;
    while (!starts_character(*at));
  return at;
}

static struct datum substring(struct jinja *jinja, struct datum whole, int64_t first, int64_t end) {
  if (strstr(whole.text, NG_PLACEHOLDER_DATE))
    give_up(jinja, "calculating with the date");
  const char *start = skip_characters(whole.text, first);
  return part_of(jinja, whole, start, (size_t)(skip_characters(start, end - first) - start));
}

struct datum item_of(struct jinja *jinja, struct datum whole, struct datum key) {
  if (key.type != INTEGER || (whole.type != LIST && whole.type != STRING)) {
    struct datum found = keyed(jinja, whole, key);
    return !found.type && key.type == STRING ? member_of(jinja, whole, key.text) : found;
  }
  int64_t length = length_of(jinja, whole).number;
  int64_t index = key.number < 0 ? key.number + length : key.number;
  note_number(jinja, key);
  if (index < 0 || index >= length)
    return (struct datum){0};
  return whole.type == LIST ? whole.items->at[index].value
                            : substring(jinja, whole, index, index + 1);
}

/* Going backwards, a bound lies from -1 to the last item. */
static int64_t bound_of(struct jinja *jinja, struct datum bound, int64_t length, bool backwards,
                        bool low) {
  int64_t least = backwards ? -1 : 0, most = length + least;
  if (bound.type == NONE)
    return low ? least : most;
  int64_t index = number_of(jinja, bound) + (bound.number < 0 ? length : 0);
  note_number(jinja, bound);
  if (index < least)
    return least;
  return index < most ? index : most;
}

struct datum slice_of(struct jinja *jinja, struct datum whole, const struct items *bounds) {
  struct datum stride = bounds->at[2].value;
  int64_t length = length_of(jinja, whole).number;
  int64_t step = stride.type == NONE ? 1 : number_of(jinja, stride);
  int64_t first = bound_of(jinja, bounds->at[0].value, length, step<0, step> 0);
  int64_t end = bound_of(jinja, bounds->at[1].value, length, step < 0, step < 0);
  if (whole.type == STRING && step == 1)
    return substring(jinja, whole, first, end);
  if (whole.type != LIST || !step)
    give_up(jinja, "this slice");
  struct datum slice = new_container(jinja, LIST);
  slice.variety = whole.variety;
  for (int64_t i = first; step > 0 ? i < end : i > end; i += step)
    add_item(jinja, slice, whole.items->at[i].value);
  return slice;
}

bool passes_test(struct jinja *jinja, const char *test, struct datum datum, struct datum operand) {
  enum { COLLECTIONS = 1 << UNDEFINED | 1 << STRING | 1 << LIST | 1 << MAPPING };
  static const struct {
    const char *name;
    int types;
  } kinds[] = {{"defined", ~(1 << UNDEFINED)},
               {"undefined", 1 << UNDEFINED},
               {"none", 1 << NONE},
               {"boolean", 1 << BOOLEAN},
               {"integer", 1 << INTEGER},
               {"number", 1 << INTEGER | 1 << BOOLEAN},
               {"float", 0},
               {"string", 1 << STRING},
               {"mapping", 1 << MAPPING},
               {"iterable", COLLECTIONS},
               {"sequence", COLLECTIONS},
               {"callable", 1 << FUNCTION | 1 << UNDEFINED}};
  static const char *const comparisons[] = {
      "== eq equalto", "!= ne", "< lt lessthan", "<= le", "> gt greaterthan", ">= ge", "in"};
  for (size_t i = 0; i < COUNT(kinds); i++)
    if (equal(test, kinds[i].name))
      return kinds[i].types >> datum.type & 1;
  for (size_t i = 0; i < COUNT(comparisons); i++) {
    const char *words = comparisons[i],
               sign[] = {words[0], (char)(words[1] == ' ' ? 0 : words[1]), 0};
    if (ng_is_listed(test, words))
      return operate(jinja, sign, datum, operand).number;
  }
  if (equal(test, "true") || equal(test, "false"))
    return datum.type == BOOLEAN && datum.number == equal(test, "true");
  if (equal(test, "odd") || equal(test, "even"))
    return operate(jinja, "%", datum, integer(2)).number == equal(test, "odd");
  if (equal(test, "divisibleby"))
    return !operate(jinja, "%", datum, operand).number;
  if (!equal(test, "sameas") || operand.type > BOOLEAN)
    give_up(jinja, format("the test %.30s", test));
  return datum.type == operand.type && datum.number == operand.number;
}
