/* Records which paths a build looks at, so that `needlegen run` can later tell that the build is
 * still current without reading any file. run/program.c stores the record in its receipt.
 *
 * The record is text, with a line "STATE PATH" for each path. Paths that were looked for and not
 * found are included, because a new adapter_config.json, for example, changes the model too. */
#ifndef WATCH_H
#define WATCH_H

#include "base.h"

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
