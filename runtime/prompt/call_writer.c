/* Translates the JSON of a call into the model's syntax; see call_syntax.h. It scans JSON text and
 * does not walk a tree, because the text that is forced on a model may stop in the middle of a
 * value. */
#include "call_syntax.h"
#include "tools.h"

/* How the current argument's arrays and objects are written. OWN is Gemma's notation. */
enum notation { AS_JSON, AS_PYTHON, AS_OWN };

struct writer {
  struct ng_tail *out;
  const char *const *strings;
  unsigned style; /* ng_syntax_style bits */
  bool tagged;
  const char *json;
  size_t at, size;
  struct ng_call_cursor now;
  enum notation notation;
  bool expects_key;
  /* A space is due after a comma or a colon. It waits for what follows, with which it usually makes
   * one token. */
  bool spaced;
};

static void add_passage(struct writer *writer, struct ng_passage passage) {
  if (writer->spaced && passage.size)
    ng_extend_tail(writer->out, &(struct ng_passage){" ", 1, false}, 1);
  if (passage.size)
    ng_extend_tail(writer->out, &passage, 1);
  writer->spaced &= !passage.size;
}

static void add_string(struct writer *writer, enum ng_tool_string which) {
  add_passage(writer, ng_with_specials(writer->strings[which]));
}

static void copy_bytes(struct writer *writer, size_t count) {
  add_passage(writer, (struct ng_passage){writer->json + writer->at, count, false});
  writer->at += count;
}

static bool is_argument(const struct writer *writer) {
  return writer->now.depth == writer->now.base;
}

/* The text of a string, and whether the JSON has all of it. */
struct text {
  struct ng_json_document document;
  struct ng_passage passage;
  bool whole;
};

/* Decodes a string, from after its opening quote, and moves past it. */
static struct text take_text(struct writer *writer) {
  struct ng_json_cursor cursor = {.quoted = true};
  struct ng_buffer quoted = {0};
  size_t start = writer->at;
  while (writer->at < writer->size && cursor.quoted)
    ng_json_advance(&cursor, writer->json[writer->at++]);
  /* A string that stops within an escape or a character is decoded without that part. */
  struct text text = {.passage = ng_plain(""), .whole = !cursor.quoted};
  size_t size = writer->at - start - text.whole;
  for (size_t cut = 0; !text.document.root && cut <= smaller(size, strlen("\\ud83d\\ude0"));
       cut++) {
    ng_json_free(&text.document);
    ng_buffer_clear(&quoted);
    ng_buffer_add(&quoted, "\"");
    ng_buffer_append(&quoted, writer->json + start, size - cut);
    ng_buffer_add(&quoted, "\"");
    text.document = ng_json_parse(ng_buffer_text(&quoted, ""), quoted.failed ? 0 : quoted.size);
  }
  if (text.document.root)
    text.passage = (struct ng_passage){text.document.root->text, text.document.root->size, false};
  writer->out->text.failed |= !text.document.root;
  free(quoted.data);
  return text;
}

/* Writes a tool's name or a key without quotes, and returns whether it is whole. */
static bool write_bare(struct writer *writer) {
  struct text text = take_text(writer);
  add_passage(writer, text.passage);
  ng_json_free(&text.document);
  return text.whole;
}

static void write_name(struct writer *writer) {
  struct ng_call_cursor *now = &writer->now;
  if (!write_bare(writer))
    return;
  add_string(writer, NG_TOOL_NAME_AFTER);
  ng_enter_container(now, true);
  now->base = now->depth;
  now->owed = &NG_AFTER_NAME[1];
  now->place = writer->tagged ? NG_BETWEEN_TAGS : NG_IN_LITERAL;
  writer->expects_key = true;
}

static void open_bare_key(struct writer *writer) {
  if (is_argument(writer)) {
    add_string(writer, NG_TOOL_KEY_BEFORE);
    writer->now.member = writer->at;
  }
  writer->now.owed = "\"";
  writer->now.place = NG_IN_BARE_KEY;
}

static void write_bare_key(struct writer *writer) {
  if (!write_bare(writer))
    return;
  add_passage(writer,
              ng_with_specials(is_argument(writer) ? writer->strings[NG_TOOL_KEY_AFTER] : ":"));
  add_string(writer, NG_TOOL_VALUE_PAD);
  writer->now.owed = ":";
  writer->now.place = writer->tagged ? NG_AT_VALUE : NG_IN_LITERAL;
  writer->expects_key = false;
}

static void close_tag(struct writer *writer) {
  if (!writer->tagged || writer->now.place == NG_BETWEEN_TAGS)
    return;
  add_string(writer, NG_TOOL_VALUE_PAD);
  add_string(writer, NG_TOOL_VALUE_AFTER);
  writer->now.place = NG_BETWEEN_TAGS;
}

/* Writes a string of a nested value as json.dumps() or repr() does. */
static void write_quoted(struct writer *writer, struct text text) {
  struct ng_buffer quoted = {0};
  (writer->notation == AS_JSON ? ng_json_quote : ng_quote_as_python)(&quoted, text.passage.text,
                                                                     text.passage.size);
  writer->now.quote = *ng_buffer_text(&quoted, "\"");
  if (!(writer->out->text.failed |= quoted.failed))
    add_passage(writer, (struct ng_passage){quoted.data, quoted.size - !text.whole, false});
  free(quoted.data);
}

static void write_escaped(struct writer *writer, struct ng_passage text) {
  const char meanings[] = {writer->now.quote, '\\', '\n', '\r', 0},
             names[] = {writer->now.quote, '\\', 'n', 'r'};
  size_t start = 0;
  for (size_t at = 0; writer->style & NG_STYLE_ESCAPES && at < text.size; at++) {
    if (!ng_is_among(text.text[at], meanings))
      continue;
    char escape[] = {'\\', names[strchr(meanings, text.text[at]) - meanings]};
    add_passage(writer, (struct ng_passage){text.text + start, at - start, false});
    add_passage(writer, (struct ng_passage){escape, sizeof escape, false});
    start = at + 1;
  }
  add_passage(writer, (struct ng_passage){text.text + start, text.size - start, false});
}

/* Writes a string in the syntax's own quotes. A tagged syntax has none, or uses them as XML does
 * CDATA, for a text with markup or a line break. */
static void write_own_string(struct writer *writer, struct text text) {
  bool quoted = !writer->tagged;
  for (size_t at = 0; at < text.passage.size; at++)
    quoted |= ng_is_among(text.passage.text[at], "<&\n");
  writer->now.quote = (char)(quoted ? *writer->strings[NG_TOOL_QUOTE_BEFORE] : NG_NO_QUOTE);
  if (quoted)
    add_string(writer, NG_TOOL_QUOTE_BEFORE);
  write_escaped(writer, text.passage);
  if (quoted && text.whole)
    add_string(writer, NG_TOOL_QUOTE_AFTER);
}

static void write_string(struct writer *writer) {
  writer->now.string = ++writer->at;
  struct text text = take_text(writer);
  (is_argument(writer) || writer->notation == AS_OWN ? write_own_string : write_quoted)(writer,
                                                                                        text);
  writer->now.place = text.whole ? NG_IN_LITERAL : NG_IN_STRING;
  if (text.whole && is_argument(writer))
    close_tag(writer);
  ng_json_free(&text.document);
}

/* Writes a number, true, false or null. */
static void write_word(struct writer *writer) {
  char first = writer->json[writer->at];
  const char *python = first == 't' ? "True" : first == 'f' ? "False" : "None";
  unsigned bit = first == 'n' ? NG_STYLE_PYTHON_NULL : NG_STYLE_PYTHON_BOOLEANS;
  size_t size = 1;
  while (writer->at + size < writer->size && ng_is_word_byte(writer->json[writer->at + size]))
    size++;
  bool as_python = is_argument(writer) || writer->notation == AS_OWN
                       ? writer->style & bit
                       : writer->notation == AS_PYTHON;
  writer->now.place = NG_IN_LITERAL;
  if (!as_python || !ng_is_letter(first) || size < strlen(python)) {
    copy_bytes(writer, size);
    return;
  }
  add_passage(writer, ng_plain(python));
  writer->at += size;
}

static void open_container(struct writer *writer, bool object) {
  unsigned bit = object ? NG_STYLE_PYTHON_OBJECTS : NG_STYLE_PYTHON_ARRAYS;
  if (is_argument(writer))
    writer->notation = writer->style & NG_STYLE_OWN_NOTATION ? AS_OWN
                       : writer->style & bit                 ? AS_PYTHON
                                                             : AS_JSON;
  copy_bytes(writer, 1);
  ng_enter_container(&writer->now, object);
  writer->now.place = writer->now.base ? NG_IN_LITERAL : NG_BEFORE_CALL;
  writer->expects_key = object;
}

static void close_container(struct writer *writer) {
  struct ng_call_cursor *now = &writer->now;
  bool ends_call = is_argument(writer);
  if (ends_call) {
    close_tag(writer);
    add_string(writer, NG_TOOL_ARGUMENTS_AFTER);
    writer->at++;
    now->owed = "}";
    now->base = 0;
  } else {
    copy_bytes(writer, 1);
  }
  ng_leave_containers(now, ends_call ? 2 : 1);
  if (!now->base)
    now->place = now->depth ? NG_BEFORE_CALL : NG_AFTER_CALLS;
  writer->expects_key = false;
}

static void write_separator(struct writer *writer, char byte) {
  writer->expects_key = byte == ',' && writer->now.objects & 1;
  if (writer->tagged && is_argument(writer)) {
    writer->at++;
    close_tag(writer);
    open_bare_key(writer);
  } else {
    copy_bytes(writer, 1);
    writer->spaced = !(writer->style & NG_STYLE_OWN_NOTATION);
  }
}

static void open_call(struct writer *writer) {
  add_string(writer, NG_TOOL_NAME_BEFORE);
  ng_enter_container(&writer->now, true);
  writer->now.call = writer->at;
  writer->now.owed = NG_BEFORE_NAME;
  writer->now.place = NG_IN_NAME;
}

static void write_next(struct writer *writer) {
  struct ng_call_cursor *now = &writer->now;
  char byte = writer->json[writer->at];
  if (*now->owed)
    now->owed += *now->owed == writer->json[writer->at++]; /* white space may come between */
  else if (now->place == NG_IN_NAME)
    write_name(writer);
  else if (now->place == NG_IN_BARE_KEY)
    write_bare_key(writer);
  else if (ng_is_blank(byte))
    writer->at++;
  else if (byte == '{' && now->place == NG_BEFORE_CALL)
    open_call(writer);
  else if (byte == '{' || byte == '[')
    open_container(writer, byte == '{');
  else if (byte == '}' || byte == ']')
    close_container(writer);
  else if (byte == ',' || byte == ':')
    write_separator(writer, byte);
  else if (byte != '"')
    write_word(writer);
  else if (writer->expects_key && (is_argument(writer) || writer->notation == AS_OWN))
    open_bare_key(writer);
  else
    write_string(writer);
}

struct ng_call_cursor ng_write_syntax(struct ng_tail *out, const struct ng_chat_format *format,
                                      const char *json, size_t size, struct ng_buffer *alignments) {
  struct writer writer = {
      out,          format->tool_strings, format->modes[NG_MODE_SYNTAX], ng_is_tagged(format), json,
      .size = size, .now.owed = ""};
  while (writer.at < size) {
    write_next(&writer);
    if (alignments)
      ng_buffer_append(alignments, &(struct ng_alignment){writer.at, out->text.size},
                       sizeof(struct ng_alignment));
  }
  return writer.now;
}

int ng_compare_keys(const char *left, const char *right, size_t *same) {
  size_t at = 0;
  while (left[at] && ng_lower(left[at]) == ng_lower(right[at]))
    at++;
  if (same)
    *same = at;
  return (uint8_t)ng_lower(left[at]) - (uint8_t)ng_lower(right[at]);
}

static int by_key(const void *left, const void *right) {
  const struct ng_json *a = *(struct ng_json *const *)left, *b = *(struct ng_json *const *)right;
  int order = ng_compare_keys(a->key, b->key, NULL);
  return order ? order : (a->offset > b->offset) - (a->offset < b->offset);
}

bool ng_sort_members(struct ng_json *value) {
  struct ng_buffer members = {0};
  for (struct ng_json *child = value->first; child; child = child->next) {
    members.failed |= !ng_sort_members(child);
    if (child->key)
      ng_buffer_append(&members, (const void *)&child, sizeof(struct ng_json *));
  }
  struct ng_json **sorted = (struct ng_json **)members.data, **link = &value->first;
  size_t count = members.failed ? 0 : members.size / sizeof(struct ng_json *);
  if (count)
    qsort((void *)sorted, count, sizeof(struct ng_json *), by_key);
  for (size_t i = 0; i < count; i++) {
    *link = sorted[i];
    link = &sorted[i]->next;
    *link = NULL;
  }
  free(members.data);
  return !members.failed;
}

void ng_write_call(struct ng_tail *out, const struct ng_chat_format *format,
                   const struct ng_json *call) {
  const struct ng_json *given = ng_json_get(call, "arguments");
  struct ng_buffer json = {0};
  ng_json_print(&json, given && given->type == NG_JSON_OBJECT ? "%j" : "{}", given);
  struct ng_json_document arguments = ng_json_parse(ng_buffer_text(&json, ""), json.size);
  bool sorts = format->modes[NG_MODE_SYNTAX] & NG_STYLE_OWN_NOTATION;
  bool ready = arguments.root && (!sorts || ng_sort_members(arguments.root));
  ng_buffer_clear(&json);
  if (ready)
    ng_json_print(&json, "{\"name\":%j,\"arguments\":%j}", ng_json_get(call, "name"),
                  arguments.root);
  if (!(out->text.failed |= !ready || json.failed))
    ng_write_syntax(out, format, json.data, json.size, NULL);
  ng_json_free(&arguments);
  free(json.data);
}
