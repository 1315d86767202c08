/* Cuts a Jinja template into tokens, with transformers' rules for white space. */
#ifndef JINJA_TOKENS_H
#define JINJA_TOKENS_H

#include "../../support/base.h"

enum lexeme_kind {
  LEXEME_END,
  LEXEME_PROBLEM, /* the only one, whose text is the cause */
  LEXEME_TEXT,
  LEXEME_PRINT,     /* {{ */
  LEXEME_STATEMENT, /* {% */
  LEXEME_CLOSE,     /* of either */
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

/* `template` is UTF-8. */
const struct lexeme *tokenize_jinja(const char *template);

#endif
