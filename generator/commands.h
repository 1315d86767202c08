/* needlegen's commands. main.c parses the command line into `struct options`, and calls one of
 * these functions, each of which is in the file named after its command. A command that returns has
 * succeeded. */
#ifndef COMMANDS_H
#define COMMANDS_H

#include "support/base.h"
#include "support/process.h"

struct options {
  const char *spec, *folder, *target, *compiler, *text, *requests; /* NULL where not given */
  size_t jobs, threads;                                            /* 0 where not given */
  size_t epochs, rank, seed;                                       /* likewise */
  bool json, emit_only, all;
  struct command operands; /* the words after the command's name that are not flags */
  struct command passed;   /* the arguments that `run` passes on to the program */
};

void run_build(const struct options *options);
void run_cache(const struct options *options);
void run_eval(const struct options *options);
void run_inspect(const struct options *options);
void run_program(const struct options *options); /* in run.c */
void run_targets(const struct options *options);
void run_train(const struct options *options);
void run_tune(const struct options *options);

/* suggest.c gives advice for a word on the command line that is neither a command nor a spec. */

/* Returns advice on what to type, if `word` is a misspelling of one of `commands` or is another
 * tool's name for something that needlegen does, such as "pull". Returns NULL for any other
 * word. */
const char *suggest_command(const char *word, const char *const *commands, size_t count);

/* Fails, and names the nearest spec, if `argument` does not exist and seems to be meant as a spec's
 * file. Anything else that is wrong with the argument is left for read_spec to report. */
void check_spec_exists(const char *argument);

#endif
