/* JSON Schema as other systems write it, turned into the standard's. */
#ifndef NG_DIALECT_H
#define NG_DIALECT_H

#include "arena.h"

/* What a member of a schema holds. A list of schemas counts as a schema. */
enum ng_contents { NG_HOLDS_UNKNOWN, NG_HOLDS_SCHEMA, NG_HOLDS_MAP, NG_HOLDS_DATA };
enum ng_contents ng_contents_of(const struct ng_json *member);

/* The standard's name for a type as Gemini, Python or Java has it: "" for any type, else NULL. */
const char *ng_standard_type(const struct ng_json *type);

/* Appends a copy of `child` to an array, or with a `key` to an object. The copy lives in the arena.
 * Returns the copy, or NULL once the arena has an error. */
struct ng_json *ng_append_json(struct ng_arena *arena, struct ng_json *container,
                               struct ng_json child, const char *key);

/* Rewrites, in place, those names, Gemini's spelling of keywords, draft 4's exclusive bounds, and
 * what Go and PHP write for nothing. */
void ng_standardise(struct ng_arena *arena, struct ng_json *schema);

/* Parses a schema, takes it out of an API's wrapper and standardises it. A failure becomes the
 * arena's error. The caller frees the document. */
struct ng_json_document ng_read_schema(struct ng_arena *arena, const char *text, size_t size);

#endif
