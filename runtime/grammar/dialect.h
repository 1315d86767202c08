/* Normalises the dialects of JSON Schema that APIs, older drafts and other languages' libraries
 * produce, so that the compiler needs to know only the standard's keywords. Schemas and tool
 * definitions both pass through here before they are compiled. */
#ifndef NG_DIALECT_H
#define NG_DIALECT_H

#include "arena.h"

/* What the value of a keyword is: a subschema or a list of them (as of `items` or `allOf`), a map
 * from names to subschemas (as of `properties`), or plain data (as of `enum`). */
enum ng_contents { NG_HOLDS_UNKNOWN, NG_HOLDS_SCHEMA, NG_HOLDS_MAP, NG_HOLDS_DATA };

/* Classifies a member of a schema by its key. An item of an array counts as a subschema. */
enum ng_contents ng_contents_of(const struct ng_json *member);

/* Returns the standard's name for a type that is named as in Gemini, Python or Java: "string" for
 * "STRING" or "str", for example. Returns "" for a name that means any type, and NULL for an
 * unknown name or a value that is no string. */
const char *ng_standard_type(const struct ng_json *type);

/* Appends a copy of `child` to an array, or with a `key` to an object. The copy lives in the arena.
 * Returns the copy, or NULL once the arena has an error. */
struct ng_json *ng_append_json(struct ng_arena *arena, struct ng_json *container,
                               struct ng_json child, const char *key);

/* Rewrites a schema and its subschemas in place. This converts type names, Gemini's spelling of
 * keywords, draft 3's "required": true, draft 4's exclusive bounds, Go's null for an unset keyword,
 * and PHP's [] for an empty object. The arena must last as long as the schema is used. */
void ng_standardise(struct ng_arena *arena, struct ng_json *schema);

/* Parses a schema, removes any wrapper such as OpenAI's response_format, and standardises it. A
 * failure becomes the arena's error. The caller frees the document. */
struct ng_json_document ng_read_schema(struct ng_arena *arena, const char *text, size_t size);

#endif
