#include "repair.h"

#include "../support/utf8.h"
#include "matcher.h"

struct reader {
  struct ng_tree *tree;
  const char *text;
  size_t at, size, strict;
  bool ended;
  bool in_call; /* within the parentheses of a call in Python's syntax */
  bool fenced;  /* the answer opens with a fence */
  const char *prompt;
};

/* Where a value stands, which decides what can end it. */
struct setting {
  enum ng_node_kind within;
  size_t depth;
  bool spaced; /* it is in an array that has white space after some comma */
};

enum verdict { NO, YES, UNDECIDED };

bool ng_tree_clear(struct ng_tree *tree) {
  ng_buffer_clear(&tree->nodes);
  ng_buffer_clear(&tree->texts);
  ng_add_node(tree, NG_NO_VALUE);
  ng_add_text(tree, "", 0);
  return !tree->nodes.failed && !tree->texts.failed;
}

uint32_t ng_add_node(struct ng_tree *tree, enum ng_node_kind kind) {
  ng_buffer_append(&tree->nodes, &(struct ng_tree_node){.kind = kind, .chance = 1},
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

/* "A:" and "Q:" open a line of dialogue more often than a path. */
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

/* Past the end there is a NUL. */
static char byte_at(const struct reader *reader, size_t at) {
  return (char)(at < reader->size ? reader->text[at] : 0);
}

static bool has_at(const struct reader *reader, size_t at, const char *word) {
  return at + strlen(word) <= reader->size && memcmp(reader->text + at, word, strlen(word)) == 0;
}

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

/* What a question comes to if the text runs out before its answer. */
static enum verdict at_end(const struct reader *reader) {
  return reader->ended ? YES : UNDECIDED;
}

static bool is_quote(char byte) {
  return byte == '"' || byte == '\'';
}

static bool is_in_name(char byte) {
  return ng_is_letter(byte) || ng_is_digit(byte) || byte == '_' || (uint8_t)byte > '~';
}

/* Where the key that starts here ends, after any closing quote. */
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

static enum verdict starts_member(const struct reader *reader, size_t at) {
  size_t end = find_key_end(reader, at), colon = skip(reader, end);
  if (colon >= reader->size)
    return reader->ended ? (enum verdict)is_quote(byte_at(reader, at)) : UNDECIDED;
  return end > at && !ng_is_digit(reader->text[at]) &&
         ng_is_among(reader->text[colon], reader->in_call ? ":=" : ":");
}

/* Whether the comma here leads to another member or item, and so is not part of a value. `wary` is
 * for a string with quotes inside it, in which a quote and a comma prove less. */
static enum verdict separates(const struct reader *reader, size_t comma, struct setting setting,
                              bool wary) {
  size_t next = skip(reader, comma + 1);
  char byte = byte_at(reader, next);
  if (next >= reader->size)
    return at_end(reader);
  if (byte == '}' || byte == ']' || has_line_break(reader, comma, next) || (byte == '"' && !wary))
    return YES;
  if (setting.within == NG_OBJECT_VALUE)
    return starts_member(reader, next);
  return setting.within == NG_ARRAY_VALUE && (!wary || !ng_is_letter(byte));
}

/* Whether the quote here closes its string. One that does not is a quote that lacks its escape. */
static enum verdict closes_string(const struct reader *reader, size_t quote, struct setting setting,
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
    return separates(reader, next, setting, wary);
  if (byte == (setting.within == NG_OBJECT_VALUE ? '}' : ']') || (byte == ')' && reader->in_call))
    return setting.within != NG_NO_VALUE;
  if (ng_is_among(byte, "]};)"))
    return next + 1 == reader->size ? at_end(reader)
                                    : ng_is_among(reader->text[next + 1], "\r\n]}");
  if (setting.within == NG_OBJECT_VALUE && byte == '"' && next > quote + 1)
    return starts_member(reader, next); /* the comma is missing */
  return NO;
}

/* The UTF-16 unit of the \u escape that starts here, or -1. */
static long unit_at(const struct reader *reader, size_t at) {
  char digits[5] = {0};
  for (size_t i = 0; i < 4; i++)
    if (!ng_is_among(digits[i] = byte_at(reader, at + 2 + i), "0123456789abcdefABCDEF"))
      return -1;
  return has_at(reader, at, "\\u") ? strtol(digits, NULL, 16) : -1;
}

/* The length of the valid escape that starts here, or 0. Half of a surrogate pair is not valid. */
static size_t escape_length(const struct reader *reader, size_t at) {
  long unit = unit_at(reader, at);
  if (unit < 0)
    return ng_is_among(byte_at(reader, at + 1), "\"\\/bfnrt") ? 2 : 0;
  if (unit >> 11 != 0xD800 >> 11)
    return 6;
  return unit < 0xDC00 && unit_at(reader, at + 6) >> 10 == 0xDC00 >> 10 ? 12 : 0;
}

/* Whether the backslashes from here on are the text's own, as in a path or a regular expression.
 * That shows in an escape that JSON lacks, before the next space. */
static bool has_own_backslashes(const struct reader *reader, size_t at) {
  while (ng_continues_path(byte_at(reader, at)) && reader->text[at] != '"') {
    size_t length = reader->text[at] == '\\' ? escape_length(reader, at) : 1;
    if (!length && is_in_name(byte_at(reader, at + 1)))
      return true;
    at += length ? length : 1;
  }
  return false;
}

/* Adds the character that starts here to the text in hand, and returns its length in the source. */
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
  size_t start; /* of its content, in the source */
  bool own_backslashes, has_quotes;
  bool copied; /* ng_is_copied_path holds for the text up to its first quote */
};

/* Adds what the backslash here stands for, and returns the length of that in the source. */
static size_t add_backslash(struct reader *reader, size_t at, struct string *string,
                            struct setting setting) {
  size_t length = escape_length(reader, at);
  char next = byte_at(reader, at + 1);
  if (at >= reader->strict && !string->own_backslashes)
    string->own_backslashes =
        has_own_backslashes(reader, at) || string->copied ||
        (next != '\\' && ng_is_drive(reader->text + string->start, at - string->start));
  if (next == '\'' && !string->own_backslashes) {
    ng_buffer_add(&reader->tree->texts, "'");
    return 2;
  }
  bool doubled = next == '\\' && at > string->start; /* a network path starts with two */
  bool escapes_quote = next == '"' && closes_string(reader, at + 1, setting, true) == NO;
  if (!length || (string->own_backslashes && !doubled && !escapes_quote))
    return add_character(reader, at);
  ng_buffer_append(&reader->tree->texts, reader->text + at, length);
  return length;
}

/* Whether the text may stop within the character or the escape that starts here. */
static bool is_cut(const struct reader *reader, size_t at) {
  enum { LONGEST_ESCAPE = 12 };
  if (reader->ended || at < reader->strict)
    return false;
  if (reader->text[at] == '\\')
    return !escape_length(reader, at) && at + LONGEST_ESCAPE > reader->size;
  return ng_utf8_decode(reader->text + at, reader->size - at).code == NG_UTF8_CUT;
}

static void read_string(struct reader *reader, struct ng_tree_node *node, struct setting setting) {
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
      closed = closes_string(reader, at, setting, string.has_quotes);
      if (closed != NO)
        break;
      if (!string.has_quotes) {
        first_quote = at;
        first_quote_offset = texts->size;
      }
      string.has_quotes = true;
    }
    at += reader->text[at] == '\\' ? add_backslash(reader, at, &string, setting)
                                   : add_character(reader, at);
  }
  node->open = closed != YES && !reader->ended;
  if (closed != YES && reader->ended && string.has_quotes && string.quote == '"') {
    at = first_quote; /* it was the end after all, and what follows is stray text */
    texts->size = smaller(texts->size, first_quote_offset);
    node->unsure = true;
  } else if (closed != YES && reader->ended && setting.within) {
    node->unsure = find(reader, string.start, "}") < at || find(reader, string.start, "]") < at;
  }
  node->kind = NG_QUOTED_VALUE;
  node->text = end_text(reader->tree, offset);
  node->start = (uint32_t)string.start;
  node->end = (uint32_t)at;
  reader->at = node->open ? reader->size : smaller(at + 1, reader->size);
}

/* Whether a comma between digits is part of the number that starts at `start`. In an array it might
 * as well separate two items. */
static enum verdict groups_digits(const struct reader *reader, size_t start, size_t comma,
                                  struct setting setting) {
  size_t digits = 0;
  while (ng_is_digit(byte_at(reader, comma + 1 + digits)))
    digits++;
  if (comma + 1 + digits >= reader->size && !reader->ended)
    return UNDECIDED;
  if (!digits || setting.within != NG_ARRAY_VALUE)
    return digits > 0;
  return digits == 3 && (setting.spaced || reader->text[comma + 1] == '0' ||
                         !ng_is_word_byte(reader->text[start]));
}

static enum verdict ends_bare(const struct reader *reader, size_t start, size_t at,
                              struct setting setting) {
  char byte = byte_at(reader, at);
  if (at >= reader->size)
    return at_end(reader);
  if (setting.within == NG_NO_VALUE)
    return reader->fenced && has_at(reader, at, "\n```");
  if (ng_is_among(byte, reader->in_call ? "\r\n}])" : "\r\n}]") || starts_comment(reader, at))
    return YES;
  if (byte == '"' && at > start && reader->text[at - 1] == ' ' && setting.within == NG_OBJECT_VALUE)
    return starts_member(reader, at); /* the comma is missing */
  if (byte != ',' || at <= reader->strict)
    return byte == ',';
  enum verdict grouped = at > start && ng_is_digit(reader->text[at - 1])
                             ? groups_digits(reader, start, at, setting)
                             : NO;
  if (grouped != NO)
    return grouped == YES ? NO : UNDECIDED;
  return separates(reader, at, setting, false);
}

static void read_bare(struct reader *reader, struct ng_tree_node *node, struct setting setting) {
  size_t start = reader->at, end = start;
  enum verdict ended = NO;
  while ((ended = ends_bare(reader, start, end, setting)) == NO)
    end++;
  node->open = ended == UNDECIDED;
  reader->at = node->open ? reader->size : end;
  while (end > start && ng_is_among(reader->text[end - 1], " \t\r\n;"))
    end--;
  /* Items that are valid JSON as they stand have been joined only for their spacing. */
  size_t comma = start;
  while (comma < end && reader->text[comma] != ',')
    comma++;
  node->unsure = setting.within == NG_ARRAY_VALUE && comma + 1 < end &&
                 ng_is_word_byte(reader->text[start]) && ng_is_digit(reader->text[comma + 1]) &&
                 reader->text[comma + 1] != '0';
  node->kind = end > start ? NG_BARE_VALUE : NG_NO_VALUE;
  node->text = add_plain_text(reader, start, end);
  node->start = (uint32_t)start;
  node->end = (uint32_t)end;
}

static uint32_t read_value(struct reader *reader, struct setting setting);

/* Reads a key and its colon. */
static uint32_t read_key(struct reader *reader) {
  size_t start = reader->at, end = find_key_end(reader, start),
         quotes = is_quote(reader->text[start]);
  reader->at = skip(reader, end) + 1;
  if (reader->text[start] == '"')
    return ng_add_text(reader->tree, reader->text + start + 1, end - start - 2);
  return add_plain_text(reader, start + quotes, end - quotes);
}

static bool is_spaced(const struct reader *reader, size_t at) {
  for (; at < reader->size && !ng_is_among(reader->text[at], "[]{"); at++)
    if (reader->text[at] == ',' && ng_is_blank(byte_at(reader, at + 1)))
      return true;
  return false;
}

/* Any closing bracket ends a container. So does text that can be no part of it, such as a fence. */
static void read_container(struct reader *reader, struct ng_tree_node *node,
                           struct setting setting) {
  struct ng_tree *tree = reader->tree;
  bool object = reader->text[reader->at++] != '[';
  node->kind = object ? NG_OBJECT_VALUE : NG_ARRAY_VALUE;
  setting =
      (struct setting){node->kind, setting.depth + 1, !object && is_spaced(reader, reader->at)};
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
    uint32_t key = object ? read_key(reader) : 0, child = read_value(reader, setting);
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

/* Some models were trained to list their calls in Python. Each is read as the object of a JSON
 * call. */
static void read_call(struct reader *reader, struct ng_tree_node *node, struct setting setting) {
  size_t start = reader->at, end = reader->at = find_key_end(reader, start);
  struct ng_tree_node arguments = {.chance = 1};
  reader->in_call = true;
  read_container(reader, &arguments, setting);
  reader->in_call = false;
  struct ng_tree_node name = {.next = add_member(reader, "arguments", arguments),
                              .start = (uint32_t)start,
                              .end = (uint32_t)end,
                              .chance = 1,
                              .kind = NG_QUOTED_VALUE};
  name.text = add_plain_text(reader, start, end);
  node->kind = NG_OBJECT_VALUE;
  node->open = arguments.open;
  node->first = add_member(reader, "name", name);
}

static uint32_t read_value(struct reader *reader, struct setting setting) {
  struct ng_tree_node node = {.chance = 1};
  char byte = byte_at(reader, reader->at = skip(reader, reader->at));
  if (setting.depth > NG_MAX_NESTING)
    reader->at = reader->size;
  else if (byte == '{' || byte == '[')
    read_container(reader, &node, setting);
  else if (setting.within == NG_ARRAY_VALUE && setting.depth == 1 &&
           starts_call(reader, reader->at))
    read_call(reader, &node, setting);
  else if (is_quote(byte))
    read_string(reader, &node, setting);
  else
    read_bare(reader, &node, setting);
  uint32_t number = ng_add_node(reader->tree, NG_NO_VALUE);
  if (number)
    *ng_node_at(reader->tree, number) = node;
  return number;
}

/* Whether a bracket in prose opens JSON. */
static bool opens_json(const struct reader *reader, size_t at) {
  size_t next = skip(reader, at + 1);
  if (reader->text[at] == '{')
    return byte_at(reader, next) == '}' || starts_member(reader, next) != NO;
  return reader->text[at] == '[' &&
         (next == reader->size || ng_is_among(reader->text[next], "{[\"'-0123456789"));
}

/* Moves to where an answer's JSON starts, past any prose and fence. A text without a container is
 * all one scalar. Returns false at a fence of code in some other language, which holds no answer.
 */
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

/* Where the text of a Markdown list's item starts, if the line that starts here is one; or else 0.
 */
static size_t find_item(const struct reader *reader, size_t at) {
  size_t digits = 0;
  while (ng_is_digit(byte_at(reader, at + digits)))
    digits++;
  bool marked = ng_is_among(byte_at(reader, at + digits), digits ? ".)" : "-*");
  return marked && byte_at(reader, at + digits + 1) == ' ' ? at + digits + 2 : 0;
}

/* Reads the first Markdown list in the prose, or returns 0. A line that is too short to tell may
 * yet be an item. */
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
                                                    .chance = 1,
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
  struct reader reader = {
      tree,           source->text,           source->start,           source->size,
      source->strict, .ended = source->ended, .prompt = source->prompt};
  if (source->within == NG_NO_VALUE && !find_json(&reader))
    return ng_add_node(tree, NG_NO_VALUE);
  bool is_prose =
      source->within == NG_NO_VALUE && !ng_is_among(byte_at(&reader, reader.at), "\"{[");
  uint32_t list = is_prose && source->lists ? read_list(&reader) : 0;
  return list ? list : read_value(&reader, (struct setting){.within = source->within});
}
