/* Thompson's construction. A counted repeat parses its atom once for each copy. */
#include "pattern.h"

#include "../support/utf8.h"

enum { MAX_BYTES = 4096, MAX_NODES = 32768, MAX_DEPTH = 32, A_CLASS = -1 };

struct parser {
  struct ng_arena *arena;
  struct ng_patterns *patterns;
  const struct ng_json *where;
  const char *at, *end;
  size_t depth;
};

/* Its last node has no `next` yet. */
struct fragment {
  uint32_t first, last;
};

static bool failed(const struct parser *parser) {
  return *parser->arena->error;
}

static void refuse(struct parser *parser, const char *cause) {
  ng_refuse(parser->arena, parser->where, "pattern: %s", cause);
}

static bool take(struct parser *parser, const char *text) {
  size_t size = strlen(text);
  bool found = (size_t)(parser->end - parser->at) >= size && memcmp(parser->at, text, size) == 0;
  parser->at += found ? size : 0;
  return found;
}

static struct fragment add_node(struct parser *parser, struct ng_node node) {
  struct ng_buffer *nodes = &parser->patterns->nodes;
  uint32_t index = (uint32_t)(nodes->size / sizeof node);
  ng_buffer_append(nodes, &node, sizeof node);
  if (index >= MAX_NODES || nodes->failed)
    refuse(parser, "it is too large: with repeats written out, the limit is 32768 parts");
  return ng_spend(parser->arena, sizeof node) ? (struct fragment){index, index}
                                              : (struct fragment){0};
}

static struct fragment fork_to(struct parser *parser, uint32_t other) {
  return add_node(parser, (struct ng_node){.other = other});
}

static struct fragment join(struct parser *parser, struct fragment a, struct fragment b) {
  if (!failed(parser))
    ((struct ng_node *)parser->patterns->nodes.data)[a.last].next = b.first;
  return (struct fragment){a.first, b.last};
}

static struct fragment loop(struct parser *parser, struct fragment body) {
  struct fragment fork = fork_to(parser, body.first);
  join(parser, body, fork);
  return fork;
}

static uint32_t code_count(const struct parser *parser) {
  return (uint32_t)(parser->patterns->codes.size / sizeof(struct ng_codes));
}

static void add_codes(struct parser *parser, uint32_t first, uint32_t last) {
  if (ng_spend(parser->arena, sizeof(struct ng_codes)))
    ng_buffer_append(&parser->patterns->codes, &(struct ng_codes){first, last},
                     sizeof(struct ng_codes));
}

static struct fragment add_set(struct parser *parser, uint32_t first, bool negated) {
  return add_node(
      parser, (struct ng_node){NG_NODE_SET, negated, .first = first, .end = code_count(parser)});
}

/* By its escape's letter, in upper case for the opposite; '.' is all but the ends of a line. */
static void add_class(struct parser *parser, char name) {
  static const uint16_t digit[] = {'0', '9', 0},
                        word[] = {'0', '9', 'A', 'Z', '_', '_', 'a', 'z', 0},
                        line[] = {'\n', '\n', '\r', '\r', 0x2028, 0x2029, 0},
                        space[] = {9,      13,     ' ',    ' ',    0xA0,   0xA0,   0x1680,
                                   0x1680, 0x2000, 0x200A, 0x2028, 0x2029, 0x202F, 0x202F,
                                   0x205F, 0x205F, 0x3000, 0x3000, 0xFEFF, 0xFEFF, 0};
  static const char names[] = "dws.";
  static const uint16_t *const classes[] = {digit, word, space, line};
  const uint16_t *pair = classes[strchr(names, name | 0x20) - names];
  uint32_t next = 0;
  for (; *pair; next = pair[1] + 1U, pair += 2)
    add_codes(parser, name < 'a' ? next : pair[0], name < 'a' ? pair[0] - 1U : pair[1]);
  if (name < 'a')
    add_codes(parser, next, NG_LAST_CODE);
}

static int32_t read_hex(struct parser *parser, size_t count) {
  char digits[5] = {0};
  if (strspn(parser->at, "0123456789abcdefABCDEF") < count) {
    refuse(parser, "an escape lacks its hexadecimal digits");
    return 0;
  }
  memcpy(digits, parser->at, count);
  parser->at += count;
  return (int32_t)strtol(digits, NULL, 16);
}

/* Returns a code; or adds the codes of a class, and returns A_CLASS. */
static int32_t read_character(struct parser *parser) {
  static const char names[] = "0fnrtv", meanings[] = "\0\f\n\r\t\v";
  bool escaped = take(parser, "\\");
  if (parser->at == parser->end) {
    refuse(parser, "it ends inside a class or an escape");
    return 0;
  }
  struct ng_character next = ng_utf8_decode(parser->at, (size_t)(parser->end - parser->at));
  char name = *parser->at;
  parser->at += next.size;
  if (!escaped || !((name >= '0' && name <= '9') || ((name | 0x20) >= 'a' && (name | 0x20) <= 'z')))
    return next.code;
  if (strchr(names, name))
    return meanings[strchr(names, name) - names];
  if (name == 'x' || name == 'u')
    return read_hex(parser, name == 'x' ? 2 : 4);
  if (strchr("dDwWsS", name))
    add_class(parser, name);
  else
    ng_refuse(parser->arena, parser->where, "pattern: the escape \\%c is not supported", name);
  return A_CLASS;
}

static struct fragment parse_brackets(struct parser *parser) {
  uint32_t start = code_count(parser);
  bool negated = take(parser, "^");
  while (!failed(parser) && !take(parser, "]")) {
    int32_t first = read_character(parser), last = first;
    if (first != A_CLASS && strncmp(parser->at, "-]", 2) != 0 && take(parser, "-"))
      last = read_character(parser);
    if (last < first)
      refuse(parser, "a range in [] runs backwards, or ends in a class");
    if (first != A_CLASS)
      add_codes(parser, (uint32_t)first, (uint32_t)last);
  }
  return add_set(parser, start, negated);
}

static struct fragment parse_choice(struct parser *parser);

static struct fragment parse_group(struct parser *parser) {
  if (take(parser, "?=") || take(parser, "?!") || take(parser, "?<=") || take(parser, "?<!"))
    refuse(parser, "look-around is not supported, but for look-ahead right after a leading ^");
  else if ((take(parser, "?<") || take(parser, "?P<")) && strchr(parser->at, '>'))
    parser->at = strchr(parser->at, '>') + 1;
  else if (take(parser, "?") && !take(parser, ":"))
    refuse(parser, "flags in a group are not supported");
  if (++parser->depth > MAX_DEPTH)
    refuse(parser, "its groups nest deeper than the limit of 32");
  struct fragment inner = failed(parser) ? (struct fragment){0} : parse_choice(parser);
  if (!take(parser, ")"))
    refuse(parser, "a ( is not closed");
  parser->depth--;
  return inner;
}

static struct fragment parse_atom(struct parser *parser) {
  if (take(parser, "("))
    return parse_group(parser);
  if (take(parser, "["))
    return parse_brackets(parser);
  if (take(parser, "^") || take(parser, "$"))
    return add_node(parser,
                    (struct ng_node){.kind = parser->at[-1] == '^' ? NG_NODE_START : NG_NODE_END});
  if (take(parser, "*") || take(parser, "+") || take(parser, "?"))
    refuse(parser, "there is nothing to repeat");
  uint32_t start = code_count(parser);
  int32_t code = A_CLASS;
  if (take(parser, "."))
    add_class(parser, '.');
  else if ((code = read_character(parser)) != A_CLASS)
    add_codes(parser, (uint32_t)code, (uint32_t)code);
  return add_set(parser, start, false);
}

/* Leaves both at 1 if no quantifier follows. */
static void read_quantifier(struct parser *parser, unsigned long *least, unsigned long *most) {
  static const char digits[] = "0123456789";
  const char *at = parser->at;
  if (take(parser, "*") || take(parser, "+") || take(parser, "?")) {
    *least = *at == '+';
    *most = *at == '?' ? 1 : -1UL;
  } else if (*at == '{' && strspn(at + 1, digits)) {
    const char *comma = at + 1 + strspn(at + 1, digits);
    const char *close = *comma == ',' ? comma + 1 + strspn(comma + 1, digits) : comma;
    if (*close != '}')
      return;
    *least = strtoul(at + 1, NULL, 10);
    *most = close == comma + 1 ? -1UL : strtoul(close == comma ? at + 1 : comma + 1, NULL, 10);
    parser->at = close + 1;
  } else {
    return;
  }
  take(parser, "?"); /* laziness changes which match is found, not whether one is */
  if (*most < *least)
    refuse(parser, "a repeat's counts run backwards");
}

static struct fragment parse_repeat(struct parser *parser) {
  const char *start = parser->at;
  struct fragment atom = parse_atom(parser);
  unsigned long least = 1, most = 1;
  read_quantifier(parser, &least, &most);
  if (least == 1 && most == 1)
    return atom;
  const char *after = parser->at;
  struct fragment all = fork_to(parser, 0), exit = fork_to(parser, 0);
  for (unsigned long i = 0; i < most && !failed(parser); i++) {
    parser->at = start;
    atom = i ? parse_atom(parser) : atom;
    if (i >= least && most == -1UL) {
      all = join(parser, all, loop(parser, atom));
      break;
    }
    all = join(parser, i < least ? all : join(parser, all, fork_to(parser, exit.first)), atom);
  }
  parser->at = after;
  return join(parser, all, exit);
}

static struct fragment parse_sequence(struct parser *parser, struct fragment all) {
  while (!failed(parser) && parser->at < parser->end && *parser->at != '|' && *parser->at != ')')
    all = join(parser, all, parse_repeat(parser));
  return all;
}

static struct fragment parse_choice(struct parser *parser) {
  struct fragment all = {0, fork_to(parser, 0).last};
  do {
    struct fragment branch = parse_sequence(parser, fork_to(parser, all.first));
    all = join(parser, branch, (struct fragment){all.last, all.last});
  } while (!failed(parser) && take(parser, "|"));
  return all;
}

static struct fragment anything(struct parser *parser) {
  return loop(parser, add_set(parser, code_count(parser), true));
}

/* Adds a clause that a string satisfies if it starts with `body`, and returns its bit. */
static uint64_t add_clause(struct parser *parser, struct fragment body) {
  struct ng_patterns *patterns = parser->patterns;
  if (patterns->clauses == NG_MAX_CLAUSES) {
    refuse(parser, "more than the limit of 64 patterns and look-aheads apply to one string");
    return 0;
  }
  struct ng_node match = {NG_NODE_MATCH, .clause = (uint8_t)patterns->clauses++};
  body = join(parser, fork_to(parser, patterns->entry), body);
  body = join(parser, body, anything(parser));
  patterns->entry = join(parser, body, add_node(parser, match)).first;
  return UINT64_C(1) << match.clause;
}

static bool is_look_ahead(const char *text) {
  return strncmp(text, "(?=", 3) == 0 || strncmp(text, "(?!", 3) == 0;
}

/* A look-ahead at the start of the string is one more clause for it. Returns the rest. */
static struct fragment parse_after_look_aheads(struct parser *parser) {
  while (!failed(parser) && is_look_ahead(parser->at)) {
    bool negative = parser->at[2] == '!';
    parser->at += 3;
    uint64_t clause = add_clause(parser, parse_choice(parser));
    parser->patterns->negative |= negative ? clause : 0;
    if (!take(parser, ")"))
      refuse(parser, "a ( is not closed");
  }
  struct fragment rest = parse_sequence(parser, fork_to(parser, 0));
  if (take(parser, "|"))
    refuse(parser, "look-around is not supported within one of several alternatives");
  return rest;
}

void ng_add_pattern(struct ng_arena *arena, struct ng_patterns *patterns, const char *text,
                    size_t size, bool unwanted, const struct ng_json *where) {
  struct parser parser = {arena, patterns, where, text, text + size, 0};
  struct fragment body;
  if (size > MAX_BYTES)
    refuse(&parser, "it is longer than the limit of 4096 bytes");
  if (!patterns->nodes.size)
    fork_to(&parser, 0);
  if (*text == '^' && is_look_ahead(text + 1)) {
    parser.at++;
    body = parse_after_look_aheads(&parser);
  } else {
    body = anything(&parser);
    body = join(&parser, body, parse_choice(&parser));
  }
  if (parser.at < parser.end)
    refuse(&parser, "a ) closes nothing");
  uint64_t clause = add_clause(&parser, body);
  patterns->last |= clause;
  patterns->unwanted |= unwanted ? clause : 0;
}
