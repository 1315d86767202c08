/* Sets of Unicode code points, for the character classes and properties of a regular expression.
 * pattern.c builds the sets, and dfa.c and backtrack.c test them.
 *
 * All sets of an NFA share one buffer of struct ng_code_range, and each set is a span of that
 * buffer. A new set is built at the buffer's end: add its ranges in any order, and then call
 * ng_finish_set. */
#ifndef NG_CHARSET_H
#define NG_CHARSET_H

#include "arena.h"

enum { NG_LAST_CODE = 0x10FFFF };

/* The code points from `first` to `last`, inclusive. */
struct ng_code_range {
  uint32_t first, last;
};

static inline uint32_t ng_count_ranges(const struct ng_buffer *ranges) {
  return (uint32_t)(ranges->size / sizeof(struct ng_code_range));
}

void ng_add_range(struct ng_arena *arena, struct ng_buffer *ranges, uint32_t first, uint32_t last);

/* Adds the ranges of a named class: a POSIX class such as "alpha", the letter of \d, \s or \w, or
 * "newline". Returns false if the name is unknown. */
bool ng_add_class(struct ng_arena *arena, struct ng_buffer *ranges, const char *name, size_t size);

/* Adds the ranges of a Unicode property, whose name is the text between the braces of \p{...}.
 * Returns false if the name is unknown. */
bool ng_add_property(struct ng_arena *arena, struct ng_buffer *ranges, const char *name,
                     size_t size);

/* Sorts and merges the ranges from index `start` on, so that they are ascending and disjoint. With
 * `caseless` the set also gains the other letter cases of its members. With `negated` it is then
 * replaced by its complement. */
void ng_finish_set(struct ng_arena *arena, struct ng_buffer *ranges, uint32_t start, bool caseless,
                   bool negated);

/* Returns whether the finished set at indices `start` up to `end` contains the code point. */
bool ng_set_has(const struct ng_buffer *ranges, uint32_t start, uint32_t end, uint32_t code);

/* Applies Unicode's simple case folding, so that all cases of a letter give the same code point. */
uint32_t ng_fold_case(uint32_t code);

#endif
