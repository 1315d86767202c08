/* Checked access to JSON files; see json_file.h. Each node carries its file and its offset, so
 * whichever check fails can point at the bad value, or at the object that lacks a value. */
#include "json_file.h"

#include "../../runtime/support/names.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* JSON inside a binary file has no lines to quote, so there the error gives a byte offset. Such
 * JSON is recognised by the zero before it, which is the last byte of its little-endian length. */
static _Noreturn void fail_in(const struct file *file, size_t base, size_t offset,
                              const char *message) {
  if (base && !file->data[base - 1])
    fail("%s: byte %zu: %s", file->path, base + offset, message);
  fail_at(file, base + offset, "%s", message);
}

void fail_on_node(struct node node, const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  const char *message = format_list(pattern, arguments);
  va_end(arguments);
  fail_in(node.file, node.base, node.offset, message);
}

struct node read_json_range(const struct file *file, size_t offset, size_t size) {
  if (size > MAX_JSON_BYTES)
    fail("%s: the JSON is larger than the limit of 100 MiB", file->path);
  struct ng_json_document *document = allocate(1, sizeof *document);
  *document = ng_json_parse(file->data + offset, size);
  if (!document->root)
    fail_in(file, offset, document->error_offset, document->error);
  return (struct node){document->root, file, offset, document->root->offset, "the JSON"};
}

struct node read_json(const struct file *file) {
  return file ? read_json_range(file, 0, file->size) : (struct node){0};
}

bool has_type(struct node node, enum ng_json_type type) {
  return node.value && node.value->type == type;
}

static void require(struct node node, bool holds, const char *what) {
  if (!node.value)
    fail_on_node(node, "%s is missing", node.name);
  if (!holds)
    fail_on_node(node, "%s must be %s", node.name, what);
}

static struct node step_to(struct node from, const struct ng_json *value) {
  from.value = value;
  if (value) {
    from.offset = value->offset;
    from.name = value->key ? value->key : from.name;
  }
  return from;
}

struct node member(struct node object, const char *key) {
  if (object.value)
    require(object, has_type(object, NG_JSON_OBJECT), "an object");
  struct node found = step_to(object, ng_json_get(object.value, key));
  found.name = key;
  if (has_type(found, NG_JSON_NULL))
    found.value = NULL;
  return found;
}

struct node first_child(struct node parent, enum ng_json_type type) {
  if (!parent.value)
    return parent;
  require(parent, has_type(parent, type), type == NG_JSON_ARRAY ? "a list" : "an object");
  return step_to(parent, parent.value->first);
}

struct node next_sibling(struct node child) {
  return step_to(child, child.value ? child.value->next : NULL);
}

const char *json_text(struct node node) {
  require(node, has_type(node, NG_JSON_STRING), "a string");
  return node.value->text;
}

static const char *number_text(struct node node) {
  require(node, has_type(node, NG_JSON_NUMBER) || has_type(node, NG_JSON_STRING), "a number");
  return node.value->text;
}

uint64_t json_whole(struct node node, uint64_t least, uint64_t most) {
  const char *text = number_text(node);
  char *end = NULL;
  errno = 0;
  uint64_t value = strtoull(text, &end, 10);
  if (*text < '0' || *text > '9' || (*end && !equal(end, ".0")) || errno || value < least ||
      value > most)
    fail_on_node(node, "%s must be a whole number from %" PRIu64 " to %" PRIu64 ", not %.40s",
                 node.name, least, most, text);
  return value;
}

double json_real(struct node node, double least, double most) {
  const char *text = number_text(node);
  char *end = NULL;
  double value = strtod(text, &end);
  if (end == text || *end || !(value >= least && value <= most))
    fail_on_node(node, "%s must be a number from %g to %g, not %.40s", node.name, least, most,
                 text);
  return value;
}

double real_or(struct node node, double least, double most, double absent) {
  return node.value ? json_real(node, least, most) : absent;
}

size_t whole_or(struct node node, size_t least, size_t most, size_t absent) {
  return node.value ? json_whole(node, least, most) : absent;
}

size_t size_or(struct node object, const char *key, size_t most, size_t absent) {
  return whole_or(member(object, key), 0, most, ng_json_get(object.value, key) ? 0 : absent);
}

bool json_flag(struct node node, bool absent) {
  if (!node.value)
    return absent;
  require(node, has_type(node, NG_JSON_BOOLEAN), "true or false");
  return equal(node.value->text, "true");
}

void refuse_unless(struct node node, const char *allowed) {
  const char *text = node.value ? node.value->text : NULL;
  if (node.value && (!text || !ng_is_listed(text, allowed)))
    fail_on_node(node, "%s%s%.40s changes the mathematics, and is not supported", node.name,
                 text ? ": " : "", or_empty(text));
}
