/* The Jinja lexer. It applies the white space control that transformers turns on, trim_blocks
 * and lstrip_blocks. Its tokens are called lexemes, to tell them from a model's tokens. */
#ifndef JINJA_TOKENS_H
#define JINJA_TOKENS_H

#include "../../support/base.h"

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

#endif
