/* Keeps an output folder's manifest, and replaces its files safely; see output.h.
 *
 * The first line of .needlegen/manifest is the stamp. Each further line has the SHA-256 and the
 * path of a file that needlegen wrote. A file counts as needlegen's only while it has a hash that
 * is listed for it, so a file that the user has made or edited is never replaced or removed. The
 * exception is a folder in the cache, where a file that differs is damaged, and is replaced. */
#include "output.h"

#include "../support/process.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HASH_BYTES = 64 };

static const char *manifest_path(const struct output_folder *output) {
  return join_path(output->path, ".needlegen/manifest");
}

static void read_manifest(struct output_folder *output) {
  if (!path_exists(manifest_path(output)))
    return;
  const struct file *file = open_file(manifest_path(output));
  char *rest = copy(file->data, file->size);
  output->stamp = strsep(&rest, "\n");
  for (const char *line; (line = strsep(&rest, "\n"));)
    if (strlen(line) > HASH_BYTES + 2 && line[HASH_BYTES + 2] != '/' && !strstr(line, "../"))
      PUSH(output->earlier.items, output->earlier.count) =
          (struct record){copy(line, HASH_BYTES), line + HASH_BYTES + 2, NULL};
}

struct output_folder *open_output(const char *path, bool cached) {
  struct output_folder *output =
      KEEP((struct output_folder){path, join_path(path, ".needlegen/stage"), "", cached,
                                  .lock = lock_folder(join_path(path, ".needlegen"))});
  read_manifest(output);
  remove_tree(output->stage); /* what a killed run left */
  remove_at_exit(output->stage);
  return output;
}

void close_output(const struct output_folder *output) {
  remove_now(output->stage);
  close(output->lock);
}

/* Returns the SHA-256 of a file in the output folder, or "" if the path is not a regular file. */
static const char *hash_of(const struct output_folder *output, const char *path) {
  struct stat status;
  path = join_path(output->path, path);
  return lstat(path, &status) == 0 && S_ISREG(status.st_mode) ? file_sha256(open_file(path)) : "";
}

/* Whether the records have this path with this hash, or with any hash if `sha256` is NULL. */
static bool is_listed(const struct records *records, const char *path, const char *sha256) {
  for (size_t i = 0; i < records->count; i++)
    if (equal(records->items[i].path, path) && (!sha256 || equal(records->items[i].sha256, sha256)))
      return true;
  return false;
}

bool holds_file(const struct output_folder *output, const char *path) {
  return is_listed(&output->earlier, path, NULL);
}

bool is_current(const struct output_folder *output, const char *stamp) {
  bool current = equal(output->stamp, stamp);
  for (size_t i = 0; current && i < output->earlier.count; i++)
    current =
        equal(hash_of(output, output->earlier.items[i].path), output->earlier.items[i].sha256);
  return current;
}

/* Fails unless `path` may be written: it is absent, it is as needlegen wrote it, or it already
 * equals the staged file. */
static void check_destination(const struct output_folder *output, const char *path,
                              const char *staged) {
  const char *destination = join_path(output->path, path);
  for (const char *folder = path; strchr(folder, '/');) {
    const char *above = join_path(output->path, folder = folder_of(folder));
    if (path_exists(above) && !is_folder(above))
      fail("%s: is in the way of a folder; move it, or choose another folder with -o", above);
  }
  if (output->cached || !path_exists(destination))
    return;
  const char *hash = hash_of(output, path);
  if (is_listed(&output->earlier, path, hash) ||
      (path_exists(staged) && equal(hash, file_sha256(open_file(staged)))))
    return;
  fail("%s: %s, so it is left as it is; move it, or choose another folder with -o", destination,
       is_listed(&output->earlier, path, NULL) ? "this has changed since needlegen wrote it"
                                               : "needlegen did not write this");
}

const char *declare_file(struct output_folder *output, const char *path, const char *staged) {
  staged = join_path(output->stage, staged);
  check_destination(output, path, staged);
  PUSH(output->new.items, output->new.count) = (struct record){NULL, path, staged};
  return staged;
}

static const char *lines_of(const struct records *records) {
  struct ng_buffer text = {0};
  for (size_t i = 0; i < records->count; i++)
    append(&text, format("%s  %s\n", records->items[i].sha256, records->items[i].path));
  return finish(&text);
}

/* Removes a file of an earlier build, and any folders that this leaves empty. */
static void remove_stale(const struct output_folder *output, const char *path) {
  remove(join_path(output->path, path));
  while (strchr(path, '/')) {
    path = folder_of(path);
    rmdir(join_path(output->path, path));
  }
}

void publish(struct output_folder *output, const char *stamp) {
  struct records *new = &output->new, stale = {0};
  for (size_t i = 0; i < new->count; i++) {
    check_destination(output, new->items[i].path,
                      new->items[i].staged); /* the user may have written there during the build */
    new->items[i].sha256 = file_sha256(open_file(new->items[i].staged));
    make_folders(folder_of(join_path(output->path, new->items[i].path)));
  }
  for (size_t i = 0; i < output->earlier.count; i++) {
    struct record record = output->earlier.items[i];
    if (!is_listed(new, record.path, NULL) && equal(hash_of(output, record.path), record.sha256))
      PUSH(stale.items, stale.count) = record;
  }
  /* Both manifests are written before any file moves, in case the disk is full. The interim one
   * lists the old and the new hashes, so that after a crash either version of a file counts as
   * ours. */
  const char *last = join_path(output->stage, ".manifest");
  write_file(last, format("%s\n%s", stamp, lines_of(new)));
  defer_signals(); /* so that the folder never holds parts of two builds */
  replace_file(manifest_path(output),
               format("unfinished\n%s%s", lines_of(&output->earlier), lines_of(new)));
  for (size_t i = 0; i < new->count; i++)
    move_file(new->items[i].staged, join_path(output->path, new->items[i].path));
  for (size_t i = 0; i < stale.count; i++)
    remove_stale(output, stale.items[i].path);
  move_file(last, manifest_path(output));
  allow_signals();
}
