/* The command line's files. */
#define _XOPEN_SOURCE 700
#include "cli.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#if defined(_WIN32)
#include <fcntl.h>
#include <windows.h>

#include <shellapi.h>

/* Lasts until the program ends. */
static const wchar_t *wide(const char *text) {
  wchar_t *out = ng_cli_allocate(strlen(text) + 1, sizeof *out);
  MultiByteToWideChar(CP_UTF8, 0, text, -1, out, (int)strlen(text) + 1);
  return out;
}

/* The old C runtime of Windows has no "x" among the modes of fopen. */
static FILE *open_wide(const wchar_t *path, const char *mode) {
  if (!strchr(mode, 'x'))
    return _wfopen(path, *mode == 'r' ? L"rb" : L"wb");
  int file = _wopen(path, _O_WRONLY | _O_CREAT | _O_EXCL | _O_BINARY, _S_IREAD | _S_IWRITE);
  return file < 0 ? NULL : _fdopen(file, "wb");
}

/* Returns UTF-8 that lasts until the program ends. */
static char *narrow(const wchar_t *text) {
  size_t size = 3 * wcslen(text) + 1;
  char *out = ng_cli_allocate(size, 1);
  WideCharToMultiByte(CP_UTF8, 0, text, -1, out, (int)size, NULL, NULL);
  return out;
}

static const char *home_folder(void) {
  const wchar_t *home = _wgetenv(L"USERPROFILE");
  return home ? narrow(home) : NULL;
}

#define SEPARATORS "/\\"
#define ESCAPED "" /* a backslash is a separator here */
#define fopen(path, mode) open_wide(wide(path), mode)
#define access(path, mode) _waccess(wide(path), mode)
#define remove(path) _wremove(wide(path))
#define rename(from, to) (!MoveFileExW(wide(from), wide(to), MOVEFILE_REPLACE_EXISTING))

void ng_cli_start(int *count, char ***arguments) {
  wchar_t **words = CommandLineToArgvW(GetCommandLineW(), count);
  *arguments = ng_cli_allocate((size_t)*count, sizeof **arguments);
  for (int i = 0; i < *count; i++)
    (*arguments)[i] = narrow(words[i]);
  for (int stream = 0; stream < 3; stream++)
    _setmode(stream, _O_BINARY);
  SetConsoleOutputCP(CP_UTF8);
}
#else
#define SEPARATORS "/"
#define ESCAPED " '\"\\()[]{}&;!#$*?~"

static const char *home_folder(void) {
  return getenv("HOME");
}

void ng_cli_start(int *count, char ***arguments) {
  (void)count;
  (void)arguments;
#if defined(__wasm__) /* WASI starts at the root, wherever it was run */
  if (getenv("PWD"))
    chdir(getenv("PWD"));
#endif
}
#endif

#if defined(_WIN32) || defined(__wasm__)
#define realpath(path, resolved) NULL
#define fchmod(file, mode) 0
#endif

static struct output {
  const char *path;
  char *resolved;  /* where an existing path leads, so that a link stays a link */
  char *temporary; /* NULL when writing in place, or once committed */
  FILE *stream;
} output;

static _Noreturn void fail_on(const char *path) {
  ng_cli_exit(1, "%s: %s", path, strerror(errno));
}

bool ng_cli_load(const char *path, size_t limit, struct ng_buffer *content) {
  FILE *stream = path ? fopen(path, "rb") : stdin;
  if (!stream)
    return false;
  char chunk[1 << 14];
  do
    ng_buffer_append(content, chunk, fread(chunk, 1, sizeof chunk, stream));
  while (!feof(stream) && !ferror(stream) && !content->failed && content->size <= limit);
  int error = content->size > limit ? EFBIG : errno;
  bool whole = !ferror(stream) && !content->failed && content->size <= limit;
  if (path)
    fclose(stream);
  errno = error;
  return whole;
}

struct ng_buffer ng_cli_read(const char *path, size_t limit) {
  const char *name = path ? path : "standard input";
  struct ng_buffer content = {0};
  if (ng_cli_load(path, limit, &content))
    return content;
  if (content.size > limit)
    ng_cli_exit(1, "%s: longer than the limit of %zu MiB", name, limit >> 20);
  fail_on(name);
}

/* Linux drops what is typed past this size without telling the program that reads the line. */
bool ng_cli_may_be_cut(const char *text) {
  enum { TERMINAL_LINE_BYTES = 4095 };
  for (size_t size; *text; text += size + (text[size] == '\n'))
    if ((size = strcspn(text, "\n")) >= TERMINAL_LINE_BYTES)
      return true;
  return false;
}

bool ng_cli_is_special(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

bool ng_cli_is_same(const char *path, const char *other) {
  char *first = realpath(path, NULL), *second = realpath(other, NULL);
  bool same = first && second ? strcmp(first, second) == 0 : strcmp(path, other) == 0;
  NG_FREE(first, second);
  return same;
}

/* Removes what was not committed, and leaves errno as it is. */
static void discard(void) {
  int error = errno;
  if (output.stream)
    fclose(output.stream);
  if (output.temporary && *output.temporary)
    remove(output.temporary);
  NG_FREE(output.temporary, output.resolved);
  output = (struct output){0};
  errno = error;
}

/* Programs that write one file `in_turn` use the same name for their temporary files. Only one of
 * them can create it, so it serves as a lock until it is renamed. */
static bool create(const char *path, bool in_turn) {
  struct stat status;
  bool exists = stat(path, &status) == 0;
  output.path = path;
  if (exists && !S_ISREG(status.st_mode)) {
    output.stream = fopen(path, "wb"); /* a pipe or a device cannot be replaced */
    return output.stream;
  }
  output.resolved = realpath(path, NULL);
  const char *place = output.resolved ? output.resolved : path;
  size_t size = strlen(place) + 32;
  output.temporary = ng_cli_allocate(size, 1);
  if (in_turn)
    snprintf(output.temporary, size, "%s.part", place);
  else
    snprintf(output.temporary, size, "%s.%llx.part", place,
             (unsigned long long)(ng_seconds() * 1e9));
  if (!(output.stream = fopen(output.temporary, "wbx"))) {
    *output.temporary = 0; /* if there is such a file, it is not ours to remove */
    return false;
  }
  return !(exists && fchmod(fileno(output.stream), status.st_mode & 0777));
}

static bool commit(void) {
  const char *place = output.resolved ? output.resolved : output.path;
  FILE *stream = output.stream;
  output.stream = NULL;
  if (fclose(stream) || (output.temporary && rename(output.temporary, place)))
    return false;
  NG_FREE(output.temporary, output.resolved);
  output = (struct output){0};
  return true;
}

void ng_cli_create(const char *path) {
  atexit(discard);
  if (!create(path, false))
    fail_on(path);
}

void ng_cli_write(const void *bytes, size_t size) {
  if (fwrite(bytes, 1, size, output.stream) != size)
    fail_on(output.path);
}

void ng_cli_commit(void) {
  if (!commit())
    fail_on(output.path);
}

/* Renaming over a file needs no right to write it, so that is asked for here. The mode is looked at
 * too, because the superuser has the right to write any file. Under WASI a mode has no rights at
 * all. */
static bool is_read_only(const char *path) {
  struct stat status;
  return access(path, W_OK) != 0 ||
         (stat(path, &status) == 0 && (status.st_mode & 0444) && !(status.st_mode & 0222));
}

#define NOT_OURS "it exists and is not this chat's file, so choose another name or remove it first"

/* Returns NULL if there is no such file, or if it holds what is known of it. */
static const char *check_unchanged(const char *path, const struct ng_buffer *known) {
  struct ng_buffer content = {0};
  const char *problem = NULL;
  if (access(path, F_OK) != 0)
    return NULL;
  if (!known)
    return NOT_OURS;
  if (is_read_only(path))
    return "the file is read-only, so choose another name or make it writable";
  bool whole = ng_cli_load(path, known->size, &content);
  if (!whole && errno != EFBIG)
    problem = strerror(errno);
  else if (!whole || content.size != known->size ||
           memcmp(content.data, known->data, known->size) != 0)
    problem = "the file has changed since this chat loaded or saved it, so choose another name";
  free(content.data);
  return problem;
}

const char *ng_cli_save(const char *path, const char *text, const struct ng_buffer *known) {
  const char *problem = NULL;
  if (ng_cli_is_special(path) || (!known && access(path, F_OK) == 0))
    return NOT_OURS;
  if (!create(path, true))
    problem = errno == EEXIST ? "another chat is saving it, or has left its name with .part behind"
                              : strerror(errno);
  if (!problem && output.temporary)
    problem = check_unchanged(path, known);
  if (!problem && (fputs(text, output.stream) == EOF || !commit()))
    problem = strerror(errno);
  discard();
  return problem;
}

/* If a quoted part of a path starts here, returns its closing quote. That must end the path or a
 * folder's name, so the quotes in `'twas Bob's.json` are no more than letters. */
static const char *find_closing_quote(const char *at) {
  if (*at != '"' && *at != '\'')
    return NULL;
  const char *end = strchr(at + 1, *at);
  return end && end > at + 1 && strchr(SEPARATORS, end[1]) ? end : NULL;
}

char *ng_cli_path(const char *typed) {
  char *path = ng_cli_allocate(strlen(typed) + 1, 1), *to = path;
  for (const char *at = typed; *at; at++) {
    const char *end = at == typed || strchr(SEPARATORS, at[-1]) ? find_closing_quote(at) : NULL;
    if (end) {
      while (++at < end)
        *to++ = *at;
    } else {
      at += *at == '\\' && at[1] && strchr(ESCAPED, at[1]);
      *to++ = *at;
    }
  }
  *to = 0;
  bool at_home = *typed != '\\' && *path == '~' && strchr(SEPARATORS, path[1]);
  const char *home = at_home ? home_folder() : NULL;
  if (!home || !*home)
    return path;
  size_t size = strlen(home) + strlen(path);
  char *whole = ng_cli_allocate(size, 1);
  snprintf(whole, size, "%s%s", home, path + 1);
  free(path);
  return whole;
}
