/* Reads JSON files for the importers. The parser is the runtime's. This layer adds accessors that
 * check a value's type and range, and that fail with the file, line and column of a bad value. */
#ifndef JSON_FILE_H
#define JSON_FILE_H

#include "../../runtime/json/json.h"
#include "file.h"

enum { MAX_JSON_BYTES = 100 << 20 };

/* A JSON value, together with its position for error messages. A member that is absent or null is a
 * node without a `value`, and so is any member of that node. A chain such as member(member(root,
 * "a"), "b") therefore needs no check in between. */
struct node {
  const struct ng_json *value;
  const struct file *file;
  size_t base; /* where the JSON starts in the file */
  /* The offset in the JSON of the value or, if the value is absent, of the object that lacks it. */
  size_t offset;
  const char *name; /* the value's key, by which messages call it */
};

/* Parses a whole file, and returns its root. A NULL `file` gives an absent value. */
struct node read_json(const struct file *file);

/* Parses JSON that is a part of a file, such as the header of a safetensors file. */
struct node read_json_range(const struct file *file, size_t offset, size_t size);

/* Returns an object's member. Fails if `object` is present and is not an object. */
struct node member(struct node object, const char *key);

/* These walk the children of an array or an object; the walk is over at a node without a `value`.
 * first_child fails if `parent` is present and does not have the given type. */
struct node first_child(struct node parent, enum ng_json_type type);
struct node next_sibling(struct node child);

/* A loop over those children, which declares the node `child`. */
#define EACH_NODE(child, parent, type)                                                             \
  for (struct node child = first_child(parent, type); (child).value; (child) = next_sibling(child))

bool has_type(struct node node, enum ng_json_type type);

/* These return a value, and fail if it is absent, of another type, or outside the inclusive range.
 * A number may also be written as a string. */
const char *json_text(struct node node);
uint64_t json_whole(struct node node, uint64_t least, uint64_t most);
double json_real(struct node node, double least, double most);

/* These read a number as json_real and json_whole do, but return `absent` if there is no value. */
double real_or(struct node node, double least, double most, double absent);
size_t whole_or(struct node node, size_t least, size_t most, size_t absent);

/* Reads a size from 0 to `most`. A key that is present as null gives 0, and not `absent`. */
size_t size_or(struct node object, const char *key, size_t most, size_t absent);

/* Returns a boolean, or `absent` if there is no value. Fails on any other type. */
bool json_flag(struct node node, bool absent);

/* Rejects a setting that needlegen does not implement. Fails, naming the key, unless the value is
 * absent or is one of the words in `allowed`, such as "false 0". */
void refuse_unless(struct node node, const char *allowed);

/* Fails with a message that points at the node's position in its file. */
_Noreturn void fail_on_node(struct node node, const char *pattern, ...) PRINTF(2);

#endif
