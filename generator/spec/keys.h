/* Looks up the keys of a spec and parses their values. reader.c calls these as it walks the
 * YAML. */
#ifndef KEYS_H
#define KEYS_H

#include "spec.h"

/* Returns the key with this name, in any letter case. If there is none, fails at `offset` in the
 * spec's file and suggests the nearest key. */
enum key find_key(const struct spec *spec, const char *name, size_t offset);

/* Parses a scalar by its key's rule and stores it, or fails at `offset`. For a list, each call adds
 * one item. */
void set_key(struct spec *spec, enum key key, const char *text, size_t offset);

#endif
