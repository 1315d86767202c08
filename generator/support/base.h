/* Errors, memory and strings for the generator.
 *
 * needlegen is one short run, so next to nothing is freed before it exits, and the first error ends
 * it. */
#ifndef BASE_H
#define BASE_H

#include "../../runtime/support/buffer.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(position) __attribute__((format(printf, position, (position) + 1)))

/* Both print a line on standard error; `fail` then exits with 1. */
_Noreturn void fail(const char *pattern, ...) PRINTF(1);
void notify(const char *pattern, ...) PRINTF(1);

/* Shows a line on a terminal until the next one; NULL clears it. */
void progress(const char *line);

/* Shows how much is done, on a terminal. */
void show_bar(const char *what, size_t done, size_t total);

/* Zeroed memory. */
void *allocate(size_t count, size_t size);

/* The same on a cache line, for what is too large to keep. The caller frees it. */
void *allocate_temporary(size_t count, size_t size);

/* Returns `array` or a copy of it, with room for an element after the first `count`. The array
 * must have been grown by this function alone, from NULL. */
void *grow(void *array, size_t count, size_t size);
// NOLINTNEXTLINE(bugprone-sizeof-expression): the items may be pointers
#define PUSH(array, count) (*((array) = grow(array, count, sizeof *(array)), &(array)[(count)++]))

char *copy(const char *text, size_t size);
char *format(const char *pattern, ...) PRINTF(1);
char *format_list(const char *pattern, va_list arguments);

/* For building a string; `finish` returns it and empties the buffer. */
void append(struct ng_buffer *buffer, const char *text);
void append_bytes(struct ng_buffer *buffer, const void *bytes, size_t size);
char *finish(struct ng_buffer *buffer);

char *replace_all(const char *text, const char *old, const char *new);
char *lower_case(const char *text);

/* As "a, b or c", where `last` is " or ". */
char *join_words(const char *const *words, size_t count, const char *last);

char *first_word(const char *words);
bool equal(const char *a, const char *b);
bool starts_with(const char *text, const char *start);
bool ends_with(const char *text, const char *end);

/* Whether `text` is not empty, and has only ASCII letters, digits and characters of `others`. */
bool is_word(const char *text, const char *others);

static inline size_t round_up(size_t value, size_t step) {
  return (value + step - 1) / step * step;
}

static inline size_t larger(size_t a, size_t b) {
  return a > b ? a : b;
}

#endif
