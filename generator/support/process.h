/* Runs other programs, by argument vector and never through a shell. */
#ifndef PROCESS_H
#define PROCESS_H

#include "base.h"

#include <sys/types.h>

enum { EXIT_SIGNAL = 128 }; /* added to a signal's number for an exit status, as in a shell */

struct command {
  const char **words;
  size_t count;
  const char *folder; /* to run in; NULL for this one */
  const char *input;  /* for its standard input, under 8 KiB; NULL for none */
  const char *hint;   /* what to do if the program is not there */
};

/* Whether commands are printed as they start. */
extern bool verbose;

void add_word(struct command *command, const char *word);

/* Splits at spaces, and gives no other character a meaning. */
void add_words(struct command *command, const char *words);

/* As fork, but fails where that does. A signal that ends this process ends the child first. */
pid_t start_process(void);

/* Runs the words in place of this process, with its standard streams. */
_Noreturn void exec_command(const struct command *command);

/* These fail if the program cannot be started. Its messages go to our standard error. */
pid_t start_command(const struct command *command);

/* Returns the exit status. `output` may be NULL. */
int run_command(const struct command *command, const char **output);

/* Waits for any started command, and returns its status likewise. */
int await_command(pid_t *which);

#endif
