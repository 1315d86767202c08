/* The toolchain stage, which takes a plan to a finished output folder. update.c does the whole of
 * that, and the files after it are its parts. */
#ifndef TOOLCHAIN_H
#define TOOLCHAIN_H

#include "../emit/emit.h"

/* update.c brings an output folder up to date with a plan. This is the whole of a build after
 * planning, for `needlegen SPEC`, `run` and `eval` alike. */

/* BUILD_PRODUCTS makes the sources and the products, and BUILD_SOURCES only the sources.
 * BUILD_CACHED is like BUILD_PRODUCTS, for a folder in the cache. */
enum build_kind { BUILD_PRODUCTS, BUILD_SOURCES, BUILD_CACHED };

/* Builds the plan into `folder` and returns true, or returns false if the folder already holds that
 * build. The earlier files are replaced only once all the new ones are made. The folder stays
 * locked until the process ends. */
bool update_folder(const struct plan *plan, const struct toolchain *toolchain, const char *folder,
                   enum build_kind kind);

/* build.c has the two halves of a build: writing a plan's project, and compiling it. update.c bakes
 * the project between the two, and calibration builds its observed model without baking. */

/* Packs the weights and writes the sources into an empty folder. The project's baked.bin holds only
 * the system message and the tools, until bake_project adds the rest. */
struct project *start_project(const struct plan *plan, const struct toolchain *toolchain,
                              const char *folder);

/* Compiles and links every product into the project's build/. Fails if a product exceeds the spec's
 * `flash_limit`, or is too large for its target. */
void build_project(const struct project *project, const struct spec *spec);

/* bake.c does the baking, which means running the model at build time and storing the results in
 * the product. The results are the model's state after the prefix (the system message and the
 * tools), so that a program need not compute that when it starts, and the hash that --self-test
 * expects. */

/* Whether the project must be baked even when only its sources are wanted, as with --emit-c. That
 * is so if it has a prefix, or if it is for another machine, whose self-test is to compare that
 * machine's results with this one's. */
bool must_bake(const struct plan *plan);

/* Builds and runs the model on this machine, and replaces the project's baked.bin with the
 * results. */
void bake_project(const struct project *project);

/* toolchain.c runs the compiler, the linker and the archiver on an emitted project. */

/* Compiles the project's units whose kind is in the mask `kinds`, several at a time. Units that
 * already have an object file are skipped, so what baking compiled is not compiled again. */
void compile_units(const struct project *project, unsigned kinds);

/* Makes one product in the project's build/, by its recipe. Its units must have been compiled. */
void make_product(const struct project *project, const struct product *product);

/* wheel.c writes a Python wheel, without needing Python. */

/* Writes the wheel to `path`, from the project's Python files and the shared library at `library`.
 * Both paths are relative to the project's folder. */
void write_wheel(const struct project *project, const struct wheel *wheel, const char *library,
                 const char *path);

/* microhttpd.c checks for libmicrohttpd, the HTTP library that a program with `serve: true` links.
 */

/* Links a small test program against the library, in `folder`. If that does not work, fails with
 * instructions for getting the library for the plan's target. */
void check_microhttpd(const struct plan *plan, const struct toolchain *toolchain,
                      const char *folder);

#endif
