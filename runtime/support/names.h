/* Helpers for matching the keys and option names in users' files, and for suggesting the nearest
 * known name when one is misspelt. */
#ifndef NG_NAMES_H
#define NG_NAMES_H

#include "libc.h"

enum { NG_MAX_NAME_BYTES = 64 };

/* Whether `name` is one of the space-separated words of `list`, as "b" is of "a b c". */
bool ng_is_listed(const char *name, const char *list);

/* Copies up to NG_MAX_NAME_BYTES of the name to `lower`, with ASCII letters in lower case. */
void ng_lower_name(const char *name, char lower[NG_MAX_NAME_BYTES + 1]);

/* Returns the Levenshtein distance between `b` and the first NG_MAX_NAME_BYTES of `a`. */
size_t ng_edit_distance(const char *a, const char *b);

#endif
