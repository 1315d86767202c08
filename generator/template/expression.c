/* The expressions of templates, by precedence climbing. There is no tree: each is evaluated as it
 * is parsed, and a branch that is not taken is parsed with `skipping` set. */
#include "expression.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct variable {
  const char *name;
  size_t size;
  struct value value;
  struct scope **records; /* of a list, whose length is the value */
};

static struct variable *find_here(const struct scope *scope, const char *name, size_t size) {
  for (size_t i = scope->count; i-- > 0;)
    if (scope->variables[i].size == size && memcmp(scope->variables[i].name, name, size) == 0)
      return &scope->variables[i];
  return NULL;
}

void set_value(struct scope *scope, const char *name, struct value value) {
  struct variable *variable = find_here(scope, name, strlen(name));
  if (!variable)
    variable = &PUSH(scope->variables, scope->count);
  *variable = (struct variable){name, strlen(name), value, NULL};
}

void set_number(struct scope *scope, const char *name, int64_t number) {
  set_value(scope, name, (struct value){NULL, number});
}

void set_text(struct scope *scope, const char *name, const char *text) {
  set_value(scope, name, (struct value){text, 0});
}

bool has_variable(const struct scope *scope, const char *name) {
  return find_here(scope, name, strlen(name));
}

struct scope *add_record(struct scope *scope, const char *list) {
  if (!has_variable(scope, list))
    set_number(scope, list, 0);
  struct variable *variable = find_here(scope, list, strlen(list));
  return PUSH(variable->records, variable->value.number) = allocate(1, sizeof *scope);
}

const char *element(const char *list, size_t index) {
  return format("%s[%zu]", list, index);
}

void fail_in_template(const struct cursor *cursor, const char *message) {
  fail("%s:%zu: %s", cursor->file, cursor->line, message);
}

bool consume(struct cursor *cursor, const char *symbol) {
  while (*cursor->at == ' ')
    cursor->at++;
  if (*cursor->at != *symbol || !starts_with(cursor->at, symbol))
    return false;
  cursor->at += strlen(symbol);
  return true;
}

void expect(struct cursor *cursor, const char *symbol) {
  if (!consume(cursor, symbol))
    fail_in_template(cursor, format("expected '%s'", symbol));
}

/* Returns the name's start, and leaves the cursor at its end. */
static const char *skip_name(struct cursor *cursor) {
  const char *start = cursor->at += strspn(cursor->at, " ");
  while (isalnum((unsigned char)*cursor->at) || *cursor->at == '_')
    cursor->at++;
  if (cursor->at == start)
    fail_in_template(cursor, "expected a name or a value");
  return start;
}

const char *read_name(struct cursor *cursor) {
  const char *start = skip_name(cursor);
  return copy(start, (size_t)(cursor->at - start));
}

const char *value_text(struct value value) {
  return value.text ? value.text : format("%" PRId64, value.number);
}

static struct value number(int64_t value) {
  return (struct value){NULL, value};
}

static int64_t as_number(const struct cursor *cursor, struct value value) {
  if (value.text && !cursor->skipping)
    fail_in_template(cursor, format("expected a number, not \"%s\"", value.text));
  if (value.number > INT64_MAX / 4 || value.number < INT64_MIN / 4) /* so that no sum overflows */
    fail_in_template(cursor, "the number is too large");
  return value.number;
}

int64_t evaluate_number(struct cursor *cursor) {
  return as_number(cursor, evaluate(cursor));
}

static const struct variable *look_up(const struct cursor *cursor, const char *name, size_t size) {
  static const struct variable zero;
  for (const struct scope *scope = cursor->scope; scope; scope = scope->parent) {
    const struct variable *variable = cursor->skipping ? &zero : find_here(scope, name, size);
    if (variable)
      return variable;
  }
  fail_in_template(cursor, format("%.*s is not defined", (int)size, name));
}

struct value value_of(const struct cursor *cursor, const char *name) {
  return look_up(cursor, name, strlen(name))->value;
}

const struct scope *record_of(const struct cursor *cursor, const char *list, int64_t index) {
  const struct variable *variable = look_up(cursor, list, strlen(list));
  if (!variable->records && (variable->value.text || variable->value.number))
    fail_in_template(cursor, format("%s is not a list of records", list));
  return variable->records && index < variable->value.number ? variable->records[index] : NULL;
}

/* Octal escapes end after three digits, and an escaped '?' starts no trigraph. */
static const char *quote(const char *text) {
  struct ng_buffer literal = {0};
  append(&literal, "\"");
  for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
    if (*at == '\n')
      append(&literal, "\\n");
    else if (*at < ' ' || *at > '~')
      append(&literal, format("\\%03o", *at));
    else
      append(&literal, format("%s%c", strchr("\"\\?", *at) ? "\\" : "", *at));
  }
  append(&literal, "\"");
  return finish(&literal);
}

static struct value call(struct cursor *cursor, const char *name) {
  struct value first = evaluate(cursor);
  int64_t b = consume(cursor, ",") ? evaluate_number(cursor) : 0;
  expect(cursor, ")");
  if (cursor->skipping)
    return number(0);
  if (starts_with(name, "quote("))
    return (struct value){quote(value_text(first)), 0};
  int64_t a = as_number(cursor, first);
  if (starts_with(name, "pad("))
    return (struct value){format("%02" PRId64, a), 0};
  if (starts_with(name, "min("))
    return number(a < b ? a : b);
  if (starts_with(name, "max("))
    return number(a > b ? a : b);
  if (starts_with(name, "round_up(") && b > 0)
    return number((a + b - 1) / b * b);
  if (starts_with(name, "log2(") && a > 0)
    return number(63 - __builtin_clzll((uint64_t)a));
  fail_in_template(cursor, "an unknown function, or a bad argument");
}

static struct value read_string(struct cursor *cursor) {
  struct ng_buffer text = {0};
  for (; *cursor->at != '"'; cursor->at++) {
    cursor->at += *cursor->at == '\\';
    if (!*cursor->at)
      fail_in_template(cursor, "the string does not end");
    append_bytes(&text, cursor->at, 1);
  }
  cursor->at++;
  return (struct value){finish(&text), 0};
}

static struct value primary(struct cursor *cursor) {
  if (consume(cursor, "\""))
    return read_string(cursor);
  if (consume(cursor, "!"))
    return number(!as_number(cursor, primary(cursor)));
  if (consume(cursor, "-"))
    return number(-as_number(cursor, primary(cursor)));
  if (consume(cursor, "(")) {
    struct value inner = evaluate(cursor);
    expect(cursor, ")");
    return inner;
  }
  const char *name = skip_name(cursor);
  size_t size = (size_t)(cursor->at - name);
  if (isdigit((unsigned char)*name))
    return number(strtoll(name, NULL, 0));
  if (consume(cursor, "("))
    return call(cursor, name);
  if (!consume(cursor, "["))
    return look_up(cursor, name, size)->value;
  name = element(copy(name, size), (size_t)evaluate_number(cursor));
  expect(cursor, "]");
  return value_of(cursor, name);
}

/* A symbol comes before any that it starts with. `code` tells them apart in a switch. */
static const struct infix {
  const char *symbol;
  char code;
  int precedence;
} infixes[] = {{"||", 'o', 1}, {"&&", 'a', 2}, {"==", 'e', 6}, {"!=", 'n', 6}, {"<<", 'L', 8},
               {">>", 'R', 8}, {"<=", 'l', 7}, {">=", 'g', 7}, {"|", '|', 3},  {"^", '^', 4},
               {"&", '&', 5},  {"<", '<', 7},  {">", '>', 7},  {"+", '+', 9},  {"-", '-', 9},
               {"*", '*', 10}, {"/", '/', 10}, {"%", '%', 10}};

static int64_t calculate(const struct cursor *cursor, char code, int64_t a, int64_t b) {
  if (code == '/' || code == '%') {
    if (!b)
      fail_in_template(cursor, "division by zero");
    return code == '/' ? a / b : a % b;
  }
  if ((code == 'L' || code == 'R') && (b < 0 || b > 62))
    fail_in_template(cursor, "a shift must be from 0 to 62");
  if (code == '*' || code == 'L') {
    if (__builtin_mul_overflow(a, code == '*' ? b : INT64_C(1) << b, &a))
      fail_in_template(cursor, "the number is too large");
    return a;
  }
  // clang-format off
  switch (code) {
  case 'o': return a || b;
  case 'a': return a && b;
  case 'e': return a == b;
  case 'n': return a != b;
  case 'R': return a >> b;
  case 'l': return a <= b;
  case 'g': return a >= b;
  case '|': return a | b;
  case '^': return a ^ b;
  case '&': return a & b;
  case '<': return a < b;
  case '>': return a > b;
  case '+': return a + b;
  default: return a - b;
  }
  // clang-format on
}

static struct value apply(const struct cursor *cursor, char code, struct value a, struct value b) {
  if (cursor->skipping)
    return number(0);
  if (code == '+' && (a.text || b.text))
    return (struct value){format("%s%s", value_text(a), value_text(b)), 0};
  if ((code == 'e' || code == 'n') && a.text && b.text)
    return number(equal(a.text, b.text) == (code == 'e'));
  return number(calculate(cursor, code, as_number(cursor, a), as_number(cursor, b)));
}

static struct value binary(struct cursor *cursor, int precedence) {
  struct value left = primary(cursor);
  for (;;) {
    const char *before = cursor->at;
    const struct infix *infix = infixes;
    while (infix < infixes + COUNT(infixes) && !consume(cursor, infix->symbol))
      infix++;
    if (infix == infixes + COUNT(infixes) || infix->precedence < precedence) {
      cursor->at = before;
      return left;
    }
    bool skipping = cursor->skipping;
    cursor->skipping |= left.number ? infix->code == 'o' : infix->code == 'a';
    struct value right = binary(cursor, infix->precedence + 1);
    cursor->skipping = skipping;
    left = apply(cursor, infix->code, left, right);
  }
}

struct value evaluate(struct cursor *cursor) {
  struct value condition = binary(cursor, 1);
  if (!consume(cursor, "?"))
    return condition;
  bool taken = as_number(cursor, condition), skipping = cursor->skipping;
  cursor->skipping = skipping || !taken;
  struct value yes = evaluate(cursor);
  expect(cursor, ":");
  cursor->skipping = skipping || taken;
  struct value no = evaluate(cursor);
  cursor->skipping = skipping;
  return taken ? yes : no;
}
