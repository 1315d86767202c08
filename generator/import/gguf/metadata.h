/* For saying a GGUF file's metadata as a checkpoint's JSON files would. Each value keeps its place
 * in the file, so that an error about it points there. */
#ifndef METADATA_H
#define METADATA_H

#include "../../support/json_file.h"

/* A value from JSON text, which must be valid, that stands where `place` does. */
struct node made_json(struct node origin, const char *pattern, ...) PRINTF(2);

/* The same for a scalar, whose text is taken as it is; or with no text, for an empty container. */
struct node made_value(struct node origin, enum ng_json_type type, const char *text);

/* Puts a copy of the value, if there is one, before the other children of a made value. An array's
 * have no key. Returns the copy. */
struct ng_json *put(struct node parent, const char *key, struct node value);

#endif
