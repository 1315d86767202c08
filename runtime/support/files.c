/* The files of files.h, for each operating system. */
#define _XOPEN_SOURCE 700
#include "files.h"

#include "system.h"

#ifndef NG_BARE
#ifndef NG_NO_HEADERS
#include <sys/stat.h>
#include <unistd.h>
#endif

#ifdef _WIN32
#include <fcntl.h>
#include <windows.h>

enum { PATH_UNITS = 4096 };

/* A path that is too long becomes empty, which no file is named. */
static const wchar_t *widen(const char *text, wchar_t *out) {
  return MultiByteToWideChar(CP_UTF8, 0, text, -1, out, PATH_UNITS) ? out : L"";
}

/* The old C runtime of Windows has no "x" among the modes of fopen. */
static FILE *open_wide(const wchar_t *path, const char *mode) {
  if (!strchr(mode, 'x'))
    return _wfopen(path, *mode == 'r' ? L"rb" : L"wb");
  int file = _wopen(path, _O_WRONLY | _O_CREAT | _O_EXCL | _O_BINARY, _S_IREAD | _S_IWRITE);
  return file < 0 ? NULL : _fdopen(file, "wb");
}

static int rename_wide(const wchar_t *from, const wchar_t *to) {
  errno = EACCES; /* MoveFileExW does not set it */
  return !MoveFileExW(from, to, MOVEFILE_REPLACE_EXISTING);
}

#define WIDE(path) widen(path, (wchar_t[PATH_UNITS]){0})
#define fopen(path, mode) open_wide(WIDE(path), mode)
#define access(path, mode) _waccess(WIDE(path), mode)
#define remove(path) _wremove(WIDE(path))
#define rename(from, to) rename_wide(WIDE(from), WIDE(to))
#define fsync _commit
#endif

#if defined(_WIN32) || defined(__wasm__)
#define realpath(path, resolved) ((void)(path), NULL)
#define fchmod(file, mode) 0
#endif

/* Returns a file's st_mode, or 0 if there is no such file. A phone's library is compiled without
 * the layout of struct stat, and takes every path for a regular file with the default mode. */
static unsigned mode_of(const char *path) {
#ifdef NG_NO_HEADERS
  (void)path;
  return 0;
#else
  struct stat status;
  return stat(path, &status) == 0 ? status.st_mode : 0;
#endif
}

bool ng_read_file(const char *path, size_t limit, struct ng_buffer *content) {
  enum { LEAST_READ = 1 << 14 };
#ifdef NG_NO_HEADERS
  FILE *stream = fopen(path, "rb");
#else
  FILE *stream = path ? fopen(path, "rb") : stdin;
#endif
  if (!stream)
    return false;
  while (!feof(stream) && !ferror(stream) && content->size <= limit &&
         ng_buffer_reserve(content, LEAST_READ)) {
    char *data = content->data;
    content->size += fread(data + content->size, 1, content->capacity - content->size - 1, stream);
    data[content->size] = 0;
  }
  int error = content->size > limit ? EFBIG : errno;
  bool whole = !ferror(stream) && !content->failed && content->size <= limit;
  if (path)
    fclose(stream);
  errno = error;
  return whole;
}

bool ng_file_exists(const char *path) {
  return access(path, F_OK) == 0;
}

bool ng_is_special_file(const char *path) {
  unsigned mode = mode_of(path);
  return mode && !S_ISREG(mode);
}

/* Renaming over a file needs no right to write it, so that is asked for here. The mode is looked at
 * too, because the superuser has the right to write any file. Under WASI a mode has no rights at
 * all. */
bool ng_is_read_only(const char *path) {
  unsigned mode = mode_of(path);
  return (ng_file_exists(path) && access(path, W_OK) != 0) || ((mode & 0444) && !(mode & 0222));
}

char *ng_real_path(const char *path) {
  return realpath(path, NULL);
}

static const char *destination_of(const struct ng_new_file *file) {
  return file->resolved ? file->resolved : file->path;
}

bool ng_create_file(struct ng_new_file *file, const char *path, bool exclusive) {
  *file = (struct ng_new_file){.path = path};
  if (ng_is_special_file(path))
    return (file->stream = fopen(path, "wb"));
  file->resolved = ng_real_path(path);
  size_t size = strlen(destination_of(file)) + 32;
  unsigned long long number = (unsigned long long)(ng_seconds() * 1e9);
  char *name = malloc(size);
  while (name) {
    snprintf(name, size, exclusive ? "%s.part" : "%s.%llx.part", destination_of(file), number++);
    if ((file->stream = fopen(name, "wbx")) || exclusive || errno != EEXIST)
      break;
  }
  if (!file->stream) { /* if there is a file of that name, it is not ours to remove */
    int error = errno;
    free(name);
    errno = error;
    return false;
  }
  file->temporary = name;
  unsigned mode = mode_of(path);
  return !(mode && fchmod(fileno(file->stream), mode & 0777));
}

bool ng_commit_file(struct ng_new_file *file) {
  FILE *stream = file->stream;
  if (fflush(stream))
    return false;
  fsync(fileno(stream)); /* some file systems cannot, and the file is no worse for having asked */
  file->stream = NULL;
  if (fclose(stream) || (file->temporary && rename(file->temporary, destination_of(file))))
    return false;
  free(file->temporary);
  file->temporary = NULL;
  return true;
}

void ng_close_file(struct ng_new_file *file) {
  int error = errno;
  if (file->stream)
    fclose(file->stream);
  if (file->temporary)
    remove(file->temporary);
  NG_FREE(file->temporary, file->resolved);
  *file = (struct ng_new_file){0};
  errno = error;
}
#endif
