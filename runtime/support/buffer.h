/* A growable array of bytes, used for strings and for arrays of any type. After a failed
 * allocation it ignores whatever is appended, so a caller builds a whole value and checks
 * `failed` once. */
#ifndef NG_BUFFER_H
#define NG_BUFFER_H

#include "libc.h"

/* Starts as all zero. Its owner frees `data`. */
struct ng_buffer {
  void *data; /* once not NULL, has a NUL after `size` bytes */
  size_t size, capacity;
  bool failed;
};

/* Makes room for `size` more bytes. Returns false if this or an earlier allocation failed. */
bool ng_buffer_reserve(struct ng_buffer *buffer, size_t size);
void ng_buffer_append(struct ng_buffer *buffer, const void *bytes, size_t size);

/* Appends a C string, without its NUL. */
void ng_buffer_add(struct ng_buffer *buffer, const char *text);

/* For a list of C strings: appends one with its NUL, and counts them. */
void ng_buffer_add_string(struct ng_buffer *buffer, const char *text);
size_t ng_count_strings(const struct ng_buffer *buffer);

/* Returns the contents as a C string, or `otherwise` if the buffer is empty or has failed. */
static inline const char *ng_buffer_text(const struct ng_buffer *buffer, const char *otherwise) {
  return buffer->size && !buffer->failed ? buffer->data : otherwise;
}

void ng_buffer_swap(struct ng_buffer *a, struct ng_buffer *b);

/* Removes bytes from the front until at most `size` remain. */
void ng_buffer_keep_last(struct ng_buffer *buffer, size_t size);

/* Empties the buffer and resets `failed`, but keeps the memory for reuse. */
void ng_buffer_clear(struct ng_buffer *buffer);

/* Calls free() on each of its arguments. */
#define NG_FREE(...) ng_free_blocks((void *[]){__VA_ARGS__}, sizeof((void *[]){__VA_ARGS__}))
void ng_free_blocks(void *const *blocks, size_t bytes);

static inline size_t smaller(size_t a, size_t b) {
  return a < b ? a : b;
}

#endif
