/* Writes a Python wheel, without needing Python. */
#ifndef WHEEL_H
#define WHEEL_H

#include "../emit/packages.h"

/* Writes the wheel to `path`, from the project's Python files and the shared library at `library`.
 * Both paths are relative to the project's folder. */
void write_wheel(const struct project *project, const struct wheel *wheel, const char *library,
                 const char *path);

#endif
