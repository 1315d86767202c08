/* The sets of code points that a pattern names: its classes and Unicode properties.
 *
 * A set is built at the end of a buffer of struct ng_code_range. Ranges may be added in any order
 * until ng_finish_set. */
#ifndef NG_CHARSET_H
#define NG_CHARSET_H

#include "arena.h"

enum { NG_LAST_CODE = 0x10FFFF };

struct ng_code_range {
  uint32_t first, last;
};

static inline uint32_t ng_count_ranges(const struct ng_buffer *ranges) {
  return (uint32_t)(ranges->size / sizeof(struct ng_code_range));
}

void ng_add_range(struct ng_arena *arena, struct ng_buffer *ranges, uint32_t first, uint32_t last);

/* These return false for a name that they do not know. The first takes the name of a POSIX class,
 * the letter of \d, \s or \w, or "newline". The second takes what stands in the braces of \p{}. */
bool ng_add_class(struct ng_arena *arena, struct ng_buffer *ranges, const char *name, size_t size);
bool ng_add_property(struct ng_arena *arena, struct ng_buffer *ranges, const char *name,
                     size_t size);

/* Makes the ranges from index `start` on ascending and disjoint. With `caseless` the set first
 * gains the other cases of its members, and with `negated` it then becomes its complement. */
void ng_finish_set(struct ng_arena *arena, struct ng_buffer *ranges, uint32_t start, bool caseless,
                   bool negated);

/* Whether the finished set in the ranges from `start` up to `end` has this code point. */
bool ng_set_has(const struct ng_buffer *ranges, uint32_t start, uint32_t end, uint32_t code);

/* The code point that stands for all of this one's cases. */
uint32_t ng_fold_case(uint32_t code);

#endif
