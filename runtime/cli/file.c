/* The command line's files and paths: input with a limit on its size, the output file, the
 * chat's /save, and what Windows and WASI need at the start. */
#define _XOPEN_SOURCE 700
#include "cli.h"

#include <unistd.h>

#if defined(_WIN32)
#include <fcntl.h>
#include <windows.h>

#include <shellapi.h>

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

static struct ng_new_file output;

static _Noreturn void fail_on(const char *path) {
  ng_cli_exit(1, "%s: %s", path, strerror(errno));
}

struct ng_buffer ng_cli_read(const char *path, size_t limit) {
  const char *name = path ? path : "standard input";
  struct ng_buffer content = {0};
  if (ng_read_file(path, limit, &content))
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

bool ng_cli_is_same(const char *path, const char *other) {
  char *first = ng_real_path(path), *second = ng_real_path(other);
  bool same = first && second ? strcmp(first, second) == 0 : strcmp(path, other) == 0;
  NG_FREE(first, second);
  return same;
}

static void discard(void) {
  ng_close_file(&output);
}

void ng_cli_create(const char *path) {
  atexit(discard);
  if (!ng_create_file(&output, path, false))
    fail_on(path);
}

void ng_cli_write(const void *bytes, size_t size) {
  if (fwrite(bytes, 1, size, output.stream) != size)
    fail_on(output.path);
}

void ng_cli_commit(void) {
  if (!ng_commit_file(&output))
    fail_on(output.path);
  discard();
}

#define NOT_OURS "it exists and is not this chat's file, so choose another name or remove it first"

/* Returns NULL if there is no such file, or if it holds what is known of it. */
static const char *check_unchanged(const char *path, const struct ng_buffer *known) {
  struct ng_buffer content = {0};
  const char *problem = NULL;
  if (!ng_file_exists(path))
    return NULL;
  if (!known)
    return NOT_OURS;
  if (ng_is_read_only(path))
    return "the file is read-only, so choose another name or make it writable";
  bool whole = ng_read_file(path, known->size, &content);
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
  if (ng_is_special_file(path) || (!known && ng_file_exists(path)))
    return NOT_OURS;
  if (!ng_create_file(&output, path, true))
    problem = errno == EEXIST ? "another chat is saving it, or has left its name with .part behind"
                              : strerror(errno);
  if (!problem && output.temporary)
    problem = check_unchanged(path, known);
  if (!problem && (fputs(text, output.stream) == EOF || !ng_commit_file(&output)))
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
