/* The emit stage, which turns a plan into a project. */
#ifndef EMIT_H
#define EMIT_H

#include "../plan/plan.h"
#include "../target/compiler.h"
#include "../template/expression.h"

/* A project is a folder of generated sources, and the description of how to build them. The
 * folder's Makefile and needlegen's own toolchain stage both follow this one description, so they
 * run the same commands. */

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
  UNIT_JNI = 128,
  UNIT_VARIANT = 256 /* threads, and space in place of the weights, for WebAssembly */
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

/* products.c lists the products of a build, and the compiler's and linker's flags that make them.
 */

/* Lists the files that the plan's `outputs` ask for. The program comes first, if there is one. */
struct products list_products(const struct plan *plan, const struct toolchain *toolchain);

/* Returns the linker flags that follow an executable's object files. They name no file of the
 * project, so they also serve to link a test program. */
const char *program_flags(const struct plan *plan, const struct toolchain *toolchain);

/* Returns the flag, with a space before it, that finds libmicrohttpd's header for a cross target.
 * Returns "" if the build needs none. */
const char *server_headers(const struct plan *plan, const struct toolchain *toolchain);

/* Fills in the project's flags, archiver and products. `prefix` is the model's prefix for macros,
 * such as "TINY_". */
void choose_flags(struct project *project, const char *prefix);

/* Returns the path of a unit's object file, relative to the project's folder. */
const char *object_of(const struct unit *unit);

/* Returns the linker flag, with a space before it, for weights that are linked in several slices.
 * Returns "" if they are in one piece. */
const char *slices_flag(const struct plan *plan);

/* packages.c gives the names and versions under which a model is packaged for Python, Java and npm.
 */

/* The folder, within a project, that holds the wheel's files. */
#define WHEEL_FOLDER "python/"

struct wheel {
  const char *file;                         /* the name of the .whl file */
  const char *module, *information;         /* its two folders: the package, and the .dist-info */
  const char *library;                      /* the name of the shared library in the package */
  const char *distribution, *version, *tag; /* the three parts of the file's name */
};

struct wheel name_wheel(const struct plan *plan, const struct toolchain *toolchain);

/* Returns a model's name as a C identifier. For example, "tiny-home" gives tiny_home. */
const char *identifier_of(const char *name);

/* Returns the name of a model's Java class. For example, "tiny-home" gives TinyHomeSession. */
const char *java_class(const char *name);

/* Whether the build has a JavaScript module and a package.json beside its WebAssembly module. */
bool has_web_package(const struct plan *plan);

/* Sets the variables that the templates of the plan's packages use. */
void set_package_variables(struct scope *scope, const struct plan *plan,
                           const struct toolchain *toolchain);

/* makefile.c describes a project to templates/project/Makefile.in. */

/* Returns the template's variables, in a scope that inherits from `parent`. Call this after all
 * other files have been added to the project. */
struct scope makefile_variables(const struct project *project, const struct scope *parent);

/* emit.c writes the C sources of a plan into a folder, with a Makefile that builds them without
 * needlegen. */

/* Writes the sources and the Makefile, and returns their description. The folder must already hold
 * weights.bin and baked.bin. */
struct project *emit_project(const struct plan *plan, const struct toolchain *toolchain,
                             const char *folder);

/* Rewrites the source file that links baked.bin, after baked.bin has changed. That source holds the
 * file's hash and size. */
void emit_baked(const struct project *project);

/* identity.c computes a hash that identifies one build of a model. It goes into the build's stamp,
 * and into the versions of its Python and npm packages. */

/* Returns a SHA-256 of everything that the generated sources and the packed weights depend on. The
 * result is the same before and after the plan is calibrated. */
const char *plan_identity(const struct plan *plan);

/* Returns a SHA-256 of everything that decides a conversation's tokens and the bits of its KV
 * cache. It does not depend on the name, the target or the kernels. A saved state records it. */
const char *model_identity(const struct plan *plan);

/* variables.c turns a plan into the variables of the templates. There is a scope for the model, one
 * inside it for each instruction set, and one inside that for each layer. */

/* Returns the variables that every template may use. They include the lists LAYERS and
 * ATTENTION_SHAPES. */
struct scope *model_variables(const struct plan *plan);

/* Returns the variables for one instruction set's kernels: its properties, its tiling, and the list
 * KERNELS. `parent` is the model's scope. */
struct scope isa_variables(const struct plan *plan, const struct isa *isa,
                           const struct scope *parent);

/* Returns the variables for one layer's file: its geometry, its weights and the names of its
 * buffers. `parent` is the instruction set's scope. */
struct scope layer_variables(const struct plan *plan, const struct isa *isa, size_t layer,
                             const struct scope *parent);

/* unicode_variables.c passes the Unicode tables of runtime/grammar/unicode.h to
 * templates/model/unicode.c.in. */

/* Returns the template's variables, each of which is the text of one array's initialiser. */
struct scope unicode_variables(void);

#endif
