/* The Jinja parser: recursive descent over the lexemes of jinja_tokens.c, with Jinja's levels of
 * precedence. An error leaves by longjmp. */
#include "jinja_syntax.h"

#include "../../../runtime/support/names.h"

#include <setjmp.h>

enum { MAX_NESTING = 100 };

struct parser {
  const struct lexeme *at;
  size_t depth;
  const char **problem;
  jmp_buf exit;
};

static _Noreturn void reject(struct parser *parser, const char *cause) {
  *parser->problem = format("line %zu: %s", parser->at->line, cause);
  longjmp(parser->exit, 1);
}

static _Noreturn void reject_for(struct parser *parser, const char *wanted) {
  reject(parser, parser->at->kind == LEXEME_END
                     ? format("it ends where %s is expected", wanted)
                     : format("'%.20s' where %s is expected", parser->at->text, wanted));
}

static void descend(struct parser *parser) {
  if (++parser->depth > MAX_NESTING)
    reject(parser, format("nesting deeper than the limit of %d", MAX_NESTING));
}

/* Whether the lexeme is a name or a sign among the space-separated `words`. */
static bool sees(const struct lexeme *lexeme, const char *words) {
  return (lexeme->kind == LEXEME_NAME || lexeme->kind == LEXEME_SIGN) &&
         ng_is_listed(lexeme->text, words);
}

static bool takes(struct parser *parser, const char *words) {
  bool seen = sees(parser->at, words);
  parser->at += seen;
  return seen;
}

static void need(struct parser *parser, const char *word) {
  if (!takes(parser, word))
    reject_for(parser, format("'%s'", word));
}

static const char *need_kind(struct parser *parser, enum lexeme_kind kind) {
  if (parser->at->kind != kind)
    reject_for(parser, kind == LEXEME_NAME ? "a name" : "the end of the tag");
  return parser->at++->text;
}

static struct syntax *make(const struct parser *parser, enum syntax_kind kind, const char *text,
                           struct syntax *first) {
  return KEEP((struct syntax){kind, text, .first = first, .line = parser->at->line});
}

static struct syntax *read_expression(struct parser *parser);

static const char *read_keyword(struct parser *parser) {
  if (parser->at->kind != LEXEME_NAME || !sees(parser->at + 1, "="))
    return NULL;
  parser->at += 2;
  return parser->at[-2].text;
}

/* Up to `close`: items, arguments, or a mapping's keys and values. */
static struct syntax *read_items(struct parser *parser, const char *close) {
  struct syntax *first = NULL;
  for (struct syntax **last = &first; !takes(parser, close); last = &(*last)->next) {
    const char *keyword = equal(close, ")") ? read_keyword(parser) : NULL;
    *last = read_expression(parser);
    (*last)->keyword = keyword;
    if (equal(close, "}")) {
      need(parser, ":");
      last = &(*last)->next;
      *last = read_expression(parser);
    }
    if (!sees(parser->at, close))
      need(parser, ",");
  }
  return first;
}

/* One item, or a tuple of those with commas after them. */
static struct syntax *read_tuple(struct parser *parser,
                                 struct syntax *(*read_item)(struct parser *parser)) {
  struct syntax *first = read_item(parser), *last = first;
  if (!sees(parser->at, ","))
    return first;
  while (takes(parser, ",") && !sees(parser->at, ")") && parser->at->kind != LEXEME_CLOSE)
    last = last->next = read_item(parser);
  return make(parser, SYNTAX_TUPLE, NULL, first);
}

static struct syntax *read_primary(struct parser *parser) {
  if (parser->at->kind == LEXEME_STRING) {
    struct ng_buffer text = {0};
    while (parser->at->kind == LEXEME_STRING)
      append(&text, parser->at++->text);
    return make(parser, SYNTAX_STRING, finish(&text), NULL);
  }
  if (parser->at->kind == LEXEME_NUMBER)
    return make(parser, SYNTAX_NUMBER, need_kind(parser, LEXEME_NUMBER), NULL);
  if (takes(parser, "["))
    return make(parser, SYNTAX_LIST, NULL, read_items(parser, "]"));
  if (takes(parser, "{"))
    return make(parser, SYNTAX_MAPPING, NULL, read_items(parser, "}"));
  if (!takes(parser, "("))
    return make(parser, SYNTAX_NAME, need_kind(parser, LEXEME_NAME), NULL);
  struct syntax *inner = sees(parser->at, ")") ? make(parser, SYNTAX_TUPLE, NULL, NULL)
                                               : read_tuple(parser, read_expression);
  need(parser, ")");
  return inner;
}

static struct syntax *read_bound(struct parser *parser) {
  return sees(parser->at, ": ]") ? make(parser, SYNTAX_NAME, "none", NULL)
                                 : read_expression(parser);
}

static struct syntax *read_subscript(struct parser *parser, struct syntax *whole) {
  struct syntax *syntax = make(parser, SYNTAX_ITEM, NULL, whole);
  syntax->second = read_bound(parser);
  if (takes(parser, ":")) {
    syntax->kind = SYNTAX_SLICE;
    syntax->second->next = read_bound(parser);
    takes(parser, ":");
    syntax->second->next->next = read_bound(parser);
  }
  need(parser, "]");
  return syntax;
}

static struct syntax *read_postfixes(struct parser *parser, struct syntax *syntax) {
  while (takes(parser, ". [ (")) {
    char sign = *parser->at[-1].text;
    if (sign == '[') {
      syntax = read_subscript(parser, syntax);
    } else if (sign == '(') {
      syntax = make(parser, SYNTAX_CALL, NULL, syntax);
      syntax->second = read_items(parser, ")");
    } else if (parser->at->kind == LEXEME_NUMBER) {
      syntax = make(parser, SYNTAX_ITEM, NULL, syntax);
      syntax->second = read_primary(parser);
    } else {
      syntax = make(parser, SYNTAX_MEMBER, need_kind(parser, LEXEME_NAME), syntax);
    }
  }
  return syntax;
}

static struct syntax *read_filter(struct parser *parser, struct syntax *operand) {
  struct syntax *filter = make(parser, SYNTAX_FILTER, need_kind(parser, LEXEME_NAME), operand);
  filter->second = takes(parser, "(") ? read_items(parser, ")") : NULL;
  return filter;
}

/* A test's one argument needs no brackets. */
static struct syntax *read_test(struct parser *parser, struct syntax *operand) {
  bool negated = takes(parser, "not");
  struct syntax *test = read_filter(parser, operand);
  enum lexeme_kind next = parser->at->kind;
  bool operand_follows = next == LEXEME_NAME || next == LEXEME_NUMBER || next == LEXEME_STRING ||
                         sees(parser->at, "[ {");
  test->kind = SYNTAX_TEST;
  if (!sees(parser->at - 1, ")") && operand_follows && !sees(parser->at, "else or and"))
    test->second = read_postfixes(parser, read_primary(parser));
  return negated ? make(parser, SYNTAX_NOT, NULL, test) : test;
}

static struct syntax *read_filters(struct parser *parser, struct syntax *syntax) {
  while (takes(parser, "| is"))
    syntax = (sees(parser->at - 1, "|") ? read_filter : read_test)(parser, syntax);
  return syntax;
}

static struct syntax *read_signed(struct parser *parser) {
  if (!takes(parser, "- +"))
    return read_postfixes(parser, read_primary(parser));
  struct syntax *zero = make(parser, SYNTAX_NUMBER, "0", NULL);
  struct syntax *syntax = make(parser, SYNTAX_OPERATOR, parser->at[-1].text, zero);
  syntax->second = read_postfixes(parser, read_primary(parser));
  return syntax;
}

static struct syntax *both(const struct parser *parser, struct syntax *first,
                           struct syntax *second) {
  struct syntax *syntax = make(parser, SYNTAX_OPERATOR, "and", first);
  syntax->second = second;
  return syntax;
}

static struct syntax *read_level(struct parser *parser, size_t level) {
  enum { NEGATION = 2, COMPARISON };
  static const char *const signs[] = {"or",  "and", "not",      "== != < <= > >= in not",
                                      "+ -", "~",   "* / // %", "**"};
  if (level == COUNT(signs))
    return read_filters(parser, read_signed(parser));
  size_t negations = 0;
  while (level == NEGATION && takes(parser, "not"))
    negations++;
  struct syntax *left = read_level(parser, level + 1);
  for (struct syntax *right = NULL; level != NEGATION && takes(parser, signs[level]);) {
    bool negated = sees(parser->at - 1, "not"), chained = right && level == COMPARISON;
    if (negated)
      need(parser, "in");
    struct syntax *pair =
        make(parser, SYNTAX_OPERATOR, parser->at[-1].text, chained ? right : left);
    right = pair->second = read_level(parser, level + 1);
    pair = negated ? make(parser, SYNTAX_NOT, NULL, pair) : pair;
    left = chained ? both(parser, left, pair) : pair;
  }
  while (negations--)
    left = make(parser, SYNTAX_NOT, NULL, left);
  return left;
}

static struct syntax *read_plain(struct parser *parser) {
  return read_level(parser, 0);
}

static struct syntax *read_expression(struct parser *parser) {
  descend(parser);
  struct syntax *syntax = read_plain(parser);
  while (takes(parser, "if")) {
    struct syntax *choice = make(parser, SYNTAX_CHOICE, NULL, read_plain(parser));
    choice->second = syntax;
    choice->third = takes(parser, "else") ? read_expression(parser) : NULL;
    syntax = choice;
  }
  parser->depth--;
  return syntax;
}

static struct syntax *read_statements(struct parser *parser, const char *ends);

/* Reads the end of the current tag, and then statements through one of the keywords in `ends`,
 * such as endif. */
static struct syntax *read_block(struct parser *parser, const char *ends) {
  takes(parser, ":");
  need_kind(parser, LEXEME_CLOSE);
  return read_statements(parser, ends);
}

static struct syntax *read_if(struct parser *parser) {
  struct syntax *first = NULL, **last = &first;
  do {
    *last = make(parser, SYNTAX_IF, NULL, read_tuple(parser, read_expression));
    (*last)->second = read_block(parser, "endif elif else");
    last = &(*last)->third;
  } while (sees(parser->at - 1, "elif"));
  if (sees(parser->at - 1, "else"))
    *last = read_block(parser, "endif");
  return first;
}

static struct syntax *read_for(struct parser *parser) {
  struct syntax *loop = make(parser, SYNTAX_FOR, NULL, NULL);
  loop->target = read_tuple(parser, read_primary);
  need(parser, "in");
  loop->first = read_tuple(parser, read_plain);
  loop->second = takes(parser, "if") ? read_expression(parser) : NULL;
  loop->third = read_block(parser, "endfor else");
  if (sees(parser->at - 1, "else"))
    loop->otherwise = read_block(parser, "endfor");
  return loop;
}

static struct syntax *read_set(struct parser *parser) {
  struct syntax *set = make(parser, SYNTAX_SET, NULL, NULL);
  set->target = read_tuple(parser, read_primary);
  if (takes(parser, "."))
    set->target = make(parser, SYNTAX_MEMBER, need_kind(parser, LEXEME_NAME), set->target);
  if (takes(parser, "=")) {
    set->first = read_tuple(parser, read_expression);
    return set;
  }
  struct syntax *capture = make(parser, SYNTAX_CAPTURE, NULL, NULL);
  set->first = read_filters(parser, capture);
  capture->first = read_block(parser, "endset");
  return set;
}

static struct syntax *read_filtered(struct parser *parser) {
  struct syntax *capture = make(parser, SYNTAX_CAPTURE, NULL, NULL);
  struct syntax *filters = read_filters(parser, read_filter(parser, capture));
  capture->first = read_block(parser, "endfilter");
  return make(parser, SYNTAX_PRINT, NULL, filters);
}

/* Each parameter is the expression of its default, under its name. */
static struct syntax *read_macro(struct parser *parser) {
  struct syntax *macro = make(parser, SYNTAX_MACRO, need_kind(parser, LEXEME_NAME), NULL);
  need(parser, "(");
  macro->second = read_items(parser, ")");
  for (struct syntax *parameter = macro->second; parameter; parameter = parameter->next) {
    if (parameter->keyword)
      continue;
    if (parameter->kind != SYNTAX_NAME)
      reject(parser, "a macro's parameter that is no name");
    parameter->keyword = parameter->text;
    parameter->text = ""; /* which is never defined */
  }
  macro->first = read_block(parser, "endmacro");
  return macro;
}

static struct syntax *read_statement(struct parser *parser) {
  const char *word = need_kind(parser, LEXEME_NAME);
  if (equal(word, "if"))
    return read_if(parser);
  if (equal(word, "for"))
    return read_for(parser);
  if (equal(word, "set"))
    return read_set(parser);
  if (equal(word, "macro"))
    return read_macro(parser);
  if (equal(word, "filter"))
    return read_filtered(parser);
  if (equal(word, "generation") || equal(word, "raw"))
    return make(parser, SYNTAX_SCOPE, NULL, read_block(parser, format("end%s", word)));
  if (!equal(word, "break") && !equal(word, "continue"))
    reject(parser, format("the statement %.30s", word));
  return make(parser, equal(word, "break") ? SYNTAX_BREAK : SYNTAX_CONTINUE, NULL, NULL);
}

/* With no `ends`, up to the end of the template. */
static struct syntax *read_statements(struct parser *parser, const char *ends) {
  struct syntax *first = NULL;
  descend(parser);
  for (struct syntax **last = &first; ends || parser->at->kind; last = &(*last)->next) {
    if (parser->at->kind == LEXEME_END)
      reject_for(parser, first_word(ends));
    const struct lexeme *start = parser->at++;
    if (start->kind == LEXEME_TEXT) {
      *last = make(parser, SYNTAX_PRINT, NULL, make(parser, SYNTAX_STRING, start->text, NULL));
      continue;
    }
    if (start->kind == LEXEME_PRINT)
      *last = make(parser, SYNTAX_PRINT, NULL, read_tuple(parser, read_expression));
    else if (ends && takes(parser, ends))
      break;
    else
      *last = read_statement(parser);
    need_kind(parser, LEXEME_CLOSE);
  }
  parser->depth--;
  return first;
}

const struct syntax *parse_jinja(const char *template, const char **problem) {
  struct parser *parser = allocate(1, sizeof *parser);
  parser->at = tokenize_jinja(template);
  parser->problem = problem;
  if (setjmp(parser->exit))
    return NULL;
  if (parser->at->kind == LEXEME_PROBLEM)
    reject(parser, parser->at->text);
  return make(parser, SYNTAX_SCOPE, NULL, read_statements(parser, NULL));
}
