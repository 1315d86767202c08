/* Helpers for building JSON trees. A GGUF file is imported by translating its metadata into the
 * config.json and tokenizer.json of a Hugging Face checkpoint, so that one importer serves both.
 * Each value that is made here has an `origin`, the GGUF value that it came from, and an error
 * about it points to that byte of the file. */
#ifndef METADATA_H
#define METADATA_H

#include "../../support/json_file.h"

/* Parses a printf-formatted JSON text, which must be valid. */
struct node made_json(struct node origin, const char *pattern, ...) PRINTF(2);

/* Makes a scalar with this text, which needs no quotes or escapes and is not copied. With NULL
 * for the text, it makes an empty array or object. */
struct node made_value(struct node origin, enum ng_json_type type, const char *text);

/* Inserts a shallow copy of `value` as the first child of `parent`, and returns the copy. `key`
 * is NULL if the parent is an array. If `value` is absent, it does nothing and returns NULL. */
struct ng_json *put(struct node parent, const char *key, struct node value);

#endif
