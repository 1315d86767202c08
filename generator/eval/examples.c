/* Reads a file of examples; see examples.h.
 *
 * Unlike most of the generator, this file frees what it allocates, since a training set may have
 * millions of lines. The file is mapped, which lets an error quote
 * the line, and its pages are given back as the reader moves on. */
#include "examples.h"

#include "../../runtime/prompt/tools.h"
#include "../../runtime/support/utf8.h"
#include "../support/json_file.h"

#include <stdlib.h>
#include <string.h>

enum { LINES_BETWEEN_RELEASES = 256 };

struct example_reader {
  const struct file *file;
  bool has_tools;
  size_t line, offset; /* of the next line */
  size_t count;        /* of the examples read so far */
  struct ng_json_document document;
  struct ng_buffer messages, expected, query, text;
  /* These two keep the last text that compiled. Neighbouring lines mostly repeat it, and it is then
   * not compiled again. */
  struct ng_buffer tools, schema;
  struct ng_buffer scratch;
  struct example example;
  struct node root; /* the line in hand */
  size_t asked;     /* how many of its messages are in `example` */
};

struct example_reader *open_examples(const char *path, bool has_tools) {
  struct example_reader *reader = allocate(1, sizeof *reader);
  const struct file *file = open_file(path);
  *reader =
      (struct example_reader){file, has_tools, 1, .offset = ng_utf8_bom(file->data, file->size)};
  return reader;
}

void close_examples(struct example_reader *reader) {
  ng_json_free(&reader->document);
  NG_FREE(reader->messages.data, reader->expected.data, reader->query.data, reader->text.data,
          reader->tools.data, reader->schema.data, reader->scratch.data);
  release_pages(reader->file);
}

static const char *text_of(const struct ng_buffer *buffer) {
  if (buffer->failed)
    fail("out of memory");
  return ng_buffer_text(buffer, "");
}

static const char *plain_text(struct node node) {
  const char *text = json_text(node);
  if (!ng_is_text(node.value))
    fail_on_node(node, "%s cannot contain \\u0000", node.name);
  return text;
}

static struct ng_json_document parse_string(struct node node, const char *text) {
  struct ng_json_document document = ng_json_parse(text, strlen(text));
  if (!document.root)
    fail_on_node(node, "%s must be JSON: %s", node.name, document.error);
  return document;
}

static void set_offsets(struct ng_json *value, size_t offset) {
  value->offset = offset;
  for (struct ng_json *child = value->first; child; child = child->next)
    set_offsets(child, offset);
}

/* OpenAI's API puts a call's arguments in a string, and many data sets do the same with their tools
 * and calls. Returns the JSON in such a string, or else the node itself. The caller frees
 * `document`. An error in that JSON will point at the start of the string. */
static struct node unquote(struct node node, struct ng_json_document *document) {
  *document = (struct ng_json_document){0};
  if (has_type(node, NG_JSON_STRING)) {
    *document = parse_string(node, plain_text(node));
    set_offsets(document->root, node.offset);
    node.value = document->root;
  }
  return node;
}

/* Returns the text of a line's tools or schema, once it is known to compile, or NULL if the line
 * has none. `known` holds the last text that did. */
static const char *read_grammar(struct example_reader *reader, struct node given,
                                struct ng_buffer *known) {
  struct ng_json_document document;
  struct ng_toolset set = {0};
  if (!given.value)
    return NULL;
  ng_buffer_clear(&reader->scratch);
  ng_json_write(&reader->scratch, unquote(given, &document).value);
  ng_json_free(&document);
  const char *text = text_of(&reader->scratch);
  if (!equal(text, text_of(known)) &&
      !(known == &reader->tools ? ng_read_tools(&set, text, strlen(text), (struct ng_call_style){0})
                                : ng_read_extraction(&set, text, strlen(text))))
    fail_on_node(given, "%s", set.arena.error);
  ng_arena_free(&set.arena);
  ng_buffer_swap(known, &reader->scratch);
  return text;
}

/* Appends a list of calls, each of which may be wrapped in `function`, as OpenAI's are. */
static void write_calls(struct ng_buffer *out, struct node given) {
  struct ng_json_document list, quoted;
  struct node call = first_child(unquote(given, &list), NG_JSON_ARRAY);
  ng_buffer_add(out, "[");
  for (; call.value; call = next_sibling(call)) {
    struct node function = member(call, "function").value ? member(call, "function") : call;
    struct node arguments = unquote(member(function, "arguments"), &quoted);
    ng_json_print(out, "{\"name\":%q,\"arguments\":", plain_text(member(function, "name")));
    if (arguments.value && !has_type(arguments, NG_JSON_OBJECT))
      fail_on_node(arguments, "arguments must be an object");
    EACH_NODE(other, function, NG_JSON_OBJECT)
      if (!arguments.value && has_type(other, NG_JSON_OBJECT))
        fail_on_node(other, "a call's arguments go under the key \"arguments\", not \"%.40s\"",
                     other.name);
    ng_json_print(out, arguments.value ? "%j" : "{}", arguments.value);
    ng_buffer_add(out, call.value->next ? "}," : "}");
    ng_json_free(&quoted);
  }
  ng_buffer_add(out, "]");
  ng_json_free(&list);
}

static bool has_role(struct node message, const char *role) {
  return ng_json_is_in_any_case(member(message, "role").value, role);
}

/* Checks a message, and puts its text in `out`. The result of a tool may be any JSON. */
static void read_message(struct node message, struct ng_buffer *out) {
  struct node content = member(message, "content");
  json_text(member(message, "role"));
  if (!has_role(message, "system") && !has_role(message, "developer") &&
      !has_role(message, "user") && !has_role(message, "assistant") && !has_role(message, "tool"))
    fail_on_node(member(message, "role"), "a role is system, developer, user, assistant or tool");
  ng_buffer_clear(out);
  if (has_role(message, "tool") && !has_type(content, NG_JSON_STRING))
    ng_json_print(out, content.value ? "%j" : "", content.value);
  else if (has_type(content, NG_JSON_ARRAY))
    for (struct node part = first_child(content, NG_JSON_ARRAY); part.value;
         part = next_sibling(part))
      ng_json_print(out, part.value->next ? "%s\n" : "%s", plain_text(member(part, "text")));
  else if (content.value || !member(message, "tool_calls").value)
    ng_buffer_add(out, plain_text(content));
}

/* Fills in the example's messages with the first `asked` of the line's, and returns the next. */
static struct node read_messages(struct example_reader *reader, struct node line, size_t asked) {
  struct node query = member(line, "query"), messages = member(line, "messages");
  struct node message = first_child(messages, NG_JSON_ARRAY);
  struct ng_buffer *out = &reader->messages;
  ng_buffer_clear(out);
  ng_buffer_clear(&reader->expected);
  ng_buffer_clear(&reader->query);
  ng_buffer_clear(&reader->text);
  reader->asked = asked;
  ng_buffer_add(out, "[");
  if (member(line, "system").value)
    ng_json_print(out, "{\"role\":\"system\",\"content\":%q},", plain_text(member(line, "system")));
  if (query.value) {
    ng_buffer_add(&reader->query, plain_text(query));
    ng_json_print(out, "{\"role\":\"user\",\"content\":%j}]", query.value);
    return message;
  }
  size_t count = 0;
  for (; count < asked; message = next_sibling(message)) {
    read_message(message, &reader->query);
    ng_json_print(out, count++ ? ",%j" : "%j", message.value);
  }
  ng_buffer_add(out, "]");
  if (message.value && !has_role(message, "assistant"))
    fail_on_node(message, "a request needs calls or an answer, or else a last message from the "
                          "assistant, which is the answer");
  if (!count)
    fail_on_node(messages, "there is no message to answer");
  return message;
}

static enum answer_kind read_calls(struct example_reader *reader, struct node calls) {
  if (reader->example.schema)
    fail_on_node(calls, "a request with a schema needs an answer, and not calls");
  if (!reader->example.tools && !reader->has_tools)
    fail_on_node(calls, "a request needs tools, since the spec has none");
  write_calls(&reader->expected, calls);
  return equal(text_of(&reader->expected), "[]") ? ANSWER_NO_CALL : ANSWER_CALLS;
}

static enum answer_kind read_answer(struct example_reader *reader, struct node line) {
  struct node answer = member(line, "answer");
  ng_json_write(&reader->expected, ng_json_get(line.value, "answer")); /* which may be null */
  if (reader->example.schema)
    return ANSWER_VALUE;
  if (!has_type(answer, NG_JSON_STRING))
    fail_on_node(answer, "an answer that is not a string needs a schema");
  ng_buffer_add(&reader->text, plain_text(answer));
  return ANSWER_TEXT;
}

/* Where tools are on offer, a reply in words teaches that none should be called. Its wording is
 * one of many that would do, so it is not the expected answer. */
static enum answer_kind read_last_message(struct example_reader *reader, struct node message) {
  struct node calls = member(message, "tool_calls");
  read_message(message, &reader->text);
  if (first_child(calls, NG_JSON_ARRAY).value)
    return read_calls(reader, calls);
  if (reader->example.schema) {
    struct ng_json_document value =
        parse_string(member(message, "content"), text_of(&reader->text));
    ng_json_write(&reader->expected, value.root);
    ng_json_free(&value);
    ng_buffer_clear(&reader->text);
    return ANSWER_VALUE;
  }
  bool offers = reader->example.tools ? !equal(reader->example.tools, "[]") : reader->has_tools;
  ng_json_print(&reader->expected, offers ? "[]" : "%q", text_of(&reader->text));
  return offers ? ANSWER_NO_CALL : ANSWER_TEXT;
}

static const struct example *finish_example(struct example_reader *reader) {
  reader->example.messages = text_of(&reader->messages);
  reader->example.query = text_of(&reader->query);
  reader->example.expected = text_of(&reader->expected);
  reader->example.text = text_of(&reader->text);
  return &reader->example;
}

static void read_example(struct example_reader *reader, struct node line) {
  struct example *example = &reader->example;
  struct node calls = member(line, "calls"), answers = member(line, "answers");
  struct node schema = member(line, "schema"), query = member(line, "query");
  bool has_answer = (schema.value ? ng_json_get : ng_given)(line.value, "answer");
  int given = (calls.value != NULL) + (answers.value != NULL) + has_answer;
  if (!query.value == !member(line, "messages").value)
    fail_on_node(line, "a request needs either query or messages");
  if (given > 1)
    fail_on_node(line, "a request has only one of calls, answers and answer");
  if (!given && query.value)
    fail_on_node(line, "a request needs the right calls, which may be [], or the right answer");

  example->tools = read_grammar(reader, member(line, "tools"), &reader->tools);
  example->schema = read_grammar(reader, schema, &reader->schema);
  struct node messages = member(line, "messages");
  size_t count = first_child(messages, NG_JSON_ARRAY).value ? messages.value->size - !given : 0;
  struct node last = read_messages(reader, reader->root = line, count);
  example->kind = !given       ? read_last_message(reader, last)
                  : has_answer ? read_answer(reader, line)
                               : read_calls(reader, calls.value ? calls : answers);
  finish_example(reader);
}

const struct example *earlier_answer(struct example_reader *reader) {
  struct node message = first_child(member(reader->root, "messages"), NG_JSON_ARRAY);
  size_t latest = 0;
  for (size_t i = 0; i < reader->asked; i++, message = next_sibling(message))
    if (has_role(message, "assistant") && real_or(member(message, "weight"), 0, 1, 1) > 0)
      latest = i;
  if (!latest)
    return NULL;
  reader->example.schema = NULL; /* it applies to the last answer alone */
  reader->example.kind = read_last_message(reader, read_messages(reader, reader->root, latest));
  return finish_example(reader);
}

static bool is_blank(const char *text, size_t size) {
  while (size && *text && strchr(" \t\r", *text))
    text++, size--;
  return !size;
}

static struct node parse_line(struct example_reader *reader, size_t offset, size_t size) {
  const struct file *file = reader->file;
  const char *text = file->data + offset;
  size_t valid = smaller(ng_utf8_valid(text, size), strnlen(text, size));
  if (valid < size)
    fail_at(file, offset + valid, "this is not UTF-8 text (is it UTF-16, or Windows-1252?)");
  if (size > MAX_JSON_BYTES)
    fail_at(file, offset, "the line is longer than the limit of 100 MiB");
  ng_json_free(&reader->document);
  reader->document = ng_json_parse(text, size);
  const struct ng_json *root = reader->document.root;
  if (!root)
    fail_at(file, offset + reader->document.error_offset,
            "%s; the file must be JSON Lines, with one whole object on each line",
            reader->document.error);
  return (struct node){root, file, offset, root->offset, "each line"};
}

const struct example *next_example(struct example_reader *reader) {
  const struct file *file = reader->file;
  while (reader->offset < file->size) {
    size_t offset = reader->offset, line = reader->line++;
    const char *end = memchr(file->data + offset, '\n', file->size - offset);
    size_t size = (end ? (size_t)(end - file->data) : file->size) - offset;
    reader->offset += size + 1;
    if (is_blank(file->data + offset, size))
      continue;
    if (++reader->count % LINES_BETWEEN_RELEASES == 0)
      release_pages(file);
    reader->example = (struct example){line, .offset = offset};
    read_example(reader, parse_line(reader, offset, size));
    return &reader->example;
  }
  if (!reader->count)
    fail("%s: there is no request in it", file->path);
  return NULL;
}
