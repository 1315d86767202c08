/* Runs other programs, such as the C compiler and curl. A program gets its arguments as a vector
 * and never through a shell, so no path or name needs quoting. */
#ifndef PROCESS_H
#define PROCESS_H

#include <sys/types.h>

#include "base.h"

enum { EXIT_SIGNAL = 128 }; /* added to a signal's number for an exit status, as in a shell */

/* A program and its arguments. The type also serves as a plain list of words. */
struct command {
  const char **words;
  size_t count;
  const char *folder; /* the working folder to run in, or NULL for needlegen's own */
  const char *input;  /* its standard input, or NULL; under 8 KiB, so that a pipe holds it */
  const char *hint;   /* advice for the user if the program cannot be started, or NULL */
};

/* Whether each command is printed as it starts, which -v asks for. */
extern bool verbose;

void add_word(struct command *command, const char *word);

/* Splits `words` at spaces and appends each. Quotes and backslashes have no special meaning. */
void add_words(struct command *command, const char *words);

/* Replaces this process with the command, which keeps the standard streams and the working
 * folder. */
_Noreturn void exec_command(const struct command *command);

/* Starts a command and returns at once. Its standard output goes to our standard error, so that our
 * own output stays clean. Fails if the program cannot be started. */
pid_t start_command(const struct command *command);

/* Runs a command to its end, and returns its status as await_command does. Unless `output` is NULL,
 * it receives the command's standard output. No other child may be running. */
int run_command(const struct command *command, const char **output);

/* Waits until any child ends, and stores its id in `which`. Returns its exit status, or EXIT_SIGNAL
 * plus the number of the signal that killed it. */
int await_command(pid_t *which);

/* loader.c loads a shared library that needlegen has just built, for calibration and for `needlegen
 * eval`. On any error these fail with the dynamic loader's message. */

/* Returns the library's handle, as dlopen does. */
void *load_shared(const char *path);

/* Returns the address of a symbol that has the model's prefix. For example, a `model` of "tiny" and
 * a `name` of "open" find tiny_open. */
void *find_symbol(void *handle, const char *model, const char *name);

/* signals.c ends needlegen cleanly when a signal tells it to stop: its child processes end first,
 * and its temporary folders are removed. It then dies of that signal, as a shell expects. */

/* Installs the handlers. A signal that is being ignored, as under nohup, stays ignored. */
void handle_signals(void);

/* A fatal signal that arrives after defer_signals takes effect only at allow_signals. This protects
 * a short sequence of steps that must not be left half done. The calls do not nest. */
void defer_signals(void);
void allow_signals(void);

/* Forks, and returns what fork does, but never an error. A signal that ends this process is passed
 * on to the child, until forget_child is called. With `own_group` the child leads a new process
 * group, so that the programs that it starts are ended too; such a child cannot read from the
 * terminal. */
pid_t fork_child(bool own_group);

/* Stops passing signals to a child. Call this once the child has been waited for, because its id
 * may then be reused. */
void forget_child(pid_t child);

/* Has the folder removed when this process exits, or is stopped by a signal. */
void remove_at_exit(const char *folder);

/* Removes the folder that was last given to remove_at_exit, and cancels its removal at exit, by
 * which time another process may be using the same path. */
void remove_now(const char *folder);

#endif
