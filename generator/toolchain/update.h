/* Brings an output folder up to date with a plan. */
#ifndef UPDATE_H
#define UPDATE_H

#include "../emit/project.h"

enum build_kind { BUILD_PRODUCTS, BUILD_SOURCES, BUILD_CACHED };

/* Builds in a folder of its own, and publishes the products once all are made. A stamp of the
 * inputs lets it skip a build that would change nothing; it returns whether it built. */
bool update_folder(const struct plan *plan, const struct toolchain *toolchain, const char *folder,
                   enum build_kind kind);

#endif
