/* Which files a piece of work looked at, so that a later run can tell without reading any of them
 * that it would come out the same. */
#ifndef WATCH_H
#define WATCH_H

#include "base.h"

void start_watching(void);

/* file.c calls this for each path that it opens, looks for or puts in place. */
void watch(const char *path);

/* For a path that a file names, and that is taken from the current folder if it is relative. The
 * work is then the same only from a folder where the path leads to the same place. Other relative
 * paths need no such care, since they start from a spec or a cache whose own place is known. */
void watch_relative(const char *path);

/* A line for each path so far. A file counts as it was when first seen, so one that was edited
 * since then has changed. Those under `written` are the work's own and count as they are now, and
 * those under `ignored` do not count. */
const char *list_watched(const char *written, const char *ignored);

/* Such a line for any path, as it is now. */
const char *describe_path(const char *path);

/* Whether all such lines are still true. */
bool is_unchanged(const char *lines);

#endif
