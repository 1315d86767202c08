/* Translates a call from the model's syntax into JSON; see call_syntax.h. There is a function for
 * each ng_call_place. It consumes a few bytes and returns true, or returns false because it needs
 * more of the text to decide, and is then run again from the same offset. */
#include "../grammar/repair.h"
#include "../support/utf8.h"
#include "call_syntax.h"

/* The limits on skipped white space are only there so that a model cannot write it for ever. */
enum { MAX_BLANKS = 24, MAX_EAGER_BLANKS = 2, MAX_DEPTH = 60 };

/* UNDECIDED means that the answer depends on text which the model has not written yet. */
enum verdict { NO, YES, UNDECIDED };

static const char *string_of(const struct ng_call_reader *reader, enum ng_tool_string which) {
  return reader->format->tool_strings[which];
}

/* Returns the byte at an offset of the model's text, or NUL past its end. */
static char byte_at(const struct ng_call_reader *reader, size_t at) {
  return (char)(at < reader->source.size ? ((const char *)reader->source.data)[at] : 0);
}

static bool is_marked(const struct ng_call_reader *reader, size_t at) {
  return byte_at(reader, at) == NG_TOKEN_MARK;
}

static char next_byte(const struct ng_call_reader *reader) {
  return byte_at(reader, reader->now.read + is_marked(reader, reader->now.read));
}

static char take_byte(struct ng_call_reader *reader) {
  char byte = next_byte(reader);
  reader->now.read += 1U + is_marked(reader, reader->now.read);
  return byte;
}

static size_t after_blanks(const struct ng_call_reader *reader, size_t at) {
  for (size_t end = at + MAX_BLANKS; at < end && ng_is_blank(byte_at(reader, at));)
    at++;
  return at;
}

/* Decides whether one of the syntax's strings comes at `*at`, and if so moves past it. White space
 * in that string is layout, which the model may leave out. */
static enum verdict match(const struct ng_call_reader *reader, size_t *at, const char *word) {
  size_t end = *at;
  for (; *word; word++) {
    if (ng_is_blank(*word)) {
      end = word[1] ? after_blanks(reader, end) : end;
      continue;
    }
    end += is_marked(reader, end);
    if (end >= reader->source.size)
      return UNDECIDED;
    if (byte_at(reader, end++) != *word)
      return NO;
  }
  *at = end;
  return YES;
}

static enum verdict take(struct ng_call_reader *reader, const char *word) {
  return match(reader, &reader->now.read, word);
}

static void add(struct ng_call_reader *reader, const char *json) {
  ng_buffer_add(&reader->json, json);
  reader->now.blanks = 0;
}

/* Appends one byte of a string's text, escaped if JSON requires that. */
static void add_text(struct ng_call_reader *reader, char byte) {
  struct ng_buffer *json = &reader->json;
  size_t start = json->size;
  if ((uint8_t)byte >= ' ' && byte != '"' && byte != '\\') {
    ng_buffer_append(json, &byte, 1);
    return;
  }
  ng_json_quote(json, &byte, 1);
  if (!json->failed) { /* without the two quotes */
    json->size -= 2;
    memmove((char *)json->data + start, (char *)json->data + start + 1, json->size - start);
  }
}

/* Returns the last byte of the JSON that is not white space, or NUL. */
static char last_byte(const struct ng_call_reader *reader) {
  const char *json = reader->json.data;
  size_t size = reader->json.size;
  while (size && ng_is_blank(json[size - 1]))
    size--;
  return (char)(size ? json[size - 1] : 0);
}

/* The JSON must not be empty. */
static bool ends_in(const struct ng_call_reader *reader, bool (*is_of_class)(char)) {
  return is_of_class(((const char *)reader->json.data)[reader->json.size - 1]);
}

static bool go_to(struct ng_call_reader *reader, enum ng_call_place place) {
  reader->now.place = place;
  return true;
}

/* Skips a byte between the parts of a call, where only a little white space belongs. */
static bool skip_byte(struct ng_call_reader *reader) {
  struct ng_call_cursor *now = &reader->now;
  bool fits = ng_is_blank(take_byte(reader)) &&
              now->blanks < (reader->eager ? MAX_EAGER_BLANKS : MAX_BLANKS);
  now->blanks += fits;
  now->broken |= !fits;
  return true;
}

/* Whether the position is in one of a tagged syntax's elements. */
static bool is_in_tag(const struct ng_call_reader *reader) {
  return reader->now.base && ng_is_tagged(reader->format);
}

static bool open_container(struct ng_call_reader *reader, bool object) {
  if (reader->now.depth < MAX_DEPTH)
    ng_enter_container(&reader->now, object);
  add(reader, object ? "{" : "[");
  return true;
}

static bool close_container(struct ng_call_reader *reader) {
  struct ng_call_cursor *now = &reader->now;
  add(reader, now->objects & 1 ? "}" : "]");
  ng_leave_containers(now, 1);
  if (now->depth <= reader->listed)
    now->place = now->depth ? NG_BEFORE_CALL : NG_AFTER_CALLS;
  return true;
}

static bool close_call(struct ng_call_reader *reader) {
  reader->now.base = 0;
  close_container(reader);
  return close_container(reader);
}

static bool open_string(struct ng_call_reader *reader, char quote) {
  add(reader, "\"");
  reader->now.quote = quote;
  reader->now.string = reader->json.size;
  reader->now.literal_backslashes = false;
  return go_to(reader, NG_IN_STRING);
}

static bool read_before_call(struct ng_call_reader *reader) {
  struct ng_call_cursor *now = &reader->now;
  char byte = next_byte(reader);
  if (ng_is_blank(byte))
    return skip_byte(reader);
  if (reader->listed && !now->depth) {
    take(reader, "[");
    return open_container(reader, false);
  }
  if (reader->listed && take(reader, "]") == YES)
    return close_container(reader);
  if (reader->listed && take(reader, ",") == YES) {
    add(reader, ",");
    return true;
  }
  if (take(reader, "{") == YES) {
    now->broken |= reader->eager; /* a model may choose JSON, but a mask must not choose it */
    open_container(reader, true);
    return go_to(reader, NG_IN_LITERAL);
  }
  enum verdict opens = take(reader, string_of(reader, NG_TOOL_NAME_BEFORE));
  if (opens == UNDECIDED)
    return false;
  if (opens == NO && ng_is_tagged(reader->format))
    return skip_byte(reader);
  now->broken |= opens == NO;
  now->call = reader->json.size;
  ng_enter_container(now, true);
  add(reader, NG_BEFORE_NAME);
  return go_to(reader, NG_IN_NAME);
}

static bool read_name(struct ng_call_reader *reader) {
  enum verdict ends = take(reader, string_of(reader, NG_TOOL_NAME_AFTER));
  if (ends == NO)
    add_text(reader, take_byte(reader));
  if (ends != YES)
    return ends == NO;
  add(reader, NG_AFTER_NAME);
  ng_enter_container(&reader->now, true);
  reader->now.base = reader->now.depth;
  return go_to(reader, is_in_tag(reader) ? NG_BETWEEN_TAGS : NG_IN_LITERAL);
}

static const char *key_ending(const struct ng_call_reader *reader) {
  return reader->now.depth == reader->now.base ? string_of(reader, NG_TOOL_KEY_AFTER) : ":";
}

static bool read_bare_key(struct ng_call_reader *reader) {
  enum verdict ends = take(reader, key_ending(reader));
  if (ends == NO)
    add_text(reader, take_byte(reader));
  if (ends != YES)
    return ends == NO;
  add(reader, "\":");
  bool opens_tag = is_in_tag(reader) && reader->now.depth == reader->now.base;
  return go_to(reader, opens_tag ? NG_AT_PAD : NG_IN_LITERAL);
}

/* Decides whether a key without quotes starts at `at`. In `n:12,500}` none follows the comma. */
static enum verdict starts_bare_key(const struct ng_call_reader *reader, size_t at) {
  for (; at < reader->source.size; at++) {
    if (byte_at(reader, at) == *key_ending(reader))
      return YES;
    if (is_marked(reader, at) || ng_is_among(byte_at(reader, at), ",]})\n"))
      return NO;
  }
  return reader->ended ? NO : UNDECIDED;
}

static bool read_between_tags(struct ng_call_reader *reader) {
  bool marked = is_marked(reader, reader->now.read);
  enum verdict ends = take(reader, string_of(reader, NG_TOOL_ARGUMENTS_AFTER));
  if (ends == YES)
    return close_call(reader);
  enum verdict opens = take(reader, string_of(reader, NG_TOOL_KEY_BEFORE));
  if (opens != YES)
    return opens == NO && ends == NO && skip_byte(reader);
  add(reader, last_byte(reader) == '{' ? "" : ",");
  reader->now.member = reader->json.size;
  reader->now.marked = marked;
  add(reader, "\"");
  return go_to(reader, NG_IN_BARE_KEY);
}

static bool read_pad(struct ng_call_reader *reader) {
  const char *pad = string_of(reader, NG_TOOL_VALUE_PAD);
  reader->now.read += *pad && byte_at(reader, reader->now.read) == *pad;
  return go_to(reader, NG_AT_VALUE);
}

/* Decides whether the tag that closes a value comes at `*at`. Nothing in a tagged syntax is
 * escaped, so that tag is part of a string unless another argument or the call's end follows it.
 * If the model stops with a call that lacks the tag, the value ends before the call's own. */
static enum verdict ends_tag(const struct ng_call_reader *reader, size_t *at) {
  const char *pad = string_of(reader, NG_TOOL_VALUE_PAD);
  const char *last = string_of(reader, NG_TOOL_ARGUMENTS_AFTER);
  size_t start = *at + (*pad && byte_at(reader, *at) == *pad), end = start;
  if (reader->now.marked && start < reader->source.size && !is_marked(reader, start))
    return NO;
  enum verdict ends = match(reader, &end, string_of(reader, NG_TOOL_VALUE_AFTER));
  size_t next = after_blanks(reader, end);
  if (ends == YES && reader->now.place == NG_IN_STRING && !reader->eager) {
    enum verdict goes_on = match(reader, &next, string_of(reader, NG_TOOL_KEY_BEFORE));
    ends = goes_on == NO ? match(reader, &next, last) : goes_on;
  } else if (ends == NO && !reader->eager && (ends = match(reader, &start, last)) == YES) {
    ends = after_blanks(reader, start) < reader->source.size ? NO : UNDECIDED;
  }
  if (ends == UNDECIDED && reader->ended) {
    *at = reader->source.size;
    return YES;
  }
  *at = ends == YES ? end : *at;
  return ends;
}

/* Decides whether the ' or " before `at` closes its string. Some templates escape nothing, so their
 * models write 'it's'. A quote therefore closes only if what follows it could follow a string. */
static enum verdict ends_quotes(const struct ng_call_reader *reader, size_t at) {
  if (reader->eager)
    return YES;
  at = after_blanks(reader, at);
  if (byte_at(reader, at) == ',' && reader->now.depth == reader->now.base) {
    at = after_blanks(reader, at + 1);
    if (at < reader->source.size && !ng_is_among(byte_at(reader, at), ")}'\"\xFF"))
      return starts_bare_key(reader, at);
  } else if (at < reader->source.size) {
    return ng_is_among(byte_at(reader, at), is_in_tag(reader) ? ",:]}<\xFF" : ",:]})");
  }
  return at < reader->source.size || reader->ended ? YES : UNDECIDED;
}

/* Decides whether the current string ends at `*at`, and if so moves past what ends it. */
static enum verdict ends_string(const struct ng_call_reader *reader, size_t *at) {
  const struct ng_call_cursor *now = &reader->now;
  if (now->quote == NG_NO_QUOTE)
    return ends_tag(reader, at);
  if (now->quote != NG_OWN_QUOTE)
    return byte_at(reader, *at) == now->quote ? ends_quotes(reader, ++*at) : NO;
  if (now->marked && !is_in_tag(reader) && !is_marked(reader, *at))
    return NO;
  enum verdict ends = match(reader, at, string_of(reader, NG_TOOL_QUOTE_AFTER));
  if (ends != YES || !is_in_tag(reader))
    return ends == UNDECIDED && reader->ended ? NO : ends;
  *at = after_blanks(reader, *at);
  return ends_tag(reader, at);
}

/* Reads an escape such as \xe9 or \u00e9 at `*at`. */
static enum verdict read_code(const struct ng_call_reader *reader, size_t *at, uint32_t *code) {
  char kind = byte_at(reader, *at + 1), digits[9] = {0};
  size_t length = kind == 'x' ? 4 : kind == 'u' ? 6 : 10;
  for (size_t i = 0; i < length; i++) {
    char byte = byte_at(reader, *at + i);
    if (*at + i >= reader->source.size)
      return reader->ended ? NO : UNDECIDED;
    if (!ng_is_among(byte, !i ? "\\" : i == 1 ? "xuU" : "0123456789abcdefABCDEF"))
      return NO;
    if (i > 1)
      digits[i - 2] = byte;
  }
  *code = (uint32_t)strtoul(digits, NULL, 16);
  *at += length;
  return YES;
}

/* Reads a backslash in a quoted string. As in Python, it is literal unless it starts an escape. */
static bool read_escape(struct ng_call_reader *reader) {
  static const char names[] = "\\'\"/bfnrt", meanings[] = "\\'\"/\b\f\n\r\t";
  struct ng_call_cursor *now = &reader->now;
  size_t at = now->read;
  char name = byte_at(reader, at + 1), bytes[4];
  if (at + 1 == reader->source.size && !reader->ended)
    return false;
  now->literal_backslashes |= name != '\\' && ng_is_drive((char *)reader->json.data + now->string,
                                                          reader->json.size - now->string);
  if (ng_is_among(name, now->literal_backslashes ? "\\" : names)) {
    add_text(reader, meanings[strchr(names, name) - names]);
    now->read += 2;
    return true;
  }
  uint32_t code = 0, low = 0;
  enum verdict coded =
      reader->eager || now->literal_backslashes ? NO : read_code(reader, &at, &code);
  if (coded == YES && ng_is_high_surrogate(code) && (coded = read_code(reader, &at, &low)) == YES)
    code = low >> 10 == 0xDC00 >> 10 ? ng_join_surrogates(code, low) : code;
  if (coded == UNDECIDED)
    return false;
  if (coded == NO || code > NG_LAST_CODE || code >> 11 == 0xD800 >> 11) {
    add_text(reader, take_byte(reader));
    return true;
  }
  for (size_t i = 0, size = ng_utf8_encode(code, bytes); i < size; i++)
    add_text(reader, bytes[i]);
  now->read = at;
  return true;
}

static bool read_string(struct ng_call_reader *reader) {
  bool escapes = ng_is_among(reader->now.quote, "'\"");
  size_t at = reader->now.read;
  if (escapes && byte_at(reader, at) == '\\')
    return read_escape(reader);
  enum verdict ends = ends_string(reader, &at);
  if (ends == NO)
    add_text(reader, take_byte(reader));
  if (ends != YES)
    return ends == NO;
  reader->now.read = at;
  add(reader, "\"");
  return go_to(reader, is_in_tag(reader) && !escapes ? NG_BETWEEN_TAGS : NG_IN_LITERAL);
}

/* Ends a tagged value that is not a string. A space makes the grammar check that a number is whole
 * now, while the model can still add to it. */
static bool close_tag(struct ng_call_reader *reader) {
  struct ng_call_cursor *now = &reader->now;
  now->broken |= now->depth > now->base || ng_is_among(last_byte(reader), ":,");
  while (now->depth > now->base)
    close_container(reader);
  add(reader, ends_in(reader, ng_is_word_byte) ? " " : "");
  return go_to(reader, NG_BETWEEN_TAGS);
}

static bool read_closing_bracket(struct ng_call_reader *reader) {
  struct ng_call_cursor *now = &reader->now;
  if (now->depth == now->base && is_in_tag(reader))
    return skip_byte(reader);
  char byte = take_byte(reader);
  if (now->depth == now->base) {
    now->broken |= byte != *string_of(reader, NG_TOOL_ARGUMENTS_AFTER);
    return close_call(reader);
  }
  now->broken |= (byte == '}') != (now->objects & 1);
  return close_container(reader);
}

/* Decides whether a quoted string starts here, and if so opens it. */
static enum verdict read_quote(struct ng_call_reader *reader) {
  const char *own = string_of(reader, NG_TOOL_QUOTE_BEFORE);
  bool marked = is_marked(reader, reader->now.read);
  if (ng_is_among(next_byte(reader), "'\""))
    return open_string(reader, take_byte(reader));
  enum verdict opens = *own == NG_OWN_QUOTE && !is_in_tag(reader) ? take(reader, own) : NO;
  if (opens == YES) {
    reader->now.marked = marked;
    open_string(reader, NG_OWN_QUOTE);
  }
  return opens;
}

static enum verdict read_key_start(struct ng_call_reader *reader) {
  enum verdict opens = read_quote(reader);
  if (opens != NO || is_in_tag(reader))
    return opens;
  opens = reader->eager ? YES : starts_bare_key(reader, reader->now.read);
  if (opens == YES) {
    add(reader, "\"");
    go_to(reader, NG_IN_BARE_KEY);
  }
  return opens;
}

static enum verdict read_value_start(struct ng_call_reader *reader) {
  static const char *const constants[][2] = {
      {"True", "true"}, {"False", "false"}, {"None", "null"}};
  for (size_t i = 0; i < sizeof constants / sizeof *constants; i++) {
    enum verdict found = take(reader, constants[i][0]);
    if (found == YES)
      add(reader, constants[i][1]);
    if (found != NO)
      return found;
  }
  if (*string_of(reader, NG_TOOL_ARGUMENTS_AFTER) == ')' && take(reader, "(") == YES)
    return open_container(reader, false); /* a tuple */
  return read_quote(reader);
}

/* Reads JSON, or the same with Python's quotes and constants, or with Gemma's quotes and bare
 * keys. What is none of those passes through, for the grammar to reject. */
static bool read_literal(struct ng_call_reader *reader) {
  struct ng_call_cursor *now = &reader->now;
  enum verdict found = is_in_tag(reader) ? ends_tag(reader, &now->read) : NO;
  if (found != NO)
    return found == YES && close_tag(reader);
  char byte = next_byte(reader), last = (char)(ng_is_blank(byte) ? 0 : last_byte(reader));
  bool whole_tag = is_in_tag(reader) && now->depth == now->base;
  if (ng_is_blank(byte) && ends_in(reader, ng_is_blank))
    return skip_byte(reader); /* under a token mask the grammar takes only one */
  if (byte == '}' || byte == ']' ||
      (byte == ')' && byte == *string_of(reader, NG_TOOL_ARGUMENTS_AFTER)))
    return read_closing_bracket(reader);
  if (now->objects & 1 && ng_is_among(last, "{,") && !whole_tag)
    found = read_key_start(reader);
  else if (ng_is_among(last, ":,["))
    found = read_value_start(reader);
  if (found == YES || (found == UNDECIDED && !reader->ended))
    return found == YES;
  take_byte(reader);
  if (byte == '{' || byte == '[')
    return open_container(reader, byte == '{');
  now->broken |= whole_tag && byte == ',';
  now->blanks = 0;
  ng_buffer_append(&reader->json, &byte, 1);
  return true;
}

static bool step(struct ng_call_reader *reader);

/* Offers the probe the JSON from `start` up to `end`, and returns whether it takes all of it. */
static bool feed_probe(struct ng_call_reader *reader, size_t start, size_t end) {
  for (; start < end; start++) {
    if (!ng_matcher_step(&reader->probe, ((const char *)reader->json.data)[start]))
      return false;
    ng_matcher_commit(&reader->probe);
  }
  return true;
}

/* Brings the probe to the start of the current value, as if that were the call's first argument.
 * Returns false if the grammar does not know the tool or the key. */
static bool start_probe(struct ng_call_reader *reader) {
  struct ng_json_cursor cursor = {0};
  size_t end = reader->now.call;
  while (cursor.depth < 2)
    ng_json_advance(&cursor, ((const char *)reader->json.data)[end++]);
  ng_matcher_start(&reader->probe, reader->rule);
  reader->probe.lenient = true;
  return feed_probe(reader, reader->now.call, end) &&
         feed_probe(reader, reader->now.member, reader->json.size);
}

/* Decides whether all of a tagged value is a literal that the probe takes. */
static enum verdict is_literal(struct ng_call_reader *reader) {
  const struct ng_call_cursor before = reader->now;
  size_t start = reader->json.size;
  reader->now.place = NG_IN_LITERAL;
  reader->now.broken = false;
  while (reader->now.place != NG_BETWEEN_TAGS && step(reader))
    continue;
  bool fits = !reader->now.broken && feed_probe(reader, start, reader->json.size);
  bool known = reader->now.place == NG_BETWEEN_TAGS || reader->ended ||
               (reader->eager && reader->json.size > start);
  reader->now = before;
  reader->json.size = start;
  return !fits ? NO : known ? YES : UNDECIDED;
}

/* The schema decides whether a tagged value is a string. Where it allows a string and also another
 * type, the value is a string unless it is valid as that type: `None` is null, and `Nice` is not.
 * Under a key that the schema lacks, the fitter can convert a string to any scalar. */
static bool read_value(struct ng_call_reader *reader) {
  static const char other_starts[] = "{[-0123456789tfn";
  const char *quote = string_of(reader, NG_TOOL_QUOTE_BEFORE);
  enum verdict quoted = *quote ? take(reader, quote) : NO, literal = NO;
  if (quoted == YES || (quoted == UNDECIDED && !reader->ended))
    return quoted == YES && open_string(reader, NG_OWN_QUOTE);
  char byte = next_byte(reader);
  if (!start_probe(reader))
    literal = byte == '{' || byte == '[';
  else if (!ng_matcher_allows_any(&reader->probe, "\""))
    literal = YES;
  else if (ng_is_among(ng_lower(byte), other_starts) &&
           ng_matcher_allows_any(&reader->probe, other_starts))
    literal = is_literal(reader);
  if (literal == NO)
    return open_string(reader, NG_NO_QUOTE);
  return literal == YES && go_to(reader, NG_IN_LITERAL);
}

/* What follows the calls is left as it is, since one token may also start the template's text. */
static bool read_after_calls(struct ng_call_reader *reader) {
  ng_buffer_append(&reader->json, &(char){take_byte(reader)}, 1);
  return true;
}

static bool step(struct ng_call_reader *reader) {
  static bool (*const places[])(struct ng_call_reader *) = {
      read_before_call,  read_name, read_bare_key, read_string,     read_literal,
      read_between_tags, read_pad,  read_value,    read_after_calls};
  size_t at = reader->now.read;
  return at + is_marked(reader, at) < reader->source.size && !reader->json.failed &&
         places[reader->now.place](reader);
}

void ng_read_call(struct ng_call_reader *reader, const char *bytes, size_t size) {
  struct ng_call_cursor *now = &reader->now;
  reader->source.size = now->source;
  reader->json.size = now->json;
  ng_buffer_append(&reader->source, bytes, size);
  ng_buffer_add(&reader->json, now->owed ? now->owed : "");
  reader->json.failed |= reader->source.failed;
  now->owed = NULL;
  now->broken = false;
  while (step(reader))
    continue;
  now->source = reader->source.size;
  now->json = reader->json.size;
}

void ng_free_call_reader(struct ng_call_reader *reader) {
  ng_matcher_free(&reader->probe);
  NG_FREE(reader->source.data, reader->json.data);
}
