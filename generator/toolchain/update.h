/* Brings an output folder up to date with a plan. This is the whole of a build after planning, for
 * `needlegen SPEC`, `run` and `eval` alike. */
#ifndef UPDATE_H
#define UPDATE_H

#include "../emit/project.h"

/* BUILD_PRODUCTS makes the sources and the products, and BUILD_SOURCES only the sources.
 * BUILD_CACHED is like BUILD_PRODUCTS, for a folder in the cache. */
enum build_kind { BUILD_PRODUCTS, BUILD_SOURCES, BUILD_CACHED };

/* Builds the plan into `folder` and returns true, or returns false if the folder already holds that
 * build. The earlier files are replaced only once all the new ones are made. The folder stays
 * locked until the process ends. */
bool update_folder(const struct plan *plan, const struct toolchain *toolchain, const char *folder,
                   enum build_kind kind);

#endif
