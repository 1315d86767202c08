/* Makes a spec of the command's argument. */
#ifndef READER_H
#define READER_H

#include "spec.h"

/* `argument` is a YAML file, or weights. */
struct spec *read_spec(const char *argument);

/* Returns the name that the spec gives its model, or the default name. Unlike `spec->name`, which
 * a command may change in its copy of a spec, this is always the name that the user knows. */
const char *name_of_spec(const struct spec *spec);

#endif
