/* Errors, memory and strings, for every part of the generator.
 *
 * needlegen is one short run, which allows two simplifications. The first error ends the process,
 * so few functions return an error code. And almost nothing is freed before the process exits, so a
 * string or an array that a function returns may be kept and shared without asking who owns it. The
 * runtime, which is a library, does neither. */
#ifndef BASE_H
#define BASE_H

#include "../../runtime/support/buffer.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(position) __attribute__((format(printf, position, (position) + 1)))

/* Prints "needlegen: " and the formatted message on standard error, and exits with status 1. */
_Noreturn void fail(const char *pattern, ...) PRINTF(1);

/* Prints a message as `fail` does, and returns. */
void notify(const char *pattern, ...) PRINTF(1);

/* Shows a status line, which the next status line or message overwrites. NULL clears the line.
 * Nothing is shown unless standard error is a terminal. */
void progress(const char *line);

/* Shows a progress bar as the status line, such as "[###...] 3 of 6 layers". The bar disappears
 * once `done` reaches `total`. */
void show_bar(const char *what, size_t done, size_t total);

/* Returns zeroed memory for `count` elements, which lasts until the process ends and must not be
 * freed. Fails if there is too little memory. */
void *allocate(size_t count, size_t size);

/* Returns a pointer to a copy of a variable or a compound literal, in memory from `allocate`. */
#define KEEP(...) memcpy(allocate(1, sizeof(__VA_ARGS__)), &(__VA_ARGS__), sizeof(__VA_ARGS__))

/* Returns zeroed memory that starts on a cache line, and that the caller frees with free(). This is
 * for buffers that are too large to keep until the process ends. */
void *allocate_temporary(size_t count, size_t size);

/* Returns `array`, or a larger copy of it, with room for one more element after the first `count`.
 * The capacity is not stored but follows from `count`, so the array must have started as NULL and
 * have been grown by this function alone.
 *
 * Callers use it through PUSH, as in `PUSH(names, name_count) = name;`. */
void *grow(void *array, size_t count, size_t size);
// NOLINTNEXTLINE(bugprone-sizeof-expression): the items may be pointers
#define PUSH(array, count) (*((array) = grow(array, count, sizeof *(array)), &(array)[(count)++]))

/* Returns a copy of `size` bytes, with a NUL after them. */
char *copy(const char *text, size_t size);

/* These return a new string, formatted as by printf and vprintf. */
char *format(const char *pattern, ...) PRINTF(1);
char *format_list(const char *pattern, va_list arguments);

/* A string is built by appending to a buffer that starts as {0}. `finish` returns the string, and
 * leaves the buffer empty for another use. */
void append(struct ng_buffer *buffer, const char *text);
void append_bytes(struct ng_buffer *buffer, const void *bytes, size_t size);
char *finish(struct ng_buffer *buffer);

char *replace_all(const char *text, const char *old, const char *new);
char *lower_case(const char *text);

/* Joins words with commas, and with `last` before the final one. For example, a `last` of " or "
 * gives "a, b or c". */
char *join_words(const char *const *words, size_t count, const char *last);

/* A list of strings, which starts as {0} and grows with add_name. */
struct names {
  const char **items;
  size_t count;
};

void add_name(struct names *names, const char *name);

/* Returns the parts of `text` that lie between any of the `separators`, without the empty ones. */
struct names split_text(const char *text, const char *separators);

/* Returns the text before the first space. */
char *first_word(const char *words);

bool equal(const char *a, const char *b);
bool starts_with(const char *text, const char *start);
bool ends_with(const char *text, const char *end);

/* Whether `text` is not empty, and has only ASCII letters, digits and characters of `others`. */
bool is_word(const char *text, const char *others);

/* Returns `text`, or "" if that is NULL. */
static inline const char *or_empty(const char *text) {
  return text ? text : "";
}

static inline size_t round_up(size_t value, size_t step) {
  return (value + step - 1) / step * step;
}

static inline size_t larger(size_t a, size_t b) {
  return a > b ? a : b;
}

#endif
