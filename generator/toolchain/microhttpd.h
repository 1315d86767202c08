/* Checks for libmicrohttpd, the HTTP library that a program with `serve: true` links. */
#ifndef MICROHTTPD_H
#define MICROHTTPD_H

#include "../emit/project.h"

/* Links a small test program against the library, in `folder`. If that does not work, fails with
 * instructions for getting the library for the plan's target. */
void check_microhttpd(const struct plan *plan, const struct toolchain *toolchain,
                      const char *folder);

#endif
