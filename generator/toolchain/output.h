/* An output folder: the folder that receives a build or a calibration, with a manifest that says
 * what is in it and what that was made from.
 *
 * A caller opens the folder and asks is_current whether there is anything to do. If there is, it
 * makes the new files in the staging folder, declares each one, and publishes them all at once. A
 * failure at any earlier point leaves the previous files as they were.
 *
 * A stamp is a hash of all the inputs that the files depend on, which the caller computes. */
#ifndef OUTPUT_H
#define OUTPUT_H

#include "../support/file.h"

/* One file in a manifest. */
struct record {
  const char *sha256;
  const char *path;   /* within the output folder */
  const char *staged; /* where a new file is until it is published */
};

struct records {
  struct record *items;
  size_t count;
};

struct output_folder {
  const char *path;
  const char *stage; /* the staging folder, which starts empty and is removed at the end */
  const char *stamp; /* that of the files that are there now, or "" */
  bool cached;       /* whether it is in the cache, where any file may be replaced */
  int lock;          /* the descriptor from lock_folder */
  struct records earlier, new; /* the files of the manifest, and those declared since */
};

/* Creates and locks the folder, waiting for any other needlegen that is using it, and reads its
 * manifest. The lock lasts until close_output, or until the process ends. */
struct output_folder *open_output(const char *path, bool cached);

/* Removes the staging folder and releases the lock. Close folders in the reverse order of opening.
 */
void close_output(const struct output_folder *output);

/* Whether the folder was last published with this stamp, and each of its files still has the hash
 * that it had then. */
bool is_current(const struct output_folder *output, const char *stamp);

/* Whether the manifest lists a file. */
bool holds_file(const struct output_folder *output, const char *path);

/* Declares that the file `staged`, within the staging folder, is to become `path` within the output
 * folder. Returns the full path of the staged file, which need not exist yet. Outside the cache,
 * fails if publishing would overwrite a file that the user made or edited. */
const char *declare_file(struct output_folder *output, const char *path, const char *staged);

/* Moves the declared files into place, removes the earlier files that are no longer wanted, and
 * writes the manifest with `stamp`. */
void publish(struct output_folder *output, const char *stamp);

#endif
