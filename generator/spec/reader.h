/* Makes a spec of the command's argument. */
#ifndef READER_H
#define READER_H

#include "spec.h"

/* `argument` is a YAML file, or weights. */
struct spec *read_spec(const char *argument);

#endif
