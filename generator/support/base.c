/* Errors, memory and strings for the generator. base.h explains why nothing here returns an error
 * or is freed. */
#include "base.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Every allocation is linked into this list. That keeps it reachable, so a leak checker does not
 * report memory that is kept on purpose. */
static union header {
  union header *previous;
  max_align_t alignment;
} * allocations;

void progress(const char *line) {
  if (isatty(STDERR_FILENO))
    fprintf(stderr, "\r\033[K%s", or_empty(line));
}

static void report(const char *pattern, va_list arguments) {
  progress(NULL);
  fputs("needlegen: ", stderr);
  vfprintf(stderr, pattern, arguments);
  fputc('\n', stderr);
}

void fail(const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  report(pattern, arguments);
  va_end(arguments);
  exit(1);
}

void notify(const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  report(pattern, arguments);
  va_end(arguments);
}

void show_bar(const char *what, size_t done, size_t total) {
  enum { BAR_WIDTH = 30 };
  char bar[BAR_WIDTH + 1] = {0};
  for (size_t i = 0; i < BAR_WIDTH; i++)
    bar[i] = i * total < done * BAR_WIDTH ? '#' : '.';
  progress(done < total ? format("[%s] %zu of %zu %s", bar, done, total, what) : NULL);
}

void *allocate(size_t count, size_t size) {
  size_t bytes = 0;
  union header *header = NULL;
  if (!__builtin_mul_overflow(count, size, &bytes) && bytes < SIZE_MAX / 2)
    header = calloc(1, sizeof *header + bytes);
  if (!header)
    fail("out of memory");
  header->previous = allocations;
  allocations = header;
  return header + 1;
}

void *allocate_temporary(size_t count, size_t size) {
  enum { CACHE_LINE = 64 };
  size_t bytes = 0;
  void *memory = NULL;
  if (__builtin_mul_overflow(count, size, &bytes) || posix_memalign(&memory, CACHE_LINE, bytes))
    fail("out of memory");
  return memset(memory, 0, bytes);
}

void *grow(void *array, size_t count, size_t size) {
  if (count & (count - 1))
    return array; /* the capacity is the next power of two */
  void *bigger = allocate(count ? 2 * count : 1, size);
  return count ? memcpy(bigger, array, count * size) : bigger;
}

char *copy(const char *text, size_t size) {
  char *result = allocate(size + 1, 1);
  return size ? memcpy(result, text, size) : result;
}

char *format_list(const char *pattern, va_list arguments) {
  va_list again;
  va_copy(again, arguments);
  size_t size = (size_t)vsnprintf(NULL, 0, pattern, again) + 1;
  va_end(again);
  char *result = allocate(size, 1);
  vsnprintf(result, size, pattern, arguments);
  return result;
}

char *format(const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  char *result = format_list(pattern, arguments);
  va_end(arguments);
  return result;
}

void append_bytes(struct ng_buffer *buffer, const void *bytes, size_t size) {
  ng_buffer_append(buffer, bytes, size);
  if (buffer->failed)
    fail("out of memory");
}

void append(struct ng_buffer *buffer, const char *text) {
  append_bytes(buffer, text, strlen(text));
}

char *finish(struct ng_buffer *buffer) {
  char *result = copy(buffer->data, buffer->size);
  free(buffer->data);
  *buffer = (struct ng_buffer){0};
  return result;
}

char *replace_all(const char *text, const char *old, const char *new) {
  struct ng_buffer result = {0};
  for (const char *found; (found = strstr(text, old)); text = found + strlen(old)) {
    append_bytes(&result, text, (size_t)(found - text));
    append(&result, new);
  }
  append(&result, text);
  return finish(&result);
}

char *lower_case(const char *text) {
  char *result = format("%s", text);
  for (char *at = result; *at; at++)
    *at = (char)tolower((unsigned char)*at);
  return result;
}

char *join_words(const char *const *words, size_t count, const char *last) {
  struct ng_buffer text = {0};
  for (size_t i = 0; i < count; i++) {
    if (i)
      append(&text, i + 1 < count ? ", " : last);
    append(&text, words[i]);
  }
  return finish(&text);
}

void add_name(struct names *names, const char *name) {
  PUSH(names->items, names->count) = name;
}

struct names split_text(const char *text, const char *separators) {
  struct names parts = {0};
  for (size_t size = 0; *(text += strspn(text, separators)); text += size)
    add_name(&parts, copy(text, size = strcspn(text, separators)));
  return parts;
}

char *first_word(const char *words) {
  return copy(words, strcspn(words, " "));
}

bool equal(const char *a, const char *b) {
  return strcmp(a, b) == 0;
}

bool starts_with(const char *text, const char *start) {
  return strncmp(text, start, strlen(start)) == 0;
}

bool ends_with(const char *text, const char *end) {
  return strlen(text) >= strlen(end) && equal(text + strlen(text) - strlen(end), end);
}

bool is_word(const char *text, const char *others) {
  for (const char *at = text; *at; at++)
    if (!isalnum((unsigned char)*at) && !strchr(others, *at))
      return false;
  return *text;
}
