/* What this machine lacks to build a target, and to run its programs. */
#ifndef READINESS_H
#define READINESS_H

#include "target.h"

#define INSTALL_ZIG "micromamba install -c conda-forge zig" /* Debian has no package */

/* The command that installs what it takes to build the target; NULL if nothing is missing. */
const char *install_command(const struct target *target);

/* What runs the target's programs: "" where nothing is needed, and NULL where there is nothing. */
const char *runner_of(const struct target *target);

/* Whether the first of these words is a path that exists, or a program on the PATH. */
bool is_installed(const char *command);

#endif
