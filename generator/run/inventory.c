/* The cache has three kinds of entry:
 *
 *     OWNER/NAME/            a repository's downloads, laid out as fetch/hub.c describes
 *     .builds/HASH-PURPOSE/  a build for `run` or `eval`, which is an output folder
 *     .calibrations/HASH/    a calibration, which is an output folder too
 *
 * NEEDLEGEN_CACHE may name a folder that holds other things as well, even Hugging Face's cache. So
 * nothing is removed as a whole tree. One walk lists the paths of an entry that needlegen writes,
 * and only those are counted and removed. The walk follows no symbolic link: where a download is a
 * link into Hugging Face's cache, only the link is ours.
 *
 * A build or a calibration belongs to the model that its label names (fetch/cache_label.h). Earlier
 * versions wrote no labels, but the receipt of a build (program.c) lists the downloads and the
 * calibration that went into the build, which tells the same. */
#include "cache.h"

#include "../../runtime/support/names.h"
#include "../fetch/cache_label.h"
#include "../fetch/hub_settings.h"
#include "../support/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ENTRY_DIGITS = 16, COMMIT_DIGITS = 40, MOST_NOTE_BYTES = 1 << 20 };

/* The paths of one entry that are needlegen's own. */
struct contents {
  struct cache_entry entry;
  const char *manifest;
  struct names paths; /* a folder comes after everything in it */
  size_t bytes;
  ino_t *linked; /* the files with several hard links that `bytes` includes already */
  size_t linked_count;
};

static bool is_real_folder(const char *path) {
  struct stat status;
  return !lstat(path, &status) && S_ISDIR(status.st_mode);
}

/* Returns the names in a folder, sorted. A symbolic link to a folder has none. */
static struct names list_real_folder(const char *folder) {
  return is_real_folder(folder) ? list_folder(folder) : (struct names){0};
}

/* Returns the text of a small regular file, or NULL if there is no such file at that path. */
static const char *read_small_file(const char *folder, const char *name) {
  struct stat status;
  const char *path = join_path(folder, name);
  if (lstat(path, &status) || !S_ISREG(status.st_mode) || status.st_size > MOST_NOTE_BYTES)
    return NULL;
  return read_optional_text(path);
}

static size_t hex_digits(const char *text) {
  return strspn(text, "0123456789abcdef");
}

static bool is_download_path(const char *folder, const char *path) {
  size_t digits = hex_digits(path);
  const char *rest = path + digits;
  if (digits == COMMIT_DIGITS && *rest == '/')
    return starts_with(rest, "/files/") || starts_with(rest, "/hashes/") ||
           ng_is_listed(rest, "/ /listing /listing.new");
  if (digits >= COMMIT_DIGITS)
    return equal(rest, ".partial");
  const char *commit = starts_with(path, "refs/") ? read_small_file(folder, path) : NULL;
  if (commit)
    return hex_digits(commit) == COMMIT_DIGITS && !commit[COMMIT_DIGITS];
  return ng_is_listed(path, "refs/ lock range listing.partial");
}

/* `path` is relative to the entry's folder, and ends with a slash if it is a folder itself. */
static bool is_own(const struct contents *contents, const char *path) {
  if (contents->entry.kind == ENTRY_DOWNLOAD)
    return is_download_path(contents->entry.folder, path);
  if (starts_with(path, ".needlegen/"))
    return true;
  if (contents->entry.kind == ENTRY_CALIBRATION)
    return ng_is_listed(path, "rounded.bin rounded.bin.new text.txt stamp stamp.new lock");
  return starts_with(path, "src/") || starts_with(path, ".receipt/") ||
         (contents->manifest && strstr(contents->manifest, format("  %s\n", path)));
}

/* Commits of one repository share unchanged files by hard links, which take their space once. */
static void add_size(struct contents *contents, const struct stat *status) {
  for (size_t i = 0; i < contents->linked_count; i++)
    if (contents->linked[i] == status->st_ino)
      return;
  if (status->st_nlink > 1)
    PUSH(contents->linked, contents->linked_count) = status->st_ino;
  contents->bytes += (size_t)status->st_size;
}

/* `inner` is "" for the entry's folder, or a path within that folder that ends with a slash. */
static void walk(struct contents *contents, const char *inner) {
  const char *folder = join_path(contents->entry.folder, inner);
  struct names names = list_real_folder(folder);
  for (size_t i = 0; i < names.count; i++) {
    struct stat status;
    const char *path = join_path(folder, names.items[i]);
    if (lstat(path, &status))
      continue;
    const char *relative =
        format("%s%s%s", inner, names.items[i], S_ISDIR(status.st_mode) ? "/" : "");
    if (!is_own(contents, relative))
      continue;
    if (S_ISDIR(status.st_mode))
      walk(contents, relative);
    else if (S_ISREG(status.st_mode))
      add_size(contents, &status);
    add_name(&contents->paths, path);
  }
}

static struct contents contents_of(struct cache_entry entry) {
  struct contents contents = {entry,
                              .manifest = read_small_file(entry.folder, ".needlegen/manifest")};
  walk(&contents, "");
  return contents;
}

/* Adds the entry to the model of that name, which is added too if it is new. */
static struct cached_model *add_entry(struct inventory *inventory, const char *name,
                                      struct cache_entry entry) {
  size_t index = 0;
  while (index < inventory->count && !equal(inventory->models[index].name, name))
    index++;
  if (index == inventory->count)
    PUSH(inventory->models, inventory->count) = (struct cached_model){.name = name};
  struct cached_model *model = &inventory->models[index];
  PUSH(model->entries, model->entry_count) = entry;
  model->bytes[entry.kind] += contents_of(entry).bytes;
  return model;
}

/* A folder counts as a repository's only if it has needlegen's empty lock file, and beside that a
 * commit's files, a reference or a partial download. */
static bool holds_downloads(const char *folder) {
  const char *lock = read_small_file(folder, "lock");
  if (!lock || *lock)
    return false;
  struct names paths = contents_of((struct cache_entry){ENTRY_DOWNLOAD, folder}).paths;
  for (size_t i = 0; i < paths.count; i++) {
    const char *path = paths.items[i] + strlen(folder);
    if (strchr(path + 1, '/') || ends_with(path, ".partial"))
      return true;
  }
  return false;
}

static void add_downloads(struct inventory *inventory) {
  /* With a final slash, the cache's own folder may be a symbolic link. */
  struct names owners = list_real_folder(format("%s/", cache_root()));
  for (size_t i = 0; i < owners.count; i++) {
    struct names models = list_real_folder(join_path(cache_root(), owners.items[i]));
    for (size_t k = 0; k < models.count; k++) {
      const char *name = format("%s/%s", owners.items[i], models.items[k]);
      const char *folder = join_path(cache_root(), name);
      if (is_plain_path(name) && is_real_folder(folder) && holds_downloads(folder))
        add_entry(inventory, format("hf:%s", name), (struct cache_entry){ENTRY_DOWNLOAD, folder});
    }
  }
}

static bool receipt_mentions(const char *build, const char *entry) {
  const char *receipt = read_small_file(build, ".receipt/lines");
  return receipt &&
         strstr(receipt, format("/%s/%s/", base_name(folder_of(entry)), base_name(entry)));
}

/* Returns the name of the model that an entry without a label belongs to. */
static const char *infer_model(const struct inventory *inventory, struct cache_entry entry) {
  for (size_t i = 0; i < inventory->count; i++)
    for (size_t k = 0; k < inventory->models[i].entry_count; k++) {
      struct cache_entry other = inventory->models[i].entries[k];
      if (other.kind == ENTRY_DOWNLOAD ? receipt_mentions(entry.folder, other.folder)
                                       : receipt_mentions(other.folder, entry.folder))
        return inventory->models[i].name;
    }
  return copy(base_name(entry.folder), ENTRY_DIGITS);
}

/* A program has its spec's name, and is the last file in its manifest. The libraries of `eval` all
 * have the same names, and have no receipt. */
static const char *infer_spec_name(const char *folder) {
  const char *manifest = read_small_file(folder, ".needlegen/manifest");
  const char *last = manifest ? strrchr(manifest, ' ') : NULL;
  if (!last || !read_small_file(folder, ".receipt/lines"))
    return NULL;
  const char *name = copy(last + 1, strcspn(last + 1, "\n"));
  return is_word(name, "-._") ? name : NULL;
}

static void add_once(struct names *names, const char *name) {
  for (size_t i = 0; name && i < names->count; i++)
    if (equal(names->items[i], name))
      return;
  if (name && *name)
    add_name(names, name);
}

static void add_output_folders(struct inventory *inventory, enum entry_kind kind,
                               const char *parent) {
  struct names names = list_real_folder(parent);
  for (size_t i = 0; i < names.count; i++) {
    const char *name = names.items[i];
    struct cache_entry entry = {kind, join_path(parent, name)};
    if (hex_digits(name) != ENTRY_DIGITS || name[ENTRY_DIGITS] != (kind == ENTRY_BUILD ? '-' : 0) ||
        !is_real_folder(entry.folder) || !contents_of(entry).paths.count)
      continue;
    const char *label = read_small_file(entry.folder, LABEL_FILE);
    char *rest = label && *label ? format("%s", label) : NULL;
    bool labelled = rest;
    struct cached_model *model =
        add_entry(inventory, labelled ? strsep(&rest, "\n") : infer_model(inventory, entry), entry);
    add_once(&model->spec_names, labelled ? strsep(&rest, "\n") : infer_spec_name(entry.folder));
    const char *spec_path = strsep(&rest, "\n");
    if (spec_path && !starts_with(spec_path, "hf:"))
      add_once(&model->spec_paths, spec_path);
  }
}

static int compare_models(const void *a, const void *b) {
  return strcmp(((const struct cached_model *)a)->name, ((const struct cached_model *)b)->name);
}

struct inventory list_cache(void) {
  struct inventory inventory = {0};
  add_downloads(&inventory);
  add_output_folders(&inventory, ENTRY_BUILD, join_path(cache_root(), ".builds"));
  add_output_folders(&inventory, ENTRY_CALIBRATION, join_path(cache_root(), ".calibrations"));
  if (inventory.count)
    qsort(inventory.models, inventory.count, sizeof *inventory.models, compare_models);
  return inventory;
}

struct locks {
  int *descriptors;
  size_t count;
};

/* Takes every lock that a needlegen of any version holds while it uses an entry, and returns false
 * if one of them is taken. A lock on the folder itself is that of mark_in_use. */
static bool try_locks(const char *folder, struct locks *locks) {
  static const char *const names[] = {"lock", ".receipt/lock", ".needlegen/lock", "."};
  for (size_t i = 0; i < COUNT(names); i++) {
    int mode = equal(names[i], ".") ? O_RDONLY : O_RDWR; /* NFS locks only what may be written */
    int descriptor = open(join_path(folder, names[i]), mode | O_NOFOLLOW | O_NONBLOCK);
    if (descriptor < 0)
      continue;
    PUSH(locks->descriptors, locks->count) = descriptor;
    if (flock(descriptor, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
      return false;
  }
  return true;
}

/* A folder that still holds someone else's files stays. */
static void remove_path(const char *path) {
  if (remove(path) && errno != ENOENT && errno != ENOTEMPTY && errno != EEXIST)
    fail_on(path);
}

/* Whether `path` is among those by which an entry is recognised and locked. */
static bool is_bookkeeping(const char *path) {
  return ng_is_listed(base_name(path), "lock manifest label");
}

/* The bookkeeping goes last, so that no build starts in a folder that is half removed, and so that
 * what a failure leaves behind is still listed. */
static void remove_entry(struct cache_entry entry) {
  struct names paths = contents_of(entry).paths;
  for (size_t i = 0; i < paths.count; i++)
    if (!is_bookkeeping(paths.items[i]))
      remove_path(paths.items[i]);
  for (size_t i = 0; i < paths.count; i++)
    remove_path(paths.items[i]);
  remove_path(entry.folder);
  if (path_exists(entry.folder))
    notify("%s stays, because it has files that needlegen did not write", entry.folder);
  else if (entry.kind == ENTRY_DOWNLOAD)
    rmdir(folder_of(entry.folder)); /* the owner's, if this was its last repository */
}

bool remove_model(const struct cached_model *model) {
  struct locks locks = {0};
  bool idle = true;
  for (size_t i = 0; idle && i < model->entry_count; i++)
    idle = try_locks(model->entries[i].folder, &locks);
  defer_signals();
  for (size_t i = 0; idle && i < model->entry_count; i++)
    remove_entry(model->entries[i]);
  allow_signals();
  for (size_t i = 0; i < locks.count; i++)
    close(locks.descriptors[i]);
  return idle;
}
