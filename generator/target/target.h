/* What can be built for: the instruction sets that have kernels, and the targets that use them. */
#ifndef TARGET_H
#define TARGET_H

#include "../spec/spec.h"
#include "../support/process.h"

struct isa {
  const char *name;
  const char *template; /* in templates/isa */
  const char *features; /* that it needs, between spaces, as runtime/cpu.c names them */
  const char *flags, *zig_flags;
  size_t lanes;     /* floats in a vector */
  size_t registers; /* of that size */
};

enum system {
  SYSTEM_LINUX,
  SYSTEM_WASI,
  SYSTEM_WINDOWS,
  SYSTEM_MACOS,
  SYSTEM_ANDROID,
  SYSTEM_BARE
};

/* Lists are words between spaces. */
struct target {
  const char *name;
  enum system system;
  unsigned address_bits;
  const char *isas;           /* the best first; the program chooses as it starts */
  const char *compiler;       /* by default */
  const char *flags;          /* for Clang, whatever it does, */
  const char *compile, *link; /* and besides those */
  const char *zig;            /* all that `zig cc` needs instead; NULL if it cannot serve */
  const char *needs;          /* programs and files for building with Clang, */
  const char *packages;       /* and where Debian has them */
  const char *runner, *runner_packages;
};

extern const struct target targets[];
extern const size_t target_count;

/* What one build is for. */
struct choice {
  const struct target *target;
  const struct isa *isas[4];
  size_t count;
};

/* `name` overrides the spec's target, and may be NULL. */
struct choice choose_target(const struct spec *spec, const char *name);

/* The best kernels that this machine runs. */
struct choice choose_host(void);

/* Whether the programs that it makes run here as they are. */
bool is_host(const struct choice *choice);
bool is_native(const struct target *target);

/* readiness.c: the command that installs what this machine lacks to build the target, or NULL. */
const char *install_command(const struct target *target);
void print_targets(bool json);

#endif
