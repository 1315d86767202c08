/* A strict JSON reader (RFC 8259) that remembers where each value stood, and a writer. */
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

struct ng_json {
  enum ng_json_type type;
  size_t offset;    /* in the source */
  const char *text; /* a string decoded, or another scalar as written; ends with a NUL */
  size_t size;      /* the bytes of `text`, or the number of children */
  const char *key;  /* of an object's member; ends with a NUL */
  size_t key_size;
  struct ng_json *first; /* child */
  struct ng_json *next;  /* sibling */
};

/* Owns every value and string of one text, and keeps no pointer into the source. */
struct ng_json_document {
  struct ng_json *root; /* NULL after an error */
  const char *error;
  size_t error_offset;
  struct ng_json_block *blocks;
  char *strings;
};

/* Skips a byte order mark. Free the document after an error too. */
struct ng_json_document ng_json_parse(const char *text, size_t size);
void ng_json_free(struct ng_json_document *document);

/* The last member with this key, which is the one that Python and JavaScript keep. NULL if there
 * is none, or if `object` is NULL or no object. */
const struct ng_json *ng_json_get(const struct ng_json *object, const char *key);

/* Whether `value` is this string. */
bool ng_json_is(const struct ng_json *value, const char *text);

/* The same for a word in lower case, whose ASCII letters `value` may have in either case. */
bool ng_json_is_in_any_case(const struct ng_json *value, const char *word);

/* A member that is null counts as absent. */
static inline const struct ng_json *ng_given(const struct ng_json *object, const char *key) {
  const struct ng_json *value = ng_json_get(object, key);
  return value && value->type != NG_JSON_NULL ? value : NULL;
}

/* Whether it is a string without a NUL. */
static inline bool ng_is_text(const struct ng_json *value) {
  return value && value->type == NG_JSON_STRING && strlen(value->text) == value->size;
}

/* These take NULL too. */
static inline bool ng_json_is_true(const struct ng_json *value) {
  return value && value->type == NG_JSON_BOOLEAN && *value->text == 't';
}

static inline bool ng_json_is_false(const struct ng_json *value) {
  return value && value->type == NG_JSON_BOOLEAN && *value->text == 'f';
}

/* These change a document. The new key must last as long as it does. */
void ng_json_remove(struct ng_json *object, const char *key);
void ng_json_rename(struct ng_json *member, const char *key);

/* write.c: with no white space, numbers as they were written, and escapes only where JSON
 * needs them. Bytes that are not UTF-8 become U+FFFD. */
void ng_json_write(struct ng_buffer *out, const struct ng_json *value);
void ng_json_quote(struct ng_buffer *out, const char *text, size_t size);

/* write.c: as Python's json.dumps has it: a space after each comma and colon, or with an `indent`
 * a line for each item. */
void ng_json_write_spaced(struct ng_buffer *out, const struct ng_json *value, size_t indent);

/* write.c: appends the format's text, in which %s is a text as it stands, %q a text as a string, %b
 * a text and its size_t size as one, %j a value, and %u a size_t. */
void ng_json_print(struct ng_buffer *out, const char *format, ...);

/* write.c: appends a child's part of a path such as stops[0].time. */
void ng_json_add_step(struct ng_buffer *path, const struct ng_json *child, size_t index);

/* write.c: a number that is not negative, whatever the locale. */
void ng_json_number(struct ng_buffer *out, double value, int decimals);

/* hash.c: of valid JSON. It is the same for equal values, however they are written. */
uint64_t ng_json_hash(const char *text, size_t size);

#endif
