/* The growable buffer of buffer.h. Its capacity always exceeds its size, to leave room for a
 * NUL. */
#include "buffer.h"

bool ng_buffer_reserve(struct ng_buffer *buffer, size_t size) {
  if (buffer->failed || size < buffer->capacity - buffer->size)
    return !buffer->failed;
  size_t capacity = 2 * buffer->size + size + 64;
  char *data =
      size < SIZE_MAX / 4 && buffer->size < SIZE_MAX / 4 ? realloc(buffer->data, capacity) : NULL;
  if (!data) {
    buffer->failed = true;
    return false;
  }
  data[buffer->size] = 0;
  buffer->data = data;
  buffer->capacity = capacity;
  return true;
}

void ng_buffer_append(struct ng_buffer *buffer, const void *bytes, size_t size) {
  if (!ng_buffer_reserve(buffer, size))
    return;
  char *data = buffer->data;
  if (size)
    memcpy(data + buffer->size, bytes, size);
  buffer->size += size;
  data[buffer->size] = 0;
}

void ng_buffer_add(struct ng_buffer *buffer, const char *text) {
  ng_buffer_append(buffer, text, strlen(text));
}

void ng_buffer_add_string(struct ng_buffer *buffer, const char *text) {
  ng_buffer_append(buffer, text, strlen(text) + 1);
}

size_t ng_count_strings(const struct ng_buffer *buffer) {
  size_t count = 0;
  for (size_t at = 0; at < buffer->size; count++)
    at += strlen((const char *)buffer->data + at) + 1;
  return count;
}

void ng_buffer_keep_last(struct ng_buffer *buffer, size_t size) {
  if (buffer->size <= size)
    return;
  memmove(buffer->data, (char *)buffer->data + buffer->size - size, size + 1);
  buffer->size = size;
}

void ng_buffer_clear(struct ng_buffer *buffer) {
  buffer->size = 0;
  buffer->failed = false;
  if (buffer->data)
    *(char *)buffer->data = 0;
}

void ng_buffer_swap(struct ng_buffer *a, struct ng_buffer *b) {
  struct ng_buffer spare = *a;
  *a = *b;
  *b = spare;
}

void ng_free_blocks(void *const *blocks, size_t bytes) {
  for (size_t i = 0; i < bytes / sizeof(void *); i++)
    free(blocks[i]);
}
