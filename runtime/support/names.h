/* The names that files give to keys and choices. */
#ifndef NG_NAMES_H
#define NG_NAMES_H

#include "libc.h"

enum { NG_MAX_NAME_BYTES = 64 };

/* Whether `name` is one of the words of `list`, which has a space between each two. */
bool ng_is_listed(const char *name, const char *list);

/* Copies the first NG_MAX_NAME_BYTES, with ASCII in lower case. */
void ng_lower_name(const char *name, char lower[NG_MAX_NAME_BYTES + 1]);

/* Levenshtein's distance, over the first NG_MAX_NAME_BYTES of `a`. */
size_t ng_edit_distance(const char *a, const char *b);

#endif
