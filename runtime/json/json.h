/* A strict JSON parser (RFC 8259) and a writer, for both the runtime and the generator. The
 * parser builds a tree in which each value has its offset in the source, so that later errors
 * can name a line. Numbers are kept as text, so they lose no precision and do not depend on the
 * locale. */
#ifndef NG_JSON_H
#define NG_JSON_H

#include "../support/buffer.h"

enum { NG_JSON_MAX_DEPTH = 64 };

enum ng_json_type {
  NG_JSON_NULL,
  NG_JSON_BOOLEAN,
  NG_JSON_NUMBER,
  NG_JSON_STRING,
  NG_JSON_ARRAY,
  NG_JSON_OBJECT
};

/* One value. The children of an array or an object are a linked list, in the order of the
 * source. */
struct ng_json {
  enum ng_json_type type;
  size_t offset;    /* of the value's first byte in the source */
  const char *text; /* a string decoded, or another scalar as written; ends with a NUL */
  size_t size;      /* the bytes of `text`, or the number of children */
  const char *key;  /* if this is an object's member, else NULL; ends with a NUL */
  size_t key_size;
  struct ng_json *first; /* child */
  struct ng_json *next;  /* sibling */
};

/* The result of parsing. It owns all the values and strings, so the source may be freed. */
struct ng_json_document {
  struct ng_json *root; /* NULL after an error */
  const char *error;    /* a static message, or NULL */
  size_t error_offset;
  struct ng_json_block *blocks;
  char *strings;
};

/* Parses a text, which may start with a byte order mark. Call ng_json_free on the result, even
 * after an error. */
struct ng_json_document ng_json_parse(const char *text, size_t size);
void ng_json_free(struct ng_json_document *document);

/* Returns the member with this key. Of duplicates it returns the last, as Python and JavaScript
 * do. Returns NULL if there is none, or if `object` is NULL or not an object, so calls can be
 * nested. */
const struct ng_json *ng_json_get(const struct ng_json *object, const char *key);

/* Returns the first child of an array or an object, or NULL if it is empty or is NULL itself. */
static inline const struct ng_json *ng_first(const struct ng_json *parent) {
  return parent ? parent->first : NULL;
}

/* A loop over the children of `parent`, which may be NULL. It declares the pointer `child`. */
#define NG_EACH_JSON(child, parent)                                                                \
  for (const struct ng_json *child = ng_first(parent); (child); (child) = (child)->next)

/* Whether `value`, which may be NULL, is a string equal to `text`. */
bool ng_json_is(const struct ng_json *value, const char *text);

/* Like ng_json_is, but ignores the case of ASCII letters in `value`. `word` must be in lower
 * case. */
bool ng_json_is_in_any_case(const struct ng_json *value, const char *word);

/* Like ng_json_get, but a member whose value is null counts as absent. */
static inline const struct ng_json *ng_given(const struct ng_json *object, const char *key) {
  const struct ng_json *value = ng_json_get(object, key);
  return value && value->type != NG_JSON_NULL ? value : NULL;
}

/* Whether `value`, which may be NULL, is a string with no \u0000 in it, and so is safe as a C
 * string. */
static inline bool ng_is_text(const struct ng_json *value) {
  return value && value->type == NG_JSON_STRING && strlen(value->text) == value->size;
}

/* Whether `value` is the literal true. NULL, for an absent member, is neither true nor false. */
static inline bool ng_json_is_true(const struct ng_json *value) {
  return value && value->type == NG_JSON_BOOLEAN && *value->text == 't';
}

static inline bool ng_json_is_false(const struct ng_json *value) {
  return value && value->type == NG_JSON_BOOLEAN && *value->text == 'f';
}

/* Unlinks every member with this key from the object. */
void ng_json_remove(struct ng_json *object, const char *key);

/* Gives a member another key. The key is not copied, so it must last as long as the document. */
void ng_json_rename(struct ng_json *member, const char *key);

/* write.c: appends a value as compact JSON: no white space, numbers as they were written, and
 * escapes only where JSON needs them. */
void ng_json_write(struct ng_buffer *out, const struct ng_json *value);

/* write.c: appends a text as a JSON string. Bytes that are not UTF-8 become U+FFFD. */
void ng_json_quote(struct ng_buffer *out, const char *text, size_t size);

/* write.c: appends a value laid out as by Python's json.dumps, which is what chat templates use.
 * With an `indent` of 0 it is one line with a space after each comma and colon. Otherwise each
 * item has its own line. */
void ng_json_write_spaced(struct ng_buffer *out, const struct ng_json *value, size_t indent);

/* write.c: a printf for building JSON. It appends `format`, with these conversions:
 *
 *     %s  a C string, copied as it is
 *     %q  a C string, quoted as a JSON string
 *     %b  a pointer and a size_t length, quoted as a JSON string
 *     %j  a `const struct ng_json *`, as compact JSON
 *     %u  a size_t */
void ng_json_print(struct ng_buffer *out, const char *format, ...);

/* write.c: extends a path such as stops[0].time by one step: the child's key if it has one, or
 * else `index` in brackets. */
void ng_json_add_step(struct ng_buffer *path, const struct ng_json *child, size_t index);

/* float.c: appends a number that reads back as the same float, or null if it is not finite. */
void ng_json_float(struct ng_buffer *out, float value);

/* write.c: appends a number with this many decimals, whatever the locale. The value is clamped
 * to the range from 0 to 1e12. */
void ng_json_number(struct ng_buffer *out, double value, int decimals);

/* hash.c: hashes the value that a JSON text denotes, so that 1 and 1.0, or objects whose members
 * differ in order, have the same hash. The text is not checked. It must be valid, with no white
 * space but spaces before a value or a key. */
uint64_t ng_json_hash(const char *text, size_t size);

#endif
