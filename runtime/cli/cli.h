/* The command line that every generated program has. Its functions do not return errors: they
 * print a message and exit, with status 2 for bad usage and otherwise with 1. */
#ifndef NG_CLI_H
#define NG_CLI_H

#include "../api/session.h"
#include "../support/files.h"
#include "../support/system.h"

struct ng_flag {
  const char *name;
  const char *argument;    /* its name in the help; NULL for a switch */
  const char *help;        /* NULL keeps the flag out of the help */
  const char *needs;       /* another flag, without which this one is an error */
  const char *excludes;    /* flags that make it an error, each followed by a space */
  bool repeats;            /* it may be given more than once */
  const char *value;       /* as given; not NULL once given */
  struct ng_buffer values; /* of a flag that repeats: a `const char *` for each time, in order */
  struct ng_buffer file;   /* the content of the file that it names, once that is read */
};

/* Appends `count` arbitrary tokens and computes the output of the last, for --bench. Returns the
 * seconds that the model took. */
typedef double ng_cli_timer(ng_session *session, size_t count);

struct ng_program {
  /* Tables of flags, and then NULL. Each table ends with a flag that has no name. */
  struct ng_flag *flags[6];
  void (*run)(ng_session *session);
  ng_cli_timer *time;
};

/* cli.c */
extern struct ng_flag ng_cli_common_flags[];
int ng_cli_main(const struct ng_program *program, int count, char **arguments);

/* bench.c */
void ng_cli_bench(ng_session *session, ng_cli_timer *time);

/* flags.c: these read the arguments, and look a flag up by its name. ng_cli_value returns NULL
 * for a flag that was not given, and "" for a switch that was. */
void ng_cli_parse(struct ng_flag *const *flags, int count, char **arguments);
void ng_cli_print_help(void);
struct ng_flag *ng_cli_flag(const char *name, size_t size);
const char *ng_cli_value(const char *flag);
const char *const *ng_cli_values(const char *flag, size_t *count);
uint64_t ng_cli_integer(const char *flag, uint64_t least, uint64_t most, uint64_t absent);
void ng_cli_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void ng_cli_exit(int status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Exits with the session's message, after `where`, unless `status` is NG_OK. */
void ng_cli_check(const ng_session *session, int status, const char *where);
void *ng_cli_allocate(size_t count, size_t size);

/* file.c: makes the arguments UTF-8 and the standard streams binary, where they are not. */
void ng_cli_start(int *count, char ***arguments);

/* file.c: all of a file, or of standard input if `path` is NULL. The caller frees `data`. */
struct ng_buffer ng_cli_read(const char *path, size_t limit);

/* file.c: these write the program's one output file, which replaces `path` only once it is
 * committed. */
void ng_cli_create(const char *path);
void ng_cli_write(const void *bytes, size_t size);
void ng_cli_commit(void);

/* file.c: whether two paths lead to one file, however they are spelt. */
bool ng_cli_is_same(const char *path, const char *other);

/* file.c: whether text that came from a terminal has a line that the terminal may have cut. */
bool ng_cli_may_be_cut(const char *text);
#define NG_CLI_CUT "a terminal cuts a line at 4,095 bytes, and this one is that long"

/* file.c: writes a whole file. One that exists is replaced only if it holds just what `known` does,
 * which may be NULL. Returns NULL, or why nothing was written. */
const char *ng_cli_save(const char *path, const char *text, const struct ng_buffer *known);

/* file.c: the path that a person means by `typed`, who may write it as for a shell: with ~ for the
 * home folder, in quotes, or with a backslash before a space. The caller frees it. */
char *ng_cli_path(const char *typed);

#endif
