/* The products of a build, and the compiler's and linker's flags that make them. */
#ifndef PRODUCTS_H
#define PRODUCTS_H

#include "../template/expression.h"
#include "project.h"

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

/* packages.c: the names and versions under which a model is packaged for Python, Java and npm. */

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

#endif
