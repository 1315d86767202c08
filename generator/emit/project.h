/* A folder of generated sources, and how to build it. The folder's Makefile and the toolchain
 * stage both follow this one description. */
#ifndef PROJECT_H
#define PROJECT_H

#include "../plan/plan.h"
#include "../target/compiler.h"

#define OPTIMISE "-O2 -Wall -Wextra"

/* Which products a unit goes into. */
enum unit_kind {
  UNIT_LIBRARY = 1,
  UNIT_COMMAND = 2,
  UNIT_ABI = 4,
  UNIT_STUB = 8, /* stands for Android's C library, so that a shared library names it */
  UNIT_BAKE = 16,
  UNIT_RELAXED = 32, /* replaces the library's matrices, in a second WebAssembly module */
  UNIT_BINDING = 64, /* what Python and Java call */
  UNIT_JNI = 128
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
  enum {
    RECIPE_LINK,
    RECIPE_ARCHIVE,
    RECIPE_COPY,
    RECIPE_WHEEL /* a link, and then a zip */
  } recipe;
  unsigned kinds;    /* of its units */
  const char *flags; /* or what is copied */
};

struct products {
  struct product *items;
  size_t count;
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

#endif
