/* A folder of generated sources, and how to build it. The folder's Makefile and the toolchain
 * stage both follow this one description. */
#ifndef PROJECT_H
#define PROJECT_H

#include "../plan/plan.h"

#define OPTIMISE "-O2 -Wall -Wextra"

/* Which products a unit goes into. */
enum unit_kind {
  UNIT_LIBRARY = 1,
  UNIT_COMMAND = 2,
  UNIT_ABI = 4,
  UNIT_STUB = 8, /* stands for Android's C library, so that a shared library names it */
  UNIT_BAKE = 16
};

struct names {
  const char **items;
  size_t count;
};

struct unit {
  const char *path;
  enum unit_kind kind;
  const char *group; /* its variable in the Makefile; a group has one kind and the same flags */
  const char *flags;
};

struct product {
  const char *name;
  enum { WAY_LINK, WAY_ARCHIVE, WAY_COPY } way;
  unsigned kinds;    /* of its units */
  const char *flags; /* or what is copied */
};

struct products {
  struct product *items;
  size_t count;
};

struct toolchain {
  struct command compiler;
  const char *identity; /* its command and version */
  bool zig;
  size_t jobs;
};

struct project {
  const char *folder;
  const struct plan *plan;
  const struct toolchain *toolchain;
  const char *archiver, *target_flags, *model_flags;
  struct unit *units;
  size_t unit_count;
  struct names files; /* all that are in the folder */
  struct products products;
};

/* emit.c: writes the sources and the Makefile, for the weights.bin that is in the folder. */
struct project *emit_project(const struct plan *plan, const struct toolchain *toolchain,
                             const char *folder);

/* emit.c: writes the source that links the folder's baked.bin, again. */
void emit_baked(const struct project *project);

/* products.c: the files that a build makes; and the project's flags, given its symbols' prefix. */
struct products list_products(const struct plan *plan, const struct toolchain *toolchain);
void choose_flags(struct project *project, const char *prefix);
const char *object_of(const struct unit *unit);

/* products.c: the Makefile's variables. */
struct scope makefile_variables(const struct project *project, const struct scope *parent);

/* variables.c: what the templates may use. */
struct scope *model_variables(const struct plan *plan);
struct scope isa_variables(const struct tiling *tiling, const struct scope *parent);
struct scope layer_variables(const struct plan *plan, size_t layer, const struct scope *parent);

/* toolchain.c: `compiler` may be NULL, and `jobs` 0, for the defaults. The second fails, and says
 * what to install, if the target cannot be built. */
struct toolchain name_toolchain(const struct target *target, const char *compiler, size_t jobs);
void check_toolchain(struct toolchain *toolchain, const struct target *target, bool named);

/* toolchain.c: compiles those units of these kinds that have no object yet; and makes one product
 * in the project's build/. */
void compile_units(const struct project *project, unsigned kinds);
void make_product(const struct project *project, const struct product *product);

/* build.c: all from the plan to the products, in an empty folder. */
struct project *start_project(const struct plan *plan, const struct toolchain *toolchain,
                              const char *folder);
bool must_bake(const struct plan *plan);
void bake_project(const struct project *project);
void build_project(const struct project *project, const struct spec *spec);

/* tune.c: prints the spec's line for the tiles that are fastest here. */
void tune(const struct plan *plan, const struct toolchain *toolchain);

#endif
