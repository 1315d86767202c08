/* The names and versions under which a model is packaged for Python, Java and npm. */
#ifndef PACKAGES_H
#define PACKAGES_H

#include "../template/expression.h"
#include "project.h"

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
