/* Finds what needlegen keeps in its cache, groups it by model, and removes it. `needlegen cache` is
 * the only caller. */
#ifndef RUN_INVENTORY_H
#define RUN_INVENTORY_H

#include "../support/base.h"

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
