/* Reads the keys of a spec and their values, by the table of rules. */
#ifndef KEYS_H
#define KEYS_H

#include "spec.h"

/* Finds a key in any letter case. `offset` places the error if there is none. */
enum key find_key(const struct spec *spec, const char *name, size_t offset);

/* Checks a scalar against its key's rule, and stores it. */
void set_key(struct spec *spec, enum key key, const char *text, size_t offset);

#endif
