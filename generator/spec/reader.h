/* Turns the SPEC of the command line into a checked `struct spec`. This is the first step of every
 * command that takes a model. */
#ifndef READER_H
#define READER_H

#include "spec.h"

/* `argument` is a YAML file, or just weights, which stand for a spec with only the key `weights`.
 * Fails with the line and column of any mistake. */
struct spec *read_spec(const char *argument);

/* Returns the name that the spec gives its model, or the default name. Unlike `spec->name`, which
 * a command may change in its copy of a spec, this is always the name that the user knows. */
const char *name_of_spec(const struct spec *spec);

/* keys.c looks up the keys of a spec and parses their values. reader.c calls these as it walks the
 * YAML. */

/* Returns the key with this name, in any letter case. If there is none, fails at `offset` in the
 * spec's file and suggests the nearest key. */
enum key find_key(const struct spec *spec, const char *name, size_t offset);

/* Parses a scalar by its key's rule and stores it, or fails at `offset`. For a list, each call adds
 * one item. */
void set_key(struct spec *spec, enum key key, const char *text, size_t offset);

#endif
