/* Files and folders. Every failure is an error that names the path. */
#ifndef FILE_H
#define FILE_H

#include "base.h"

#include <stdio.h>

/* A whole file, mapped read-only. */
struct file {
  const char *path;
  const char *data; /* has no NUL after it */
  size_t size;
  const char *sha256;                                         /* once asked for */
  void (*fill)(struct file *file, size_t first, size_t size); /* NULL for a file on disk */
};

struct file *open_file(const char *path);

/* A file that stays on the hub is zeros but for the bytes asked for by this, up to its end. */
void need_bytes(const struct file *file, size_t first, size_t size);

/* Lets the system take back the pages read so far. They come back when read again. */
void release_pages(const struct file *file);
void release_bytes(const void *bytes, size_t size); /* of any file that is mapped read-only */

/* Both in lower-case hexadecimal; `algorithm` is OpenSSL's name. */
const char *digest(const char *algorithm, const void *bytes, size_t size);
const char *text_sha256(const char *text);
const char *file_sha256(struct file *file);

/* Fails with `path:line:column: message`, and under it that line and a caret. */
_Noreturn void fail_at(const struct file *file, size_t offset, const char *pattern, ...) PRINTF(3);

/* Fails at the first byte that is not UTF-8 text. */
void check_utf8(const struct file *file);

/* A user's text, tidied. Fails unless it is UTF-8 and has something in it. */
const char *read_sample(const struct file *file);

/* Fails with the path and errno's text. */
_Noreturn void fail_on(const char *path);

bool path_exists(const char *path);
bool is_folder(const char *path);
char *folder_of(const char *path);
const char *base_name(const char *path);

/* `path` as seen from `folder`. */
char *join_path(const char *folder, const char *path);

/* Whether `name` stays inside the folder that it is joined to, and needs no escape in a URL. */
bool is_plain_path(const char *name);

/* With a leading ~ or ~USER replaced by that home folder, as a shell does. */
const char *expand_home(const char *path);

/* These make the folders on the way. */
void make_folders(const char *path);
FILE *create_file(const char *path);
void write_file(const char *path, const char *text);
void move_file(const char *from, const char *to);

void write_bytes(FILE *stream, const char *path, const void *bytes, size_t size);
void close_file(FILE *stream, const char *path);

/* Replaces a file in one step, by way of `path`.new. One that has this text is left alone. */
void replace_file(const char *path, const char *text);

/* Waits for the lock file of `folder`. The lock lasts until this process and its children have
 * closed the returned descriptor. */
int lock_folder(const char *folder);

/* Keeps `needlegen cache remove` away from `folder` until this process ends, by a shared lock on
 * the folder itself. Any number of processes may mark one folder, and lock_folder still works. */
void mark_in_use(const char *folder);

/* Follows no link, and leaves what it cannot remove. */
void remove_tree(const char *path);

#endif
