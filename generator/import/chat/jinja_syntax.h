/* Turns the text of a Jinja template into a tree, in two steps. */
#ifndef JINJA_SYNTAX_H
#define JINJA_SYNTAX_H

#include "../../support/base.h"

/* jinja_tokens.c is the Jinja lexer. It applies the white space control that transformers turns on,
 * trim_blocks and lstrip_blocks. Its tokens are called lexemes, to tell them from a model's tokens.
 */

enum lexeme_kind {
  LEXEME_END,
  LEXEME_PROBLEM, /* an error: it is the only lexeme, and its text is the cause */
  LEXEME_TEXT,
  LEXEME_PRINT,     /* {{ */
  LEXEME_STATEMENT, /* {% */
  LEXEME_CLOSE,     /* }} or %} */
  LEXEME_NAME,
  LEXEME_NUMBER,
  LEXEME_STRING,
  LEXEME_SIGN
};

struct lexeme {
  enum lexeme_kind kind;
  const char *text;
  size_t line;
};

/* Returns the lexemes of a UTF-8 template, as an array that ends with LEXEME_END. */
const struct lexeme *tokenize_jinja(const char *template);

/* jinja_syntax.c parses a Jinja template into a tree. */

/* The kinds of node. Each comment shows which fields of struct syntax the kind uses. A field
 * that holds several nodes, such as arguments or statements, points to the first, and `next`
 * links them. */
enum syntax_kind {
  SYNTAX_STRING,   /* text */
  SYNTAX_NUMBER,   /* text */
  SYNTAX_NAME,     /* text */
  SYNTAX_LIST,     /* first: the items */
  SYNTAX_TUPLE,    /* likewise */
  SYNTAX_MAPPING,  /* first: keys and values in turn */
  SYNTAX_MEMBER,   /* first.text */
  SYNTAX_ITEM,     /* first[second] */
  SYNTAX_SLICE,    /* first[second], which lists three bounds */
  SYNTAX_CALL,     /* first(second) */
  SYNTAX_FILTER,   /* first | text(second) */
  SYNTAX_TEST,     /* first is text(second) */
  SYNTAX_NOT,      /* first */
  SYNTAX_OPERATOR, /* first text second */
  SYNTAX_CHOICE,   /* second if first else third */
  SYNTAX_CAPTURE,  /* what the statements of first print */
  SYNTAX_PRINT,    /* first */
  SYNTAX_IF,       /* first, then the statements of second, else those of third */
  SYNTAX_FOR,      /* target in first, if second; the body is third, and then `otherwise` */
  SYNTAX_SET,      /* target = first */
  SYNTAX_MACRO,    /* text(second), whose body is first */
  SYNTAX_SCOPE,    /* the statements of first */
  SYNTAX_BREAK,
  SYNTAX_CONTINUE
};

struct syntax {
  enum syntax_kind kind;
  const char *text;
  const char *keyword; /* of an argument that is given by name, or of a macro's parameter */
  struct syntax *first, *second, *third, *target, *otherwise, *next;
  size_t line;
};

/* Returns the template's tree, whose root is a SYNTAX_SCOPE. On a syntax error it returns NULL,
 * with the line and the cause in `*problem`. */
const struct syntax *parse_jinja(const char *template, const char **problem);

/* jinja.c runs the tree. It takes a parsed template, with what its renderings have revealed, and
 * gives the result of one rendering. */

enum { MAX_SEARCHED = 32, MAX_TOTAL_WORK = 1 << 30 };

/* A template can behave differently on messages unlike any probe: it may search them for a word,
 * or treat the 100th specially. So the interpreter records such words and numbers, over all
 * renderings, and checks.c builds probes from them. */
struct program {
  const struct syntax *syntax;
  const char *searched[MAX_SEARCHED]; /* strings looked for in a message, or compared with one */
  size_t searched_count;
  /* The largest constant that was used as an index or a bound, or that met a length or an index
   * in a comparison or in arithmetic. */
  int64_t largest_constant;
  size_t work; /* the total over all renderings */
};

struct rendering {
  const char *text;    /* NULL if it failed */
  const char *problem; /* why it failed, with the template's line */
  bool raised;         /* Jinja would fail too; false means that this interpreter lacks something */
};

/* Whether the renderings have together passed the limit on work. Every later one then fails. */
static inline bool is_spent(const struct program *program) {
  return program->work > MAX_TOTAL_WORK;
}

#endif
