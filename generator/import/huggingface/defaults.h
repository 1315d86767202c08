/* Helpers that read a value of config.json, and return `absent` if the file leaves it to
 * transformers' default. */
#ifndef DEFAULTS_H
#define DEFAULTS_H

#include "../../support/json_file.h"

static inline double real_or(struct node node, double least, double most, double absent) {
  return node.value ? json_real(node, least, most) : absent;
}

static inline size_t whole_or(struct node node, size_t least, size_t most, size_t absent) {
  return node.value ? json_whole(node, least, most) : absent;
}

/* Reads a size from 0 to `most`. A key that is present as null gives 0, and not the default. */
static inline size_t size_or(struct node config, const char *name, size_t most, size_t absent) {
  if (member(config, name).value)
    return json_whole(member(config, name), 0, most);
  return ng_json_get(config.value, name) ? 0 : absent;
}

#endif
