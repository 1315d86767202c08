/* Evaluates an expression as it parses it, by levels of precedence. An operand that is not needed
 * is parsed with `skipping` set. */
#include "jinja_expression.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NUMBER = 1 << 30, MAX_DIGITS = 9 };
enum { LEVEL_OR, LEVEL_AND, LEVEL_NOT };

static const struct datum undefined;

static size_t name_length(struct jinja *jinja) {
  size_t size = 0;
  jinja->at += strspn(jinja->at, " \t\n");
  while (isalnum((unsigned char)jinja->at[size]) || jinja->at[size] == '_')
    size++;
  return size;
}

bool take_symbol(struct jinja *jinja, const char *symbol) {
  size_t size = name_length(jinja);
  if (!starts_with(jinja->at, symbol) || (size && size != strlen(symbol)))
    return false;
  jinja->at += strlen(symbol);
  return true;
}

void need_symbol(struct jinja *jinja, const char *symbol) {
  if (!take_symbol(jinja, symbol))
    give_up(jinja, format("'%.20s' where '%s' is expected", jinja->at, symbol));
}

const char *take_name(struct jinja *jinja) {
  size_t size = name_length(jinja);
  if (!size)
    give_up(jinja, format("'%.20s' where a name is expected", jinja->at));
  spend_on_jinja(jinja, size + NAME_WORK);
  jinja->at += size;
  return copy(jinja->at - size, size);
}

static struct datum truth(bool holds) {
  return (struct datum){BOOLEAN, .number = holds};
}

static struct datum read_string(struct jinja *jinja) {
  static const char names[] = "nrt\\'\"", meanings[] = "\n\r\t\\'\"";
  struct ng_buffer text = {0};
  for (char quote = jinja->at[-1]; *jinja->at != quote; jinja->at++) {
    const char *byte = jinja->at;
    if (*byte == '\\' && *++jinja->at && strchr(names, *jinja->at))
      byte = meanings + (strchr(names, *jinja->at) - names);
    else if (*byte == '\\' || !*byte) {
      finish(&text);
      give_up(jinja, "this escape in a string");
    }
    append_bytes(&text, byte, 1);
  }
  jinja->at++;
  return string_datum(finish(&text));
}

/* Items up to `close`, each of which may have a name and an equals sign before it. */
static struct datum read_items(struct jinja *jinja, const char *close) {
  struct datum list = new_container(LIST);
  while (!take_symbol(jinja, close)) {
    const char *start = jinja->at, *name = name_length(jinja) ? take_name(jinja) : NULL;
    if (take_symbol(jinja, "==") || !take_symbol(jinja, "=")) {
      jinja->at = start;
      name = NULL;
    }
    spend_on_jinja(jinja, (size_t)length_of(list));
    put_member(list, name, evaluate_jinja(jinja));
    take_symbol(jinja, ",");
  }
  return list;
}

static struct datum call(struct jinja *jinja, const char *name, struct datum self) {
  struct datum arguments = take_symbol(jinja, "(") ? read_items(jinja, ")") : new_container(LIST);
  return jinja->skipping ? undefined : call_builtin(jinja, name, self, arguments);
}

static struct datum read_primary(struct jinja *jinja) {
  if (take_symbol(jinja, "'") || take_symbol(jinja, "\""))
    return read_string(jinja);
  if (take_symbol(jinja, "["))
    return read_items(jinja, "]");
  if (take_symbol(jinja, "(")) {
    struct datum inner = evaluate_jinja(jinja);
    need_symbol(jinja, ")");
    return inner;
  }
  bool negative = take_symbol(jinja, "-");
  const char *name = take_name(jinja), *lower = lower_case(name);
  if (negative || isdigit((unsigned char)*name)) {
    if (name[strspn(name, "0123456789")] || strlen(name) > MAX_DIGITS)
      give_up(jinja, "this number");
    return (struct datum){INTEGER, .number = strtol(name, NULL, 10) * (negative ? -1 : 1)};
  }
  if (equal(lower, "true") || equal(lower, "false") || equal(lower, "none"))
    return (struct datum){*lower == 'n' ? NONE : BOOLEAN, .number = *lower == 't'};
  if (jinja->at[strspn(jinja->at, " ")] == '(')
    return call(jinja, name, undefined);
  for (const struct binding *variable = jinja->variables; variable; variable = variable->next) {
    spend_on_jinja(jinja, 1);
    if (equal(variable->name, name))
      return variable->datum;
  }
  return undefined;
}

static struct datum read_subscript(struct jinja *jinja, struct datum whole) {
  struct datum bounds[3] = {0};
  size_t colons = 0;
  while (!take_symbol(jinja, "]"))
    if (colons < 2 && take_symbol(jinja, ":"))
      colons++;
    else
      bounds[colons] = evaluate_jinja(jinja);
  if (jinja->skipping)
    return undefined;
  return colons ? slice_of(jinja, whole, bounds) : item_of(jinja, whole, bounds[0]);
}

static struct datum read_postfixes(struct jinja *jinja) {
  for (struct datum datum = read_primary(jinja);;) {
    if (take_symbol(jinja, "[")) {
      datum = read_subscript(jinja, datum);
    } else if (take_symbol(jinja, "|")) {
      datum = call(jinja, take_name(jinja), datum);
    } else if (take_symbol(jinja, ".")) {
      const char *name = take_name(jinja);
      datum = *jinja->at == '(' || jinja->skipping ? call(jinja, name, datum)
                                                   : item_of(jinja, datum, string_datum(name));
    } else if (take_symbol(jinja, "is")) {
      bool negated = take_symbol(jinja, "not");
      const char *test = take_name(jinja);
      datum = truth(!jinja->skipping && passes_test(jinja, datum, test) != negated);
    } else {
      return datum;
    }
  }
}

static int64_t calculate(char sign, int64_t a, int64_t b) {
  if (sign == '+')
    return a + b;
  if (sign == '-')
    return a - b;
  if (sign == '*')
    return a * b;
  return (a % b + b) % b; /* as in Python, never negative */
}

static struct datum combine(struct jinja *jinja, const char *sign, struct datum a, struct datum b) {
  if (*sign == '~' || (*sign == '+' && a.type == STRING && b.type == STRING)) {
    const char *text = format("%s%s", as_string(jinja, a).text, as_string(jinja, b).text);
    spend_on_jinja(jinja, strlen(text));
    return (struct datum){STRING, .text = text, .said = a.said || b.said};
  }
  if (sign[0] == '=' || sign[0] == '!')
    return truth(same_datum(jinja, a, b) == (*sign == '='));
  if (*sign == 'i' || *sign == 'n')
    return truth(contains(jinja, b, a) == (*sign == 'i'));
  if (a.type != INTEGER || b.type != INTEGER || llabs(a.number) > MAX_NUMBER ||
      llabs(b.number) > MAX_NUMBER || (*sign == '%' && b.number <= 0))
    give_up(jinja, format("'%s' on these values", sign));
  if (*sign == '<' || *sign == '>')
    return truth(a.number == b.number ? sign[1] == '=' : (a.number < b.number) == (*sign == '<'));
  return (struct datum){INTEGER, .number = calculate(*sign, a.number, b.number)};
}

/* From the loosest. */
static struct datum read_level(struct jinja *jinja, size_t level) {
  static const char *const signs[][9] = {
      {"or"},     {"and"}, {NULL},    {"==", "!=", "<=", ">=", "<", ">", "in", "not"},
      {"+", "-"}, {"~"},   {"*", "%"}};
  if (level == COUNT(signs))
    return read_postfixes(jinja);
  size_t nots = 0;
  while (level == LEVEL_NOT && take_symbol(jinja, "not"))
    nots++;
  struct datum left = read_level(jinja, level + 1);
  for (const char *const *sign = signs[level]; *sign;) {
    if (!take_symbol(jinja, *sign++))
      continue;
    if (equal(sign[-1], "not"))
      need_symbol(jinja, "in");
    bool skipping = jinja->skipping,
         settled = level <= LEVEL_AND && is_true(left) == (level == LEVEL_OR);
    jinja->skipping |= settled;
    struct datum right = read_level(jinja, level + 1);
    jinja->skipping = skipping;
    if (!skipping && !settled)
      left = level <= LEVEL_AND ? right : combine(jinja, sign[-1], left, right);
    sign = signs[level];
  }
  return nots ? truth(is_true(left) != nots % 2) : left;
}

static struct datum read_if(struct jinja *jinja, bool wanted, bool whole) {
  bool skipping = jinja->skipping;
  jinja->skipping |= !wanted;
  struct datum datum = whole ? evaluate_jinja(jinja) : read_level(jinja, 0);
  jinja->skipping = skipping;
  return datum;
}

/* In `A if CONDITION else B`, A is parsed once to find the condition, and again if that holds. */
struct datum evaluate_jinja(struct jinja *jinja) {
  const char *start = jinja->at;
  jinja->depth++;
  spend_on_jinja(jinja, EXPRESSION_WORK);
  struct datum datum = read_if(jinja, false, false);
  bool holds = !take_symbol(jinja, "if") || is_true(read_level(jinja, 0));
  if (take_symbol(jinja, "else"))
    datum = read_if(jinja, !holds, true);
  else if (!holds)
    datum = undefined;
  if (holds && !jinja->skipping) {
    const char *end = jinja->at;
    jinja->at = start;
    datum = read_level(jinja, 0);
    jinja->at = end;
  }
  jinja->depth--;
  return datum;
}
