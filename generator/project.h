/* A folder of generated sources, and how to build it. The folder's Makefile and the toolchain
 * stage both follow this one description. */
#ifndef PROJECT_H
#define PROJECT_H

#include "plan.h"
#include "process.h"

#define OPTIMISE "-O2 -Wall -Wextra"
#define REQUIRED_FLAGS "-std=c11 -ffp-contract=off -fno-math-errno -fPIC -fvisibility=hidden"
#define LINK_FLAGS "-pthread"

enum unit_kind {
  UNIT_KERNEL,  /* compiled for the instruction set */
  UNIT_LIBRARY, /* compiled for any CPU of the family */
  UNIT_COMMAND  /* likewise, but only in the executable */
};

struct names {
  const char **items;
  size_t count;
};

struct project {
  const char *folder;
  const char *name;
  unsigned outputs;
  const char *kernel_flags;
  struct unit {
    const char *stem; /* its path, without ".c" */
    enum unit_kind kind;
  } * units;
  size_t unit_count;
  struct names files;    /* all that are in the folder */
  struct names products; /* the files that a build makes */
};

/* emit.c: writes the sources, the blob and the Makefile. */
struct project *emit_project(const struct plan *plan, const char *folder);

/* emit.c: the files that a build of the plan makes. */
struct names name_products(const struct plan *plan);

/* variables.c: what the templates may use. */
struct scope *model_variables(const struct plan *plan);
struct scope layer_variables(const struct plan *plan, size_t layer, const struct scope *parent);

/* toolchain.c */
struct toolchain {
  struct command compiler;
  const char *identity; /* its command and version */
  size_t jobs;
};

/* Fails if the compiler cannot be run. `jobs` 0 means one for each core. */
struct toolchain find_toolchain(const char *compiler, size_t jobs);

/* Leaves the products in the project's build/. */
void build_project(const struct project *project, const struct toolchain *toolchain);

#endif
