/* The command line's files. */
#define _XOPEN_SOURCE 700
#include "cli.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct {
  const char *path;
  char *resolved;  /* where an existing path leads, so that a link stays a link */
  char *temporary; /* NULL when writing in place, or once committed */
  FILE *stream;
} output;

static _Noreturn void fail_on(const char *path) {
  ng_cli_exit(1, "%s: %s", path, strerror(errno));
}

struct ng_buffer ng_cli_read(const char *path, size_t limit) {
  FILE *stream = path ? fopen(path, "rb") : stdin;
  const char *name = path ? path : "standard input";
  if (!stream)
    fail_on(name);
  struct ng_buffer content = {0};
  char chunk[1 << 14];
  while (!feof(stream)) {
    ng_buffer_append(&content, chunk, fread(chunk, 1, sizeof chunk, stream));
    if (ferror(stream) || content.failed)
      fail_on(name);
    if (content.size > limit)
      ng_cli_exit(1, "%s: longer than the limit of %zu MiB", name, limit >> 20);
  }
  if (path)
    fclose(stream);
  return content;
}

static void discard(void) {
  if (output.temporary)
    remove(output.temporary);
}

void ng_cli_create(const char *path) {
  struct stat status;
  bool exists = stat(path, &status) == 0;
  output.path = path;
  if (exists && !S_ISREG(status.st_mode)) {
    output.stream = fopen(path, "wb"); /* a pipe or a device cannot be replaced */
  } else {
    output.resolved = realpath(path, NULL);
    const char *place = output.resolved ? output.resolved : path;
    size_t size = strlen(place) + 32;
    output.temporary = ng_cli_allocate(size, 1);
    snprintf(output.temporary, size, "%s.%ld.part", place, (long)getpid());
    output.stream = fopen(output.temporary, "wbx");
  }
  if (!output.stream)
    fail_on(path);
  atexit(discard);
  if (exists && output.temporary && fchmod(fileno(output.stream), status.st_mode & 0777))
    fail_on(path);
}

void ng_cli_write(const void *bytes, size_t size) {
  if (fwrite(bytes, 1, size, output.stream) != size)
    fail_on(output.path);
}

void ng_cli_commit(void) {
  const char *place = output.resolved ? output.resolved : output.path;
  if (fclose(output.stream) || (output.temporary && rename(output.temporary, place)))
    fail_on(output.path);
  free(output.temporary);
  free(output.resolved);
  output.temporary = NULL;
}
