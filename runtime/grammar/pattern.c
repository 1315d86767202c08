/* Parses a regular expression by recursive descent, and builds its NFA by Thompson's construction.
 * A counted repeat such as a{3} is expanded into copies. Errors go to the arena; after one, the
 * builders return empty fragments, so callers need not check each step. */
#include "pattern.h"

#include "../support/ascii.h"
#include "../support/utf8.h"

enum { MAX_BYTES = 4096, MAX_NODES = 32768, MAX_DEPTH = 32, A_CLASS = -1 };

/* The letters of the inline flags, in the order of their bits below. `u` has no effect, since
 * patterns are always read as Unicode. */
static const char flag_letters[] = "imsxu";
enum { CASELESS = 1, MULTILINE = 2, DOT_ALL = 4, VERBOSE = 8 };

static const char digits[] = "0123456789", hex_digits[] = "0123456789abcdefABCDEF";

struct parser {
  struct ng_arena *arena;
  struct ng_nfa *nfa;
  const struct ng_json *where;
  const char *at, *end;
  size_t depth;
  unsigned flags;
  struct ng_buffer names; /* a struct name for each group that captures */
};

struct name {
  const char *text;
  size_t size;
};

/* A piece of the NFA with one entry and one exit. The `next` of its last node is not yet set. */
struct fragment {
  uint32_t first, last;
};

static bool failed(const struct parser *parser) {
  return *parser->arena->error;
}

/* Records an error for syntax that is wrong in every dialect. */
static void syntax_error(struct parser *parser, const char *cause) {
  ng_schema_error(parser->arena, parser->where, "pattern: %s", cause);
}

/* Records an error for syntax that may be valid in some dialect, but is not supported here. */
static void unsupported(struct parser *parser, const char *cause) {
  ng_schema_unsupported(parser->arena, parser->where, "pattern: %s", cause);
}

static bool comes(const struct parser *parser, const char *text) {
  size_t size = strlen(text);
  return (size_t)(parser->end - parser->at) >= size && memcmp(parser->at, text, size) == 0;
}

static bool take(struct parser *parser, const char *text) {
  bool found = comes(parser, text);
  parser->at += found ? strlen(text) : 0;
  return found;
}

/* Consumes the text up to and including `closer`, and returns the text before `closer`. */
static struct name take_name(struct parser *parser, const char *closer) {
  struct name name = {parser->at, strcspn(parser->at, closer)};
  parser->at += name.size;
  if (!take(parser, closer))
    ng_schema_error(parser->arena, parser->where, "pattern: a closing %s is missing", closer);
  return name;
}

static void skip_comments(struct parser *parser) {
  for (const char *before = NULL; before != parser->at;) {
    before = parser->at;
    if (take(parser, "(?#"))
      take_name(parser, ")");
    else if (parser->flags & VERBOSE)
      parser->at += *before == '#' ? strcspn(before, "\n") : strspn(before, " \t\n\v\f\r");
  }
}

static uint32_t node_count(const struct parser *parser) {
  return (uint32_t)(parser->nfa->nodes.size / sizeof(struct ng_nfa_node));
}

static struct ng_nfa_node *node_at(const struct parser *parser, uint32_t index) {
  return (struct ng_nfa_node *)parser->nfa->nodes.data + index;
}

static struct fragment add_node(struct parser *parser, struct ng_nfa_node node) {
  uint32_t index = node_count(parser);
  if (index >= MAX_NODES)
    unsupported(parser, "it is too large: with repeats written out, the limit is 32768 parts");
  if (ng_arena_spend(parser->arena, sizeof node))
    ng_buffer_append(&parser->nfa->nodes, &node, sizeof node);
  if (parser->nfa->nodes.failed)
    syntax_error(parser, "out of memory");
  return failed(parser) ? (struct fragment){0} : (struct fragment){index, index};
}

/* Adds a fork. With `other` 0, that is an empty node which matches the empty string. */
static struct fragment fork_to(struct parser *parser, uint32_t other) {
  return add_node(parser, (struct ng_nfa_node){.other = other});
}

static struct fragment join(struct parser *parser, struct fragment a, struct fragment b) {
  if (!failed(parser))
    node_at(parser, a.last)->next = b.first;
  return (struct fragment){a.first, b.last};
}

static struct fragment loop(struct parser *parser, struct fragment body, bool lazy) {
  struct fragment fork = add_node(
      parser, (struct ng_nfa_node){.loops = true, .next_first = lazy, .other = body.first});
  join(parser, body, fork);
  return fork;
}

static uint32_t range_count(const struct parser *parser) {
  return ng_count_ranges(&parser->nfa->ranges);
}

static void add_range(struct parser *parser, int32_t first, int32_t last) {
  ng_add_range(parser->arena, &parser->nfa->ranges, (uint32_t)first, (uint32_t)last);
}

static void finish_set(struct parser *parser, uint32_t start, bool negated) {
  ng_finish_set(parser->arena, &parser->nfa->ranges, start, parser->flags & CASELESS, negated);
}

/* Finishes the set whose ranges start at index `start`, and adds a node that consumes one of its
 * code points. */
static struct fragment add_set(struct parser *parser, uint32_t start, bool negated) {
  finish_set(parser, start, negated);
  return add_node(parser,
                  (struct ng_nfa_node){NG_NODE_SET, .first = start, .end = range_count(parser)});
}

/* Ends `body` at the accepting node and registers it as a subpattern, whose number is returned. */
static uint32_t add_subpattern(struct parser *parser, enum ng_subpattern_kind kind,
                               struct fragment body) {
  struct ng_buffer *all = &parser->nfa->subpatterns;
  struct ng_subpattern subpattern = {kind, body.first};
  if (kind == NG_ATOMIC && !parser->nfa->backtracking)
    unsupported(parser, "atomic groups and possessive repeats are not supported");
  join(parser, body, (struct fragment){NG_MATCH, NG_MATCH});
  ng_buffer_append(all, &subpattern, sizeof subpattern);
  if (all->failed)
    syntax_error(parser, "out of memory");
  return (uint32_t)(all->size / sizeof subpattern - 1);
}

static struct fragment look(struct parser *parser, uint32_t subpattern, bool negated) {
  return add_node(parser, (struct ng_nfa_node){NG_NODE_LOOK, negated, .first = subpattern});
}

static struct fragment parse_choice(struct parser *parser);

/* Parses a built-in pattern into the same NFA, ignoring the inline flags that are in force. */
static struct fragment parse_text(struct parser *parser, const char *text) {
  return parse_choice(&(struct parser){parser->arena, parser->nfa, parser->where, text,
                                       .end = text + strlen(text)});
}

static struct fragment look_at(struct parser *parser, enum ng_neighbour which, bool negated) {
  static const char *const texts[] = {[NG_ANY_AHEAD] = "[^]",
                                      [NG_LINE_AHEAD] = ".",
                                      [NG_LINE_BEHIND] = ".",
                                      [NG_WORD_AHEAD] = "\\w",
                                      [NG_WORD_BEHIND] = "\\w"};
  uint32_t *known = &parser->nfa->neighbours[which];
  bool behind = which == NG_LINE_BEHIND || which == NG_WORD_BEHIND;
  if (!*known)
    *known =
        add_subpattern(parser, behind ? NG_BEHIND : NG_AHEAD, parse_text(parser, texts[which])) + 1;
  return look(parser, *known - 1, negated);
}

/* Builds \b, or if `negated`, \B. At a word boundary there is a word character on exactly one
 * side. */
static struct fragment add_boundary(struct parser *parser, bool negated) {
  struct fragment all = {0, fork_to(parser, 0).last};
  for (int after_word = 0; after_word < 2; after_word++) {
    struct fragment branch = fork_to(parser, all.first);
    branch = join(parser, branch, look_at(parser, NG_WORD_BEHIND, !after_word));
    branch = join(parser, branch, look_at(parser, NG_WORD_AHEAD, after_word != negated));
    all = join(parser, branch, (struct fragment){all.last, all.last});
  }
  return all;
}

/* Parses `count` hexadecimal digits as a code point, or if `count` is 0, all that follow. */
static int32_t read_code(struct parser *parser, size_t count) {
  char text[9] = {0};
  size_t found = strspn(parser->at, hex_digits);
  count = count ? count : found;
  if (!found || found < count || count >= sizeof text) {
    syntax_error(parser, "an escape lacks its hexadecimal digits");
    return 0;
  }
  memcpy(text, parser->at, count);
  parser->at += count;
  unsigned long code = strtoul(text, NULL, 16);
  if (code > NG_LAST_CODE)
    syntax_error(parser, "an escape is past U+10FFFF");
  return failed(parser) ? 0 : (int32_t)code;
}

/* Reads what follows \x, \u or \U. Two escapes that are a surrogate pair make one code point. */
static int32_t read_hex_escape(struct parser *parser, char name) {
  if (take(parser, "{")) {
    int32_t code = read_code(parser, 0);
    if (!take(parser, "}"))
      syntax_error(parser, "a closing } is missing");
    return code;
  }
  if (name != 'u')
    return read_code(parser, name == 'x' ? 2 : 8);
  int32_t code = read_code(parser, 4);
  const char *after = parser->at;
  if (ng_is_high_surrogate((uint32_t)code) && take(parser, "\\u") && !comes(parser, "{")) {
    int32_t low = read_code(parser, 4);
    if (low >= 0xDC00 && low <= 0xDFFF)
      return (int32_t)ng_join_surrogates((uint32_t)code, (uint32_t)low);
  }
  parser->at = after;
  return code;
}

/* Reads what follows \p or \P. */
static void read_property(struct parser *parser, bool negated) {
  uint32_t start = range_count(parser);
  struct name name = {parser->at, parser->at < parser->end};
  if (take(parser, "{")) {
    negated ^= take(parser, "^");
    name = take_name(parser, "}");
  } else {
    parser->at += name.size;
  }
  if (!ng_add_property(parser->arena, &parser->nfa->ranges, name.text, name.size))
    ng_schema_unsupported(parser->arena, parser->where,
                          "pattern: the property \\p{%.*s} is not supported",
                          (int)ng_utf8_valid(name.text, smaller(name.size, 40)), name.text);
  finish_set(parser, start, negated);
}

static void add_class(struct parser *parser, struct name name, bool negated) {
  uint32_t start = range_count(parser);
  if (!ng_add_class(parser->arena, &parser->nfa->ranges, name.text, name.size))
    unsupported(parser, "a class in [: :] is none of POSIX's");
  finish_set(parser, start, negated);
}

/* Parses one character or escape, and returns its code point. For a class such as \d, it adds the
 * class's ranges to the current set and returns A_CLASS. */
static int32_t read_character(struct parser *parser) {
  static const char names[] = "abefnrtv", meanings[] = "\a\b\033\f\n\r\t\v";
  bool escaped = take(parser, "\\");
  if (parser->at == parser->end) {
    syntax_error(parser, "it ends inside a class or an escape");
    return 0;
  }
  struct ng_character next = ng_utf8_decode(parser->at, (size_t)(parser->end - parser->at));
  char name = *parser->at;
  parser->at += next.size;
  if (!escaped || !((name >= '0' && name <= '9') || ng_is_letter(name)))
    return next.code;
  if (strchr(names, name))
    return meanings[strchr(names, name) - names];
  if (strchr("xuU", name))
    return read_hex_escape(parser, name);
  if (name == 'c' && ng_is_letter(*parser->at))
    return *parser->at++ % 32;
  if (name == '0') {
    int32_t octal = 0;
    for (size_t left = smaller(strspn(parser->at, "01234567"), 2); left; left--)
      octal = 8 * octal + (*parser->at++ - '0');
    return octal;
  }
  if (strchr("dDwWsS", name))
    add_class(parser, (struct name){&name, 1}, name < 'a');
  else if (strchr("pP", name))
    read_property(parser, name == 'P');
  else
    ng_schema_unsupported(parser->arena, parser->where, "pattern: the escape \\%c is not supported",
                          name);
  return A_CLASS;
}

/* Like read_character, but within brackets, where POSIX classes such as [:alpha:] are allowed
 * too. */
static int32_t read_member(struct parser *parser) {
  if (comes(parser, "&&[") || comes(parser, "--[") || comes(parser, "&&\\p") ||
      comes(parser, "--\\p"))
    unsupported(parser, "intersections and differences of classes are not supported");
  if (!comes(parser, "[:"))
    return read_character(parser);
  bool negated = parser->at[2] == '^';
  struct name name = {parser->at + 2 + negated, 0};
  while (ng_is_letter(name.text[name.size]))
    name.size++;
  if (!name.size || strncmp(name.text + name.size, ":]", 2) != 0)
    return read_character(parser);
  parser->at = name.text + name.size + 2;
  add_class(parser, name, negated);
  return A_CLASS;
}

/* Returns whether a ] at the start of a class is a literal, as in `[]a]`. In ECMA-262 it would
 * close an empty class, and in other dialects it is a member. It is taken for a member if the next
 * bracket is also a ], since ECMA-262 would reject that one as unmatched. */
static bool starts_with_bracket(const struct parser *parser) {
  const char *at = parser->at;
  if (!comes(parser, "]"))
    return false;
  for (at++; at < parser->end && *at != '[' && *at != ']'; at++)
    at += *at == '\\' && at + 1 < parser->end;
  return *at == ']';
}

static struct fragment parse_brackets(struct parser *parser) {
  uint32_t start = range_count(parser);
  bool negated = take(parser, "^");
  for (bool literal = starts_with_bracket(parser);
       !failed(parser) && (literal || !take(parser, "]")); literal = false) {
    int32_t first = read_member(parser), last = first;
    if (first == A_CLASS)
      continue;
    if (!comes(parser, "-]") && take(parser, "-"))
      last = read_member(parser);
    if (last == A_CLASS) { /* As in [a-\d], the hyphen then stands for itself. */
      add_range(parser, '-', '-');
      last = first;
    }
    if (last < first)
      syntax_error(parser, "a range in [] runs backwards");
    add_range(parser, first, last);
  }
  return add_set(parser, start, negated);
}

/* Adds a back-reference to a capturing group. Groups are numbered from 1. */
static struct fragment add_reference(struct parser *parser, unsigned long group) {
  if (!parser->nfa->backtracking)
    unsupported(parser, "back-references are not supported");
  if (!group || group > parser->nfa->groups)
    unsupported(parser, "a back-reference names no earlier group");
  return add_node(parser,
                  (struct ng_nfa_node){NG_NODE_REFERENCE, .caseless = parser->flags & CASELESS,
                                       .first = 2 * (uint32_t)(group - 1)});
}

static struct fragment parse_named_reference(struct parser *parser, const char *closer) {
  struct name name = take_name(parser, closer);
  const struct name *names = parser->names.data;
  size_t group = parser->names.size / sizeof name;
  ng_arena_spend(parser->arena, group);
  while (group && (names[group - 1].size != name.size ||
                   memcmp(names[group - 1].text, name.text, name.size) != 0))
    group--;
  return add_reference(parser, group);
}

/* Parses a group's content and its closing parenthesis under the given flags. Flags that are set
 * within the group end with it. */
static struct fragment parse_inside(struct parser *parser, unsigned flags) {
  unsigned outer = parser->flags;
  if (++parser->depth > MAX_DEPTH)
    unsupported(parser, "its groups nest deeper than the limit of 32");
  parser->flags = flags;
  struct fragment inner = failed(parser) ? (struct fragment){0} : parse_choice(parser);
  if (!take(parser, ")"))
    syntax_error(parser, "a ( is not closed");
  parser->flags = outer;
  parser->depth--;
  return inner;
}

/* Parses a capturing group. Only back-references read captures, so an NFA that is not for
 * backtracking records none. */
static struct fragment parse_capture(struct parser *parser, struct name name) {
  if (!parser->nfa->backtracking)
    return parse_inside(parser, parser->flags);
  uint32_t cell = 2 * parser->nfa->groups++;
  ng_buffer_append(&parser->names, &name, sizeof name);
  struct fragment all = add_node(parser, (struct ng_nfa_node){NG_NODE_SAVE, .first = cell});
  all = join(parser, all, parse_inside(parser, parser->flags));
  return join(parser, all, add_node(parser, (struct ng_nfa_node){NG_NODE_SAVE, .first = cell + 1}));
}

/* Parses inline flags. In (?i:a) they apply to that group; in (?i) they apply until the enclosing
 * group ends. */
static struct fragment parse_flags(struct parser *parser) {
  unsigned flags = parser->flags;
  for (bool on = true; *parser->at; parser->at++) {
    const char *letter = strchr(flag_letters, *parser->at);
    if (letter)
      flags = on ? flags | 1U << (letter - flag_letters) : flags & ~(1U << (letter - flag_letters));
    else if (on && *parser->at == '-')
      on = false;
    else
      break;
  }
  if (take(parser, ":"))
    return parse_inside(parser, flags);
  if (!take(parser, ")"))
    unsupported(parser, "a (? starts a kind of group, or has a flag, that is not supported");
  parser->flags = flags;
  return fork_to(parser, 0);
}

static struct fragment parse_group(struct parser *parser) {
  static const struct {
    const char *opening;
    enum ng_subpattern_kind kind;
  } looks[] = {{"?=", NG_AHEAD},
               {"?!", NG_AHEAD},
               {"?<=", NG_BEHIND},
               {"?<!", NG_BEHIND},
               {"?>", NG_ATOMIC}};
  for (size_t i = 0; i < sizeof looks / sizeof *looks; i++)
    if (take(parser, looks[i].opening)) {
      bool negated = parser->at[-1] == '!';
      struct fragment body = parse_inside(parser, parser->flags);
      return look(parser, add_subpattern(parser, looks[i].kind, body), negated);
    }
  if (take(parser, "?P="))
    return parse_named_reference(parser, ")");
  if (take(parser, "?<") || take(parser, "?P<"))
    return parse_capture(parser, take_name(parser, ">"));
  return take(parser, "?") ? parse_flags(parser) : parse_capture(parser, (struct name){"", 0});
}

static struct fragment parse_atom(struct parser *parser) {
  if (take(parser, "("))
    return parse_group(parser);
  if (take(parser, "["))
    return parse_brackets(parser);
  if (parser->flags & MULTILINE && (take(parser, "^") || take(parser, "$")))
    return look_at(parser, parser->at[-1] == '^' ? NG_LINE_BEHIND : NG_LINE_AHEAD, true);
  if (take(parser, "^") || take(parser, "\\A"))
    return add_node(parser, (struct ng_nfa_node){.kind = NG_NODE_START});
  if (take(parser, "$") || take(parser, "\\z") || take(parser, "\\Z"))
    return look_at(parser, NG_ANY_AHEAD, true);
  if (take(parser, "\\b") || take(parser, "\\B"))
    return add_boundary(parser, parser->at[-1] == 'B');
  if (take(parser, "\\k<"))
    return parse_named_reference(parser, ">");
  if (*parser->at == '\\' && parser->at[1] >= '1' && parser->at[1] <= '9') {
    const char *number = parser->at + 1;
    parser->at = number + strspn(number, digits);
    return add_reference(parser, strtoul(number, NULL, 10));
  }
  if (take(parser, "*") || take(parser, "+") || take(parser, "?"))
    syntax_error(parser, "there is nothing to repeat");
  uint32_t start = range_count(parser);
  if (take(parser, ".")) {
    if (!(parser->flags & DOT_ALL))
      add_class(parser, (struct name){"newline", strlen("newline")}, false);
    return add_set(parser, start, true);
  }
  int32_t code = read_character(parser);
  if (code != A_CLASS)
    add_range(parser, code, code);
  return add_set(parser, start, false);
}

/* Parses a quantifier into its bounds, with -1UL for no upper bound. Returns false if no quantifier
 * follows. */
static bool read_quantifier(struct parser *parser, unsigned long *least, unsigned long *most) {
  const char *at = parser->at;
  if (take(parser, "*") || take(parser, "+") || take(parser, "?")) {
    *least = *at == '+';
    *most = *at == '?' ? 1 : -1UL;
    return true;
  }
  /* {,5} is Python's. ECMA-262 has no other meaning for it under the u flag. */
  if (*at != '{' || (at[1] != ',' && !strspn(at + 1, digits)))
    return false;
  const char *comma = at + 1 + strspn(at + 1, digits);
  const char *close = *comma == ',' ? comma + 1 + strspn(comma + 1, digits) : comma;
  if (*close != '}')
    return false;
  *least = strtoul(at + 1, NULL, 10);
  *most = close == comma + 1 ? -1UL : strtoul(close == comma ? at + 1 : comma + 1, NULL, 10);
  parser->at = close + 1;
  if (*most < *least)
    syntax_error(parser, "a repeat's counts run backwards");
  return true;
}

/* Copies an atom, whose nodes are those from `start` up to `end`. The copy shares its sets and its
 * subpatterns. */
static struct fragment copy_atom(struct parser *parser, struct fragment atom, uint32_t start,
                                 uint32_t end) {
  uint32_t shift = node_count(parser) - start;
  for (uint32_t i = start; i < end && !failed(parser); i++) {
    struct ng_nfa_node node = *node_at(parser, i);
    node.next += node.next >= start ? shift : 0;
    node.other += node.other >= start ? shift : 0;
    node.next = i == atom.last ? 0 : node.next;
    add_node(parser, node);
  }
  return (struct fragment){atom.first + shift, atom.last + shift};
}

static struct fragment parse_repeat(struct parser *parser) {
  uint32_t start = node_count(parser);
  struct fragment atom = parse_atom(parser);
  uint32_t end = node_count(parser);
  unsigned long least = 1, most = 1;
  skip_comments(parser);
  if (!read_quantifier(parser, &least, &most))
    return atom;
  bool lazy = take(parser, "?"), possessive = !lazy && take(parser, "+");
  /* All counts above the string's length behave alike, so no more copies than that are needed. */
  if (parser->nfa->backtracking && most > parser->nfa->length) {
    least = smaller(least, parser->nfa->length + 1);
    most = -1UL;
  }
  struct fragment all = fork_to(parser, 0), exit = fork_to(parser, 0);
  for (unsigned long i = 0; i < most && !failed(parser); i++) {
    struct fragment copy = i ? copy_atom(parser, atom, start, end) : atom;
    if (i >= least && most == -1UL) {
      all = join(parser, all, loop(parser, copy, lazy));
      break;
    }
    if (i >= least)
      all = join(parser, all,
                 add_node(parser, (struct ng_nfa_node){.next_first = !lazy, .other = exit.first}));
    all = join(parser, all, copy);
  }
  all = join(parser, all, exit);
  return possessive ? look(parser, add_subpattern(parser, NG_ATOMIC, all), false) : all;
}

static struct fragment parse_sequence(struct parser *parser, struct fragment all) {
  for (skip_comments(parser);
       !failed(parser) && parser->at < parser->end && *parser->at != '|' && *parser->at != ')';
       skip_comments(parser))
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

void ng_add_pattern(struct ng_arena *arena, struct ng_nfa *nfa, const char *text, size_t size,
                    bool unwanted, const struct ng_json *where) {
  struct parser parser = {arena, nfa, where, text, .end = text + size};
  if (size > MAX_BYTES && !nfa->backtracking)
    unsupported(&parser, "it is longer than the limit of 4096 bytes");
  while (node_count(&parser) <= NG_MATCH && !failed(&parser))
    fork_to(&parser, 0);
  /* A match may start anywhere, so the pattern is preceded by a lazy loop over any character. */
  struct fragment body = loop(&parser, add_set(&parser, range_count(&parser), true), true);
  body = join(&parser, body, parse_choice(&parser));
  if (parser.at < parser.end)
    syntax_error(&parser, "a ) closes nothing");
  if (parser.names.failed)
    syntax_error(&parser, "out of memory");
  add_subpattern(&parser, unwanted ? NG_UNWANTED : NG_WANTED, body);
  free(parser.names.data);
}
