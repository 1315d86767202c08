/* A project: a folder of generated sources, and the description of how to build them. The folder's
 * Makefile and needlegen's own toolchain stage both follow this one description, so they run the
 * same commands. */
#ifndef PROJECT_H
#define PROJECT_H

#include "../plan/plan.h"
#include "../target/compiler.h"

#define OPTIMISE "-O2 -Wall -Wextra"

/* The role of a unit, which decides the products that it goes into. Each kind is one bit, so that a
 * product can name several. */
enum unit_kind {
  UNIT_LIBRARY = 1,  /* the model and its C interface */
  UNIT_COMMAND = 2,  /* the program's command line, chat and server */
  UNIT_ABI = 4,      /* the interface of the `needle-abi` output */
  UNIT_STUB = 8,     /* an empty libc.so, so that an Android library depends on the real one */
  UNIT_BAKE = 16,    /* the program that bakes, at build time */
  UNIT_RELAXED = 32, /* matrix kernels in relaxed SIMD, for a second WebAssembly module */
  UNIT_BINDING = 64, /* the functions that Python and Java call */
  UNIT_JNI = 128
};

struct names {
  const char **items;
  size_t count;
};

/* A source file that is compiled to one object file. */
struct unit {
  const char *path;
  enum unit_kind kind;
  const char *group; /* its variable in the Makefile; a group has one kind and the same flags */
  const char *flags;
};

/* A file that the build delivers, such as the program, a library or a header. */
struct product {
  const char *name;
  enum {
    RECIPE_LINK,
    RECIPE_ARCHIVE,
    RECIPE_COPY,
    RECIPE_WHEEL /* linked, and then zipped */
  } recipe;
  unsigned kinds;    /* a mask of the kinds of unit that go into it */
  const char *flags; /* for the linker or archiver; for RECIPE_COPY, the file to copy */
};

struct products {
  struct product *items;
  size_t count;
};

struct project {
  const char *folder;
  const struct plan *plan;
  const struct toolchain *toolchain;
  /* `target_flags` select the target, for compiling and linking. `model_flags` are for compiling C,
   * and the model's results depend on them. */
  const char *archiver, *target_flags, *model_flags;
  struct unit *units;
  size_t unit_count;
  struct names files; /* every file of the project, relative to `folder` */
  struct products products;
};

#endif
