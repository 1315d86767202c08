/* JSON files for the importers: the runtime's reader, with errors that point into the file. */
#ifndef JSON_FILE_H
#define JSON_FILE_H

#include "../../runtime/json/json.h"
#include "file.h"

enum { MAX_JSON_BYTES = 100 << 20 };

/* A value and the file that it is in. A member that is absent or null has no `value`, and so do
 * its own members. */
struct node {
  const struct ng_json *value;
  const struct file *file;
  size_t base;   /* where the JSON starts in the file */
  size_t offset; /* of the value, or of the object that lacks it */
  const char *name;
};

/* `file` may be NULL, which gives an absent value. */
struct node read_json(const struct file *file);
struct node read_json_range(const struct file *file, size_t offset, size_t size);

struct node member(struct node object, const char *key);

/* For walking an array or an object: the walk is over when `value` is NULL. */
struct node first_child(struct node parent, enum ng_json_type type);
struct node next_sibling(struct node child);

bool has_type(struct node node, enum ng_json_type type);

/* These fail unless the value is there and of that kind. Numbers may be in quotes. */
const char *json_text(struct node node);
uint64_t json_whole(struct node node, uint64_t least, uint64_t most);
double json_real(struct node node, double least, double most);

/* Gives `absent` for an absent value. */
bool json_flag(struct node node, bool absent);

/* Fails, naming the key, unless it is absent or has one of these values, with a space between. */
void refuse_unless(struct node node, const char *allowed);

_Noreturn void fail_on_node(struct node node, const char *pattern, ...) PRINTF(2);

#endif
