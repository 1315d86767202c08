/* Files and folders, for the generator. Every failure ends the process with an error that names the
 * path. */
#ifndef FILE_H
#define FILE_H

#include "base.h"

#include <stdio.h>

/* A whole file, mapped read-only. The mapping lasts until the process ends. */
struct file {
  const char *path;
  /* The file's bytes. No NUL follows them. */
  const char *data;
  size_t size;
  /* The file's hash, which file_sha256 fills in when it is first asked. */
  const char *sha256;
  /* Downloads a range of a file that stays on the hub; see need_bytes. NULL for a file on disk. */
  void (*fill)(struct file *file, size_t first, size_t size);
};

/* Maps a regular file. Fails on anything else, such as a folder or a pipe. */
struct file *open_file(const char *path);

/* Makes sure that a range of the file can be read. A file on disk needs nothing. But `needlegen
 * inspect` leaves weights on the hub, and such a file reads as zeros except for the ranges that
 * this function has downloaded. A range may extend past the end of the file. */
void need_bytes(const struct file *file, size_t first, size_t size);

/* Gives the pages of the file that have been read back to the system, which keeps the memory of a
 * large build low. The data stays valid, because a page is loaded again when it is next read. */
void release_pages(const struct file *file);

/* Does what release_pages does, for a range of any file that is mapped read-only. */
void release_bytes(const void *bytes, size_t size);

/* These return a hash in lower-case hexadecimal. `algorithm` is a name that OpenSSL knows, such as
 * "SHA1". file_sha256 reads the file only the first time. */
const char *digest(const char *algorithm, const void *bytes, size_t size);
const char *text_sha256(const char *text);
const char *file_sha256(struct file *file);

/* Fails with `path:line:column: message`, and under it that line and a caret. */
_Noreturn void fail_at(const struct file *file, size_t offset, const char *pattern, ...) PRINTF(3);

/* Fails at the first byte that is not UTF-8 text. */
void check_utf8(const struct file *file);

/* Returns a text file of the user's as a string, tidied by ng_tidy_text so that it does not matter
 * which system saved the file. Fails if the file is not UTF-8, or has no text. */
const char *read_sample(const struct file *file);

/* Returns the text of a small file, or NULL if the file is missing or may not be read. */
const char *read_optional_text(const char *path);

/* Fails with `path` and the description of errno. */
_Noreturn void fail_on(const char *path);

/* path_exists is true of a broken symbolic link too. is_folder follows links. */
bool path_exists(const char *path);
bool is_folder(const char *path);

/* Returns the names in a folder, sorted, without "." and "..". An unreadable folder has none. */
struct names list_folder(const char *folder);

/* These split a path at its last slash. The folder of a path without a slash is ".". */
char *folder_of(const char *path);
const char *base_name(const char *path);

/* Returns `folder`/`path`, or just `path` if that is absolute. */
char *join_path(const char *folder, const char *path);

/* Whether `name` is safe to use both as a relative path and in a URL: it has no segment that is
 * empty or starts with a dot, and no character that needs an escape. */
bool is_plain_path(const char *name);

/* Returns the path with a leading ~ or ~USER replaced by that home folder, as a shell does. */
const char *expand_home(const char *path);

/* Each of these four first creates any missing folders above the path that it writes. */
void make_folders(const char *path);
FILE *create_file(const char *path);
void write_file(const char *path, const char *text);
void move_file(const char *from, const char *to);

/* These wrap fwrite and fclose. `path` is only for the error message. */
void write_bytes(FILE *stream, const char *path, const void *bytes, size_t size);
void close_file(FILE *stream, const char *path);

/* Replaces a file atomically, by writing `path`.new and renaming it. A file that already has this
 * text is left alone, so that its time of change stays the same (see `watch`). */
void replace_file(const char *path, const char *text);

/* Creates the folder if necessary, and takes an exclusive lock on the file named "lock" in it. If
 * another process has the lock, says so and waits. The lock lasts until this process and its
 * children have closed the returned descriptor. */
int lock_folder(const char *folder);

/* Keeps `needlegen cache remove` away from `folder` until this process ends, by a shared lock on
 * the folder itself. Any number of processes may mark one folder, and lock_folder still works. */
void mark_in_use(const char *folder);

/* Removes a folder and everything in it. Follows no symbolic link, and silently leaves whatever
 * cannot be removed. */
void remove_tree(const char *path);

/* watch.c records which paths a build looks at, so that `needlegen run` can later tell that the
 * build is still current without reading any file. run/program.c stores the record in its receipt.
 *
 * The record is text, with a line "STATE PATH" for each path. Paths that were looked for and not
 * found are included, because a new adapter_config.json, for example, changes the model too. */

/* Turns recording on. Until then, `watch` and `watch_relative` do nothing. */
void start_watching(void);

/* Records the present state of a path, unless the path has been recorded before. file.c calls this
 * for each path that it opens, looks for or moves into place, so no importer has to. */
void watch(const char *path);

/* Records where a relative path leads from the working folder, so that the record is out of date in
 * any folder from which the path leads elsewhere. This is for a path that is written in a file,
 * such as an adapter's base model. Other relative paths need no such care, because they start from
 * the spec or the cache, whose location decides which record is used. */
void watch_relative(const char *path);

/* Returns the record. A path has the state in which it was first seen, so a file that was edited
 * during the build makes the record out of date. But paths under the folder `written`, which the
 * build itself changes, have their present state, and paths under `ignored` are left out. */
const char *list_watched(const char *written, const char *ignored);

/* Returns the line of a record for any path, in its present state. */
const char *describe_path(const char *path);

/* Whether every path in a record is still in the recorded state. */
bool is_unchanged(const char *lines);

#endif
