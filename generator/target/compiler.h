/* The C compiler that builds for a target: which command it is, and whether it is installed. */
#ifndef COMPILER_H
#define COMPILER_H

#include "target.h"

struct toolchain {
  struct command compiler;
  const char *identity; /* its command and version */
  bool zig;
  size_t jobs;
  bool checked; /* check_toolchain() has run; --emit-c skips that */
  int glibc; /* once checked, the minor version of a cross target's glibc; 0 for another library */
};

/* Describes the compiler without running it. `compiler` is the --cc flag, or NULL for the target's
 * default. `jobs` is 0 for one job on each core. */
struct toolchain name_toolchain(const struct target *target, const char *compiler, size_t jobs);

/* Runs the compiler to learn its version. It fails, and says what to install, if the target cannot
 * be built here. If the user `named` the compiler, the target's usual packages are not required. */
void check_toolchain(struct toolchain *toolchain, const struct target *target, bool named);

/* Returns a copy of the compiler's command, to add arguments to. `folder` is where it will run, or
 * NULL. */
struct command compiler_in(const struct toolchain *toolchain, const char *folder);

/* Returns a cross target's triple as this compiler spells it, such as aarch64-linux-gnu. */
const char *target_triple(const struct toolchain *toolchain, const struct target *target);

/* Returns the folder in which libraries for a cross target are installed. */
const char *cross_prefix(const struct toolchain *toolchain, const struct target *target);

/* Returns a clause for the end of an error message, which says what to install for the target; ""
 * if nothing is missing. */
const char *install_advice(const struct target *target);

/* readiness.c finds what this machine lacks to build a target, and to run its programs. */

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
