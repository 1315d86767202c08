/* Records the state of paths, and checks such a record later; see file.h.
 *
 * The state of a path is "absent", "folder", or a file's inode, size and time of last status change
 * (ctime). Unlike the time of last modification, ctime cannot be set back, so tools that preserve
 * times cannot hide an edit. */
#include "file.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __APPLE__
#define st_ctim st_ctimespec
#endif

static struct seen { const char *path, *line; } * seen;
static size_t seen_count;
static struct ng_buffer relative_lines;
static bool watching;

/* Escapes newlines, so that any path fits on one line of the record. */
static const char *escape_path(const char *path) {
  return replace_all(replace_all(path, "%", "%25"), "\n", "%0A");
}

static const char *unescape_path(const char *text) {
  return replace_all(replace_all(text, "%0A", "\n"), "%25", "%");
}

/* Returns a state, which never has a space in it. The state of a relative path that exists is the
 * absolute path that it leads to. */
static const char *state_of(const char *path) {
  struct stat status;
  char resolved[PATH_MAX];
  if (*path != '/' && realpath(path, resolved))
    return replace_all(escape_path(resolved), " ", "%20");
  if (stat(path, &status))
    return "absent";
  if (S_ISDIR(status.st_mode))
    return "folder";
  return format("%ju,%jd,%jd.%09ld", (uintmax_t)status.st_ino, (intmax_t)status.st_size,
                (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

const char *describe_path(const char *path) {
  char here[PATH_MAX];
  if (*path != '/' && getcwd(here, sizeof here))
    path = format("%s/%s", here, path);
  return format("%s %s\n", state_of(path), escape_path(path));
}

void start_watching(void) {
  watching = true;
}

void watch(const char *path) {
  if (!watching)
    return;
  for (size_t i = 0; i < seen_count; i++)
    if (equal(seen[i].path, path))
      return;
  PUSH(seen, seen_count) = (struct seen){format("%s", path), describe_path(path)};
}

void watch_relative(const char *path) {
  if (watching && *path && *path != '/')
    append(&relative_lines, format("%s %s\n", state_of(path), escape_path(path)));
}

static bool is_within(const char *path, const char *folder) {
  return equal(path, folder) ||
         starts_with(path, ends_with(folder, "/") ? folder : format("%s/", folder));
}

const char *list_watched(const char *written, const char *ignored) {
  struct ng_buffer lines = {0};
  for (size_t i = 0; i < seen_count; i++) {
    const char *path = seen[i].path;
    if (!is_within(path, ignored))
      append(&lines, is_within(path, written) ? describe_path(path) : seen[i].line);
  }
  append(&lines, ng_buffer_text(&relative_lines, ""));
  return finish(&lines);
}

bool is_unchanged(const char *lines) {
  char *rest = format("%s", lines);
  for (char *line; (line = strsep(&rest, "\n")) && *line;) {
    const char *state = strsep(&line, " ");
    if (!line || !equal(state, state_of(unescape_path(line))))
      return false;
  }
  return true;
}
