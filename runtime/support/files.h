/* Reads whole files, and replaces files atomically. Paths are UTF-8 on every system. A function
 * that returns false has set errno. None of this exists without an operating system (NG_BARE). */
#ifndef NG_FILES_H
#define NG_FILES_H

#include "buffer.h"

#ifndef NG_BARE
#ifndef NG_NO_HEADERS
#include <errno.h>
#endif

/* Appends all of a file, or of standard input if `path` is NULL, to `content`. More than `limit`
 * bytes is the error EFBIG. */
bool ng_read_file(const char *path, size_t limit, struct ng_buffer *content);

bool ng_file_exists(const char *path);

/* Whether there is something other than a regular file at `path`, such as a pipe, which could make
 * whoever opens it wait. */
bool ng_is_special_file(const char *path);

/* Whether there is a file at `path` that may not be written. */
bool ng_is_read_only(const char *path);

/* Returns the path without symbolic links, which the caller frees. Returns NULL if there is no such
 * file, or if the system cannot tell. */
char *ng_real_path(const char *path);

/* A file that is written under a temporary name, and takes the place of `path` only once it is
 * whole. A pipe or a device cannot be replaced, and is written in place. */
struct ng_new_file {
  const char *path;
  char *resolved;  /* where an existing path leads, so that a link stays a link */
  char *temporary; /* NULL when writing in place */
  FILE *stream;
};

/* Opens `stream`. Writers that ask to be `exclusive` all use the same temporary name, which thus
 * serves as a lock: the second one fails with EEXIST. Others never get in each other's way. */
bool ng_create_file(struct ng_new_file *file, const char *path, bool exclusive);

/* Flushes the file to the disk, and gives it its name. */
bool ng_commit_file(struct ng_new_file *file);

/* Frees the file, and removes it unless it was committed. Call it after ng_create_file, whatever
 * that returned. It leaves errno as it is. */
void ng_close_file(struct ng_new_file *file);

#endif
#endif
