/* What this machine lacks to build a target, and to run its programs. */
#ifndef READINESS_H
#define READINESS_H

#include "target.h"

#define INSTALL_ZIG "micromamba install -c conda-forge zig" /* Debian has no package */

/* Returns the shell command that installs what building the target needs, or NULL if nothing is
 * missing. */
const char *install_command(const struct target *target);

/* Returns the command that runs the target's programs here. It is "" if they run directly, and NULL
 * if nothing can run them. */
const char *runner_of(const struct target *target);

/* Whether the first of these words is a path that exists, or a program on the PATH. */
bool is_installed(const char *command);

#endif
