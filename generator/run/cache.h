/* The build cache: the builds that `needlegen run` and `needlegen eval` keep for their own use,
 * under .builds in needlegen's cache. */
#ifndef RUN_CACHE_H
#define RUN_CACHE_H

#include "../emit/emit.h"
#include "../support/base.h"

/* Returns a copy of the spec that builds only `output`, for this machine. The copy drops the keys
 * that concern shipping and not the model: `target`, `kernels`, `serve` and the memory limits. */
struct spec *for_this_machine(const struct spec *spec, enum output output);

/* Returns the folder that keeps the spec's latest build for one `purpose`, such as "run" or
 * "serve". The folder depends on where the spec is and not on its contents, so a build of an edited
 * spec replaces the earlier one. */
const char *cached_folder(const struct spec *spec, const char *purpose);

/* Brings the plan's cached_folder up to date, and returns the path of its first product. */
const char *build_cached(const struct plan *plan, const struct toolchain *toolchain,
                         const char *purpose);

/* program.c gets the program that `needlegen run` starts, from the build cache. */

struct program {
  const char *path;
  bool chats; /* whether it is a language model, and not a lone attention layer */
};

/* Returns the spec's program, after building it if any of its inputs has changed. If none has, this
 * reads no weights, and asks neither the hub nor the compiler. `argument` is as for read_spec, and
 * `compiler` and `jobs` are as for name_toolchain. `serves` asks for a program with the HTTP
 * server. */
struct program obtain_program(const char *argument, bool serves, const char *compiler, size_t jobs);

/* inventory.c finds what needlegen keeps in its cache, groups it by model, and removes it.
 * `needlegen cache` is the only caller. */

enum entry_kind { ENTRY_DOWNLOAD, ENTRY_BUILD, ENTRY_CALIBRATION, ENTRY_KINDS };

/* One folder of the cache: a repository's downloads, a build or a calibration. */
struct cache_entry {
  enum entry_kind kind;
  const char *folder;
};

struct cached_model {
  /* hf:OWNER/NAME, or the full path of the weights. An entry that does not say whose it is makes a
   * model of its own, which is named by the hash in the folder's name. */
  const char *name;
  struct names spec_names, spec_paths; /* of the specs that were built from this model */
  size_t bytes[ENTRY_KINDS];           /* in needlegen's own files, by the kind of entry */
  struct cache_entry *entries;
  size_t entry_count;
};

struct inventory {
  struct cached_model *models; /* sorted by name */
  size_t count;
};

/* Lists the cache without changing it. A cache that does not exist has no models. */
struct inventory list_cache(void);

/* Removes needlegen's own files from all of the model's entries, and the folders that this leaves
 * empty. Returns false, having removed nothing, if another needlegen is using one of the entries.
 */
bool remove_model(const struct cached_model *model);

#endif
