/* Splits a template into literal text and the lexemes inside its tags. Comments and raw blocks
 * are dealt with here, so the parser never sees them. */
#include "jinja_syntax.h"

#include "../../../runtime/prompt/chat_format.h"
#include "../../../runtime/support/utf8.h"

#include <ctype.h>
#include <string.h>

#define SPACE " \t\n\f\v"

struct lexer {
  const char *start, *at, *counted;
  size_t line, count;
  struct lexeme *lexemes;
  const char *problem;
  bool trims; /* the last tag takes the white space after it */
};

static void add(struct lexer *lexer, enum lexeme_kind kind, const char *text) {
  for (; lexer->counted < lexer->at; lexer->counted++)
    lexer->line += *lexer->counted == '\n';
  if (strpbrk(text, NG_PLACEHOLDERS))
    lexer->problem = "a control character";
  PUSH(lexer->lexemes, lexer->count) = (struct lexeme){kind, text, lexer->line};
}

static void take(struct lexer *lexer, enum lexeme_kind kind, size_t size) {
  add(lexer, kind, copy(lexer->at, size));
  lexer->at += size;
}

/* Python's escapes by number, after the backslash. Gives 0 for one that is not valid. */
static uint32_t read_code(struct lexer *lexer) {
  static const char letters[] = "xuU";
  const char *letter = strchr(letters, *lexer->at);
  size_t most = letter ? 2U << (letter - letters) : 3;
  lexer->at += letter != NULL;
  size_t size = smaller(strspn(lexer->at, letter ? "0123456789abcdefABCDEF" : "01234567"), most);
  unsigned long code = strtoul(copy(lexer->at, size), NULL, letter ? 16 : 8);
  lexer->at += size;
  bool is_character = code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF);
  return is_character && (!letter || size == most) ? (uint32_t)code : 0;
}

static void read_escape(struct lexer *lexer, struct ng_buffer *text) {
  static const char names[] = "abfnrtv\\'\"", meanings[] = "\a\b\f\n\r\t\v\\'\"";
  char bytes[4], name = *lexer->at;
  if (strchr(names, name)) {
    append_bytes(text, meanings + (strchr(names, *lexer->at++) - names), 1);
  } else if (name == '\n') {
    lexer->at++;
  } else if (strchr("xuU01234567", name)) {
    uint32_t code = read_code(lexer);
    append_bytes(text, bytes, ng_utf8_encode(code, bytes));
    lexer->problem = code ? lexer->problem : "an unsupported escape in a string";
  } else if (name == 'N' || name & 0x80) {
    lexer->problem = "an unsupported escape in a string";
  } else {
    append(text, "\\");
  }
}

static void read_string(struct lexer *lexer) {
  struct ng_buffer text = {0};
  char quote = *lexer->at++;
  while (*lexer->at && *lexer->at != quote)
    if (*lexer->at++ == '\\' && *lexer->at)
      read_escape(lexer, &text);
    else
      append_bytes(&text, lexer->at - 1, 1);
  lexer->at += *lexer->at == quote;
  add(lexer, LEXEME_STRING, finish(&text));
}

static size_t word_size(const char *text) {
  size_t size = 0;
  while (isalnum((unsigned char)text[size]) || text[size] == '_')
    size++;
  return size;
}

static void read_lexeme(struct lexer *lexer) {
  const char *at = lexer->at;
  size_t size = word_size(at);
  if (*at == '"' || *at == '\'') {
    read_string(lexer);
  } else if (isdigit((unsigned char)*at)) {
    bool fraction = at[-1] != '.' && at[size] == '.' && isdigit((unsigned char)at[size + 1]);
    take(lexer, LEXEME_NUMBER, fraction ? size + 1 + word_size(at + size + 1) : size);
  } else if (size) {
    take(lexer, LEXEME_NAME, size);
  } else if (strchr("+-*/%~[](){}=<>!.,:|", *at)) {
    bool two = strchr("=<>!", *at) ? at[1] == '=' : strchr("*/", *at) && at[1] == *at;
    take(lexer, LEXEME_SIGN, 1 + two);
  } else {
    lexer->problem = "a character that has no meaning in a tag";
  }
}

/* With trim_blocks, a statement or a comment takes the newline after it. */
static void pass_close(struct lexer *lexer, char kind, char control) {
  lexer->at += strlen("%}");
  lexer->trims = control == '-';
  lexer->at += control != '-' && control != '+' && kind != '{' && *lexer->at == '\n';
}

static void read_tag(struct lexer *lexer, char kind) {
  const char *close = kind == '{' ? "}}" : "%}";
  add(lexer, kind == '{' ? LEXEME_PRINT : LEXEME_STATEMENT, "");
  for (size_t braces = 0; !lexer->problem; read_lexeme(lexer)) {
    const char *at = lexer->at += strspn(lexer->at, SPACE);
    bool controlled = *at == '-' || (*at == '+' && kind == '%');
    if (!*at) {
      lexer->problem = "a tag that is not closed";
      return;
    }
    if (!braces && starts_with(at + controlled, close)) {
      add(lexer, LEXEME_CLOSE, close);
      lexer->at += controlled;
      pass_close(lexer, kind, *at);
      return;
    }
    braces += *at == '{';
    braces -= *at == '}' && braces;
  }
}

static void pass_comment(struct lexer *lexer) {
  const char *close = strstr(lexer->at, "#}");
  if (!close) {
    lexer->problem = "a comment that is not closed";
    return;
  }
  char control = (char)(close > lexer->at ? close[-1] : 0);
  lexer->at = close;
  pass_close(lexer, '#', control);
}

/* With lstrip_blocks, a statement or a comment takes the white space that indents it. */
static void read_text(struct lexer *lexer, const char *tag) {
  struct ng_passage text = {lexer->at, (size_t)(tag - lexer->at), true};
  if (lexer->trims)
    text = ng_trim_ends(text, NG_TRIM_START);
  const char *line = tag;
  while (line > text.text && line[-1] != '\n')
    line--;
  bool indents = (line == lexer->start || line[-1] == '\n') &&
                 !ng_trim((struct ng_passage){line, (size_t)(tag - line), true}).size;
  if (*tag && tag[2] == '-')
    text = ng_trim_ends(text, NG_TRIM_END);
  else if (*tag && tag[1] != '{' && tag[2] != '+' && indents)
    text.size = (size_t)(line - text.text);
  if (text.size)
    add(lexer, LEXEME_TEXT, copy(text.text, text.size));
}

/* Whether the last tag was this statement alone. */
static bool follows(const struct lexer *lexer, const char *word) {
  const struct lexeme *tag = lexer->count >= 3 ? lexer->lexemes + lexer->count - 3 : NULL;
  return tag && tag[0].kind == LEXEME_STATEMENT && equal(tag[1].text, word);
}

static bool ends_raw(const char *tag) {
  const char *inside = tag + 2 + (tag[2] == '-' || tag[2] == '+');
  return tag[1] == '%' && starts_with(inside + strspn(inside, SPACE), "endraw");
}

static const char *find_tag(const char *at, bool raw) {
  while (*at && !(*at == '{' && at[1] && strchr("{%#", at[1]) && (!raw || ends_raw(at))))
    at++;
  return at;
}

const struct lexeme *tokenize_jinja(const char *template) {
  char *text = replace_all(replace_all(template, "\r\n", "\n"), "\r", "\n");
  if (ends_with(text, "\n"))
    text[strlen(text) - 1] = 0;
  struct lexer lexer = {text, text, text, .line = 1};
  while (*lexer.at && !lexer.problem) {
    bool raw = follows(&lexer, "raw");
    lexer.at -= raw && lexer.at[-1] == '\n'; /* trim_blocks does not hold for this one */
    const char *tag = find_tag(lexer.at, raw);
    read_text(&lexer, tag);
    if (!*tag)
      break;
    lexer.at = tag + 2 + (tag[2] == '-' || tag[2] == '+');
    if (tag[1] == '#')
      pass_comment(&lexer);
    else
      read_tag(&lexer, tag[1]);
  }
  add(&lexer, lexer.problem ? LEXEME_PROBLEM : LEXEME_END, or_empty(lexer.problem));
  return lexer.problem ? lexer.lexemes + lexer.count - 1 : lexer.lexemes;
}
