/* The lenient JSON parser of repair.h, by recursive descent. Its hard part is deciding where a
 * string or a bare value ends, which it does by looking at what follows: a quote closes a string
 * only if what comes next could follow a value. When the text runs out before that is known, the
 * value is marked as open, and the caller parses again once the model has written more. */
#include "repair.h"

#include "../support/utf8.h"
#include "matcher.h"

struct reader {
  struct ng_tree *tree;
  const char *text;
  size_t at, size, strict;
  bool ended, exact_escapes;
  bool in_call; /* within the parentheses of a call in Python's syntax */
  bool fenced;  /* the answer opens with a fence */
  const char *prompt;
};

/* The context of a value, which decides what can end it. */
struct context {
  enum ng_value_kind within;
  size_t depth;
  bool spaced; /* the value is in an array that has white space after some comma */
};

/* UNDECIDED means that the answer depends on text which the model has not written yet. */
enum verdict { NO, YES, UNDECIDED };

bool ng_tree_clear(struct ng_tree *tree) {
  ng_buffer_clear(&tree->nodes);
  ng_buffer_clear(&tree->texts);
  ng_add_node(tree, NG_NO_VALUE);
  ng_add_text(tree, "", 0);
  return !tree->nodes.failed && !tree->texts.failed;
}

uint32_t ng_add_node(struct ng_tree *tree, enum ng_value_kind kind) {
  ng_buffer_append(&tree->nodes, &(struct ng_tree_node){.kind = kind, .probability = 1},
                   sizeof(struct ng_tree_node));
  return tree->nodes.failed ? 0 : ng_tree_size(tree) - 1;
}

static uint32_t end_text(struct ng_tree *tree, size_t start) {
  ng_buffer_append(&tree->texts, "", 1);
  return tree->texts.failed ? 0 : (uint32_t)start;
}

uint32_t ng_add_text(struct ng_tree *tree, const char *text, size_t size) {
  size_t start = tree->texts.size;
  ng_buffer_append(&tree->texts, text, size);
  return end_text(tree, start);
}

/* "A:", "B:" and "Q:" start a line of dialogue more often than a path, so they are excluded. */
bool ng_is_drive(const char *text, size_t size) {
  return size == 2 && ng_is_letter(*text) && !ng_is_among(*text, "ABQabq") && text[1] == ':';
}

/* Whether the word at `at` stands by itself, and is neither part of a JSON string nor all of one.
 */
static bool starts_plain_word(const char *prompt, const char *at) {
  if (at == prompt || at[-1] != '"')
    return at == prompt || ng_is_among(at[-1], " \n`'(");
  for (at--; at > prompt && ng_is_blank(at[-1]);)
    at--;
  return at == prompt ||
         !(ng_is_among(at[-1], "[,\\") || (at[-1] == ':' && at - 1 > prompt && at[-2] == '"'));
}

bool ng_is_copied_path(const char *prompt, const char *text, size_t size) {
  bool has_control = false;
  for (size_t at = 0; at < size; at++) {
    if (!ng_continues_path(text[at]) && (uint8_t)text[at] < 0x80)
      return false;
    if (text[at] == '\\' && ++at < size)
      has_control |= ng_is_among(text[at], "bfnrt") && at + 1 < size;
  }
  for (const char *at = prompt; has_control && at && (at = strchr(at, *text)); at++)
    if (strncmp(at, text, size) == 0 && starts_plain_word(prompt, at) && !ng_is_letter(at[size]) &&
        !ng_is_digit(at[size]))
      return true;
  return false;
}

/* Returns the byte at an offset, or NUL past the end of the text. */
static char byte_at(const struct reader *reader, size_t at) {
  return (char)(at < reader->size ? reader->text[at] : 0);
}

static bool has_at(const struct reader *reader, size_t at, const char *word) {
  return at + strlen(word) <= reader->size && memcmp(reader->text + at, word, strlen(word)) == 0;
}

/* Returns the offset of the next occurrence of `word`, or the size of the text. */
static size_t find(const struct reader *reader, size_t at, const char *word) {
  while (at < reader->size && !has_at(reader, at, word))
    at++;
  return at;
}

static bool starts_comment(const struct reader *reader, size_t at) {
  return (has_at(reader, at, "//") || has_at(reader, at, "/*") || has_at(reader, at, "# ")) &&
         (!at || ng_is_among(reader->text[at - 1], " \t\r\n,\""));
}

/* Skips white space and comments. */
static size_t skip(const struct reader *reader, size_t at) {
  for (;;) {
    if (ng_is_blank(byte_at(reader, at)))
      at++;
    else if (!starts_comment(reader, at))
      return at;
    else if (has_at(reader, at, "/*"))
      at = smaller(find(reader, at + 2, "*/") + 2, reader->size);
    else
      at = find(reader, at, "\n");
  }
}

static bool has_line_break(const struct reader *reader, size_t start, size_t end) {
  while (start < end && reader->text[start] != '\n')
    start++;
  return start < end;
}

/* Answers whether a value ends where the text runs out: it does if the model has stopped. */
static enum verdict at_end(const struct reader *reader) {
  return reader->ended ? YES : UNDECIDED;
}

static bool is_quote(char byte) {
  return byte == '"' || byte == '\'';
}

static bool is_in_name(char byte) {
  return ng_is_letter(byte) || ng_is_digit(byte) || byte == '_' || (uint8_t)byte > '~';
}

/* Returns the end of the quoted or bare key that starts at `at`, after any closing quote. */
static size_t find_key_end(const struct reader *reader, size_t at) {
  char quote = byte_at(reader, at);
  if (!is_quote(quote)) {
    while (is_in_name(byte_at(reader, at)))
      at++;
    return at;
  }
  for (at++; at < reader->size && reader->text[at] != quote && reader->text[at] != '\n'; at++)
    at += reader->text[at] == '\\';
  return smaller(at + 1, reader->size);
}

/* Decides whether a key and its colon start at `at`. */
static enum verdict starts_member(const struct reader *reader, size_t at) {
  size_t end = find_key_end(reader, at), colon = skip(reader, end);
  if (colon >= reader->size)
    return reader->ended ? (enum verdict)is_quote(byte_at(reader, at)) : UNDECIDED;
  return end > at && !ng_is_digit(reader->text[at]) &&
         ng_is_among(reader->text[colon], reader->in_call ? ":=" : ":");
}

/* Decides whether a comma leads to another member or item, and so is not part of a value. `wary`
 * asks for stronger evidence. It is set for a string that has had unescaped quotes, as `"He said
 * "no", then left"` has. */
static enum verdict separates(const struct reader *reader, size_t comma, struct context context,
                              bool wary) {
  size_t next = skip(reader, comma + 1);
  char byte = byte_at(reader, next);
  if (next >= reader->size)
    return at_end(reader);
  if (byte == '}' || byte == ']' || has_line_break(reader, comma, next) || (byte == '"' && !wary))
    return YES;
  if (context.within == NG_OBJECT_VALUE)
    return starts_member(reader, next);
  return context.within == NG_ARRAY_VALUE && (!wary || !ng_is_letter(byte));
}

/* Decides whether a quote closes its string, or is part of the string and lacks its escape. */
static enum verdict closes_string(const struct reader *reader, size_t quote, struct context context,
                                  bool wary) {
  size_t next = skip(reader, quote + 1);
  char byte = byte_at(reader, next);
  if (quote < reader->strict)
    return YES;
  if (next >= reader->size)
    return at_end(reader);
  if (has_line_break(reader, quote, next))
    return !wary || !ng_is_letter(byte);
  if (byte == ',')
    return separates(reader, next, context, wary);
  if (byte == (context.within == NG_OBJECT_VALUE ? '}' : ']') || (byte == ')' && reader->in_call))
    return context.within != NG_NO_VALUE;
  if (ng_is_among(byte, "]};)"))
    return next + 1 == reader->size ? at_end(reader)
                                    : ng_is_among(reader->text[next + 1], "\r\n]}");
  if (context.within == NG_OBJECT_VALUE && byte == '"' && next > quote + 1)
    return starts_member(reader, next); /* the comma is missing */
  return NO;
}

/* Returns the UTF-16 code unit of the \u escape at `at`, or -1 if there is no such escape. */
static long unit_at(const struct reader *reader, size_t at) {
  char digits[5] = {0};
  for (size_t i = 0; i < 4; i++)
    if (!ng_is_among(digits[i] = byte_at(reader, at + 2 + i), "0123456789abcdefABCDEF"))
      return -1;
  return has_at(reader, at, "\\u") ? strtol(digits, NULL, 16) : -1;
}

/* Returns the length of the valid JSON escape at `at`, or 0. Half of a surrogate pair is
 * invalid. */
static size_t escape_length(const struct reader *reader, size_t at) {
  long unit = unit_at(reader, at);
  if (unit < 0)
    return ng_is_among(byte_at(reader, at + 1), "\"\\/bfnrt") ? 2 : 0;
  if (unit >> 11 != 0xD800 >> 11)
    return 6;
  return unit < 0xDC00 && unit_at(reader, at + 6) >> 10 == 0xDC00 >> 10 ? 12 : 0;
}

/* Returns whether the backslashes from `at` on are literal, as in a path or a regular expression.
 * The evidence is an escape that JSON lacks, such as `\U` or `\d`, before the next space. */
static bool has_literal_backslashes(const struct reader *reader, size_t at) {
  while (ng_continues_path(byte_at(reader, at)) && reader->text[at] != '"') {
    size_t length = reader->text[at] == '\\' ? escape_length(reader, at) : 1;
    if (!length && is_in_name(byte_at(reader, at + 1)))
      return true;
    at += length ? length : 1;
  }
  return false;
}

/* Appends the character at `at` to the tree's newest text, escaped if JSON requires that. Returns
 * its length in the source. */
static size_t add_character(struct reader *reader, size_t at) {
  struct ng_buffer *texts = &reader->tree->texts;
  size_t size = ng_utf8_decode(reader->text + at, reader->size - at).size, start = texts->size;
  ng_json_quote(texts, reader->text + at, size);
  if (!texts->failed) { /* without the two quotes */
    texts->size -= 2;
    memmove((char *)texts->data + start, (char *)texts->data + start + 1, texts->size - start);
  }
  return size;
}

static uint32_t add_plain_text(struct reader *reader, size_t start, size_t end) {
  size_t offset = reader->tree->texts.size;
  while (start < end)
    start += add_character(reader, start);
  return end_text(reader->tree, offset);
}

/* A string that is being read. */
struct string {
  char quote;
  size_t start;                         /* of its content, in the source */
  bool literal_backslashes, has_quotes; /* its backslashes are literal; it has unescaped quotes */
  bool copied; /* ng_is_copied_path holds for the text up to its first quote */
};

/* Appends the escape or the literal backslash at `at` to the tree's newest text. Returns its length
 * in the source. */
static size_t add_backslash(struct reader *reader, size_t at, struct string *string,
                            struct context context) {
  size_t length = escape_length(reader, at);
  char next = byte_at(reader, at + 1);
  if (at >= reader->strict && !reader->exact_escapes && !string->literal_backslashes)
    string->literal_backslashes =
        has_literal_backslashes(reader, at) || string->copied ||
        (next != '\\' && ng_is_drive(reader->text + string->start, at - string->start));
  if (next == '\'' && !string->literal_backslashes) {
    ng_buffer_add(&reader->tree->texts, "'");
    return 2;
  }
  bool doubled = next == '\\' && at > string->start; /* but \\server keeps both */
  bool escapes_quote = next == '"' && closes_string(reader, at + 1, context, true) == NO;
  if (!length || (string->literal_backslashes && !doubled && !escapes_quote))
    return add_character(reader, at);
  ng_buffer_append(&reader->tree->texts, reader->text + at, length);
  return length;
}

/* Returns whether the text may have run out within the character or escape at `at`. */
static bool is_cut(const struct reader *reader, size_t at) {
  enum { LONGEST_ESCAPE = 12 };
  if (reader->ended || at < reader->strict)
    return false;
  if (reader->text[at] == '\\')
    return !escape_length(reader, at) && at + LONGEST_ESCAPE > reader->size;
  return ng_utf8_decode(reader->text + at, reader->size - at).code == NG_UTF8_CUT;
}

static void read_string(struct reader *reader, struct ng_tree_node *node, struct context context) {
  struct ng_buffer *texts = &reader->tree->texts;
  struct string string = {reader->text[reader->at], .start = reader->at + 1};
  size_t at = string.start, offset = texts->size;
  size_t first_quote = 0, first_quote_offset = 0;
  enum verdict closed = NO;
  size_t end = find(reader, at, (char[]){string.quote, 0});
  string.copied =
      end < reader->size && ng_is_copied_path(reader->prompt, reader->text + at, end - at);
  while (at < reader->size && !is_cut(reader, at)) {
    if (reader->text[at] == string.quote) {
      closed = closes_string(reader, at, context, string.has_quotes);
      if (closed != NO)
        break;
      if (!string.has_quotes) {
        first_quote = at;
        first_quote_offset = texts->size;
      }
      string.has_quotes = true;
    }
    at += reader->text[at] == '\\' ? add_backslash(reader, at, &string, context)
                                   : add_character(reader, at);
  }
  node->open = closed != YES && !reader->ended;
  if (closed != YES && reader->ended && string.has_quotes && string.quote == '"') {
    at = first_quote; /* no later quote closed the string, so the first one did */
    texts->size = smaller(texts->size, first_quote_offset);
    node->unsure = true;
  } else if (closed != YES && reader->ended && context.within) {
    node->unsure = find(reader, string.start, "}") < at || find(reader, string.start, "]") < at;
  }
  node->kind = NG_QUOTED_VALUE;
  node->text = end_text(reader->tree, offset);
  node->start = (uint32_t)string.start;
  node->end = (uint32_t)at;
  reader->at = node->open ? reader->size : smaller(at + 1, reader->size);
}

/* Decides whether a comma between digits is part of the number that starts at `start`. In an array
 * it could separate two items instead, so there it needs three digits after it and further
 * evidence: white space after other commas, a leading zero as in `1,000`, or a prefix such as
 * `$`. */
static enum verdict groups_digits(const struct reader *reader, size_t start, size_t comma,
                                  struct context context) {
  size_t digits = 0;
  while (ng_is_digit(byte_at(reader, comma + 1 + digits)))
    digits++;
  if (comma + 1 + digits >= reader->size && !reader->ended)
    return UNDECIDED;
  if (!digits || context.within != NG_ARRAY_VALUE)
    return digits > 0;
  return digits == 3 && (context.spaced || reader->text[comma + 1] == '0' ||
                         !ng_is_word_byte(reader->text[start]));
}

/* Decides whether the bare value that starts at `start` ends at `at`. */
static enum verdict ends_bare(const struct reader *reader, size_t start, size_t at,
                              struct context context) {
  char byte = byte_at(reader, at);
  if (at >= reader->size)
    return at_end(reader);
  if (context.within == NG_NO_VALUE)
    return reader->fenced && has_at(reader, at, "\n```");
  if (ng_is_among(byte, reader->in_call ? "\r\n}])" : "\r\n}]") || starts_comment(reader, at))
    return YES;
  if (byte == '"' && at > start && reader->text[at - 1] == ' ' && context.within == NG_OBJECT_VALUE)
    return starts_member(reader, at); /* the comma is missing */
  if (byte != ',' || at <= reader->strict)
    return byte == ',';
  enum verdict grouped = at > start && ng_is_digit(reader->text[at - 1])
                             ? groups_digits(reader, start, at, context)
                             : NO;
  if (grouped != NO)
    return grouped == YES ? NO : UNDECIDED;
  return separates(reader, at, context, false);
}

static void read_bare(struct reader *reader, struct ng_tree_node *node, struct context context) {
  size_t start = reader->at, end = start;
  enum verdict ended = NO;
  while ((ended = ends_bare(reader, start, end, context)) == NO)
    end++;
  node->open = ended == UNDECIDED;
  reader->at = node->open ? reader->size : end;
  while (end > start && ng_is_among(reader->text[end - 1], " \t\r\n;"))
    end--;
  /* `1,500` in an array is also valid JSON for two items, so reading it as one is doubtful. */
  size_t comma = start;
  while (comma < end && reader->text[comma] != ',')
    comma++;
  node->unsure = context.within == NG_ARRAY_VALUE && comma + 1 < end &&
                 ng_is_word_byte(reader->text[start]) && ng_is_digit(reader->text[comma + 1]) &&
                 reader->text[comma + 1] != '0';
  node->kind = end > start ? NG_BARE_VALUE : NG_NO_VALUE;
  node->text = add_plain_text(reader, start, end);
  node->start = (uint32_t)start;
  node->end = (uint32_t)end;
}

static uint32_t read_value(struct reader *reader, struct context context);

/* Reads a key and its colon. */
static uint32_t read_key(struct reader *reader) {
  size_t start = reader->at, end = find_key_end(reader, start),
         quotes = is_quote(reader->text[start]);
  reader->at = skip(reader, end) + 1;
  if (reader->text[start] == '"')
    return ng_add_text(reader->tree, reader->text + start + 1, end - start - 2);
  return add_plain_text(reader, start + quotes, end - quotes);
}

/* Returns whether white space follows some comma between `at` and the next bracket. */
static bool is_spaced(const struct reader *reader, size_t at) {
  for (; at < reader->size && !ng_is_among(reader->text[at], "[]{"); at++)
    if (reader->text[at] == ',' && ng_is_blank(byte_at(reader, at + 1)))
      return true;
  return false;
}

/* Parses an array, an object, or the arguments of a call in Python's syntax. A closing bracket of
 * any kind ends the container. So does text that cannot be part of it, such as a Markdown fence. */
static void read_container(struct reader *reader, struct ng_tree_node *node,
                           struct context context) {
  struct ng_tree *tree = reader->tree;
  bool object = reader->text[reader->at++] != '[';
  node->kind = object ? NG_OBJECT_VALUE : NG_ARRAY_VALUE;
  context =
      (struct context){node->kind, context.depth + 1, !object && is_spaced(reader, reader->at)};
  for (uint32_t last = 0;;) {
    size_t from = reader->at;
    while (ng_is_among(byte_at(reader, reader->at = skip(reader, reader->at)),
                       reader->in_call ? ",;" : ",;)"))
      reader->at++;
    char byte = byte_at(reader, reader->at);
    if (ng_is_among(byte, "}])")) {
      reader->at++;
      return;
    }
    enum verdict goes_on = reader->at >= reader->size ? UNDECIDED
                           : object                   ? starts_member(reader, reader->at)
                                                      : (enum verdict)(byte != '`');
    if (goes_on == YES && object && skip(reader, find_key_end(reader, reader->at)) >= reader->size)
      goes_on = UNDECIDED; /* the model stopped after a key */
    if (goes_on != YES) {
      node->open = goes_on == UNDECIDED && !reader->ended;
      node->continues = last && byte_at(reader, skip(reader, from)) == ',';
      if (goes_on == NO && !has_line_break(reader, from, reader->at))
        ng_node_at(tree, last)->unsure |= ng_node_at(tree, last)->kind < NG_ARRAY_VALUE;
      reader->at = reader->size;
      return;
    }
    size_t start = reader->at;
    uint32_t key = object ? read_key(reader) : 0, child = read_value(reader, context);
    if (!child)
      return;
    if (!object && strcmp(ng_tree_text(tree, ng_node_at(tree, child)->text), "...") == 0 &&
        ng_node_at(tree, child)->kind == NG_BARE_VALUE)
      continue;
    if (!object && ng_node_at(tree, child)->kind >= NG_ARRAY_VALUE) {
      ng_node_at(tree, child)->start = (uint32_t)(last ? skip(reader, from) : start);
      ng_node_at(tree, child)->end = ng_node_at(tree, child)->start + 1;
    }
    ng_node_at(tree, child)->key = key;
    *(last ? &ng_node_at(tree, last)->next : &node->first) = child;
    last = child;
  }
}

/* Whether a call in Python's syntax starts here, such as `f()` or `f(x=1)`. */
static bool starts_call(const struct reader *reader, size_t at) {
  size_t end = find_key_end(reader, at), first = skip(reader, end + 1);
  return ng_is_letter(byte_at(reader, at)) && byte_at(reader, end) == '(' &&
         (byte_at(reader, first) == ')' ||
          byte_at(reader, skip(reader, find_key_end(reader, first))) == '=');
}

static uint32_t add_member(struct reader *reader, const char *key, struct ng_tree_node node) {
  uint32_t number = ng_add_node(reader->tree, NG_NO_VALUE);
  node.key = ng_add_text(reader->tree, key, strlen(key));
  if (number)
    *ng_node_at(reader->tree, number) = node;
  return number;
}

/* Parses a call in Python's syntax, which some models were trained to write. `f(x=1)` gives the
 * same tree as {"name": "f", "arguments": {"x": 1}}. */
static void read_call(struct reader *reader, struct ng_tree_node *node, struct context context) {
  size_t start = reader->at, end = reader->at = find_key_end(reader, start);
  struct ng_tree_node arguments = {.probability = 1};
  reader->in_call = true;
  read_container(reader, &arguments, context);
  reader->in_call = false;
  struct ng_tree_node name = {.next = add_member(reader, "arguments", arguments),
                              .start = (uint32_t)start,
                              .end = (uint32_t)end,
                              .probability = 1,
                              .kind = NG_QUOTED_VALUE};
  name.text = add_plain_text(reader, start, end);
  node->kind = NG_OBJECT_VALUE;
  node->open = arguments.open;
  node->first = add_member(reader, "name", name);
}

static uint32_t read_value(struct reader *reader, struct context context) {
  struct ng_tree_node node = {.probability = 1};
  char byte = byte_at(reader, reader->at = skip(reader, reader->at));
  if (context.depth > NG_MAX_NESTING)
    reader->at = reader->size;
  else if (byte == '{' || byte == '[')
    read_container(reader, &node, context);
  else if (context.within == NG_ARRAY_VALUE && context.depth == 1 &&
           starts_call(reader, reader->at))
    read_call(reader, &node, context);
  else if (is_quote(byte))
    read_string(reader, &node, context);
  else
    read_bare(reader, &node, context);
  uint32_t number = ng_add_node(reader->tree, NG_NO_VALUE);
  if (number)
    *ng_node_at(reader->tree, number) = node;
  return number;
}

/* Returns whether the byte at `at`, within prose, is a bracket that opens JSON. */
static bool opens_json(const struct reader *reader, size_t at) {
  size_t next = skip(reader, at + 1);
  if (reader->text[at] == '{')
    return byte_at(reader, next) == '}' || starts_member(reader, next) != NO;
  return reader->text[at] == '[' &&
         (next == reader->size || ng_is_among(reader->text[next], "{[\"'-0123456789"));
}

/* Moves to where the answer's JSON starts, past any prose and Markdown fence. If the text has no
 * container, all of it is one scalar. Returns false at a fence of code in another language, which
 * is taken to hold no answer. */
static bool find_json(struct reader *reader) {
  size_t start = skip(reader, reader->at);
  for (size_t at = start; at < reader->size && !ng_is_among(reader->text[start], "\"{["); at++) {
    if (opens_json(reader, at)) {
      start = at;
    } else if (has_at(reader, at, "```")) {
      size_t end = find_key_end(reader, at + 3);
      if (end > at + 3 && end < reader->size && !has_at(reader, at + 3, "json") &&
          !has_at(reader, at + 3, "JSON"))
        return false;
      reader->fenced |= at == start;
      if (at == start)
        start = smaller(skip(reader, end), reader->size - 1);
      at = end - 1;
    }
  }
  reader->at = start;
  return true;
}

/* If the line at `at` is an item of a Markdown list, returns where the item's text starts.
 * Otherwise returns 0. */
static size_t find_item(const struct reader *reader, size_t at) {
  size_t digits = 0;
  while (ng_is_digit(byte_at(reader, at + digits)))
    digits++;
  bool marked = ng_is_among(byte_at(reader, at + digits), digits ? ".)" : "-*");
  return marked && byte_at(reader, at + digits + 1) == ' ' ? at + digits + 2 : 0;
}

/* Parses the first Markdown list in the prose as an array, or returns 0 if there is none. The array
 * stays open while the last line is too short to tell whether it is an item. */
static uint32_t read_list(struct reader *reader) {
  enum { LONGEST_MARK = 4 };
  struct ng_tree *tree = reader->tree;
  size_t at = reader->at;
  while (at < reader->size && !find_item(reader, at))
    at = skip(reader, find(reader, at, "\n"));
  uint32_t list = at < reader->size ? ng_add_node(tree, NG_ARRAY_VALUE) : 0;
  for (uint32_t last = 0; list && find_item(reader, at);) {
    size_t start = find_item(reader, at), end = find(reader, start, "\n");
    uint32_t text = add_plain_text(reader, start, end), item = ng_add_node(tree, NG_BARE_VALUE);
    *ng_node_at(tree, item) = (struct ng_tree_node){.text = text,
                                                    (uint32_t)start,
                                                    (uint32_t)end,
                                                    .probability = 1,
                                                    .kind = NG_BARE_VALUE,
                                                    .open = end == reader->size && !reader->ended};
    *(last ? &ng_node_at(tree, last)->next : &ng_node_at(tree, list)->first) = item;
    last = item;
    at = skip(reader, end);
  }
  ng_node_at(tree, list)->open = list && !reader->ended && at + LONGEST_MARK > reader->size;
  return list;
}

uint32_t ng_repair(struct ng_tree *tree, const struct ng_repair *source) {
  struct reader reader = {tree,
                          source->text,
                          source->start,
                          source->size,
                          source->strict,
                          .ended = source->ended,
                          .exact_escapes = source->exact_escapes,
                          .prompt = source->prompt};
  if (source->within == NG_NO_VALUE && !find_json(&reader))
    return ng_add_node(tree, NG_NO_VALUE);
  bool is_prose =
      source->within == NG_NO_VALUE && !ng_is_among(byte_at(&reader, reader.at), "\"{[");
  uint32_t list = is_prose && source->lists ? read_list(&reader) : 0;
  return list ? list : read_value(&reader, (struct context){.within = source->within});
}
