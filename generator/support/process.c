/* Starts programs by fork and exec. To tell a program that cannot be started from one that starts
 * and then fails, the child reports a failed exec through a pipe, which a successful exec
 * closes. */
#include "process.h"

#include "file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 }; /* as a shell's */

bool verbose;

void add_word(struct command *command, const char *word) {
  PUSH(command->words, command->count) = word;
}

void add_words(struct command *command, const char *words) {
  struct names list = split_text(words, " ");
  for (size_t i = 0; i < list.count; i++)
    add_word(command, list.items[i]);
}

static void open_pipe(int ends[2]) {
  if (pipe(ends) || fcntl(ends[0], F_SETFD, FD_CLOEXEC) || fcntl(ends[1], F_SETFD, FD_CLOEXEC))
    fail_on("pipe");
}

/* Returns the words as the NULL-terminated vector that exec takes, and prints them under -v. */
static char **prepare_argv(const struct command *command) {
  char **words = allocate(command->count + 1, sizeof *words);
  memcpy(words, command->words, command->count * sizeof *words);
  if (verbose)
    for (size_t i = 0; i < command->count; i++)
      fprintf(stderr, "%s%c", words[i], i + 1 < command->count ? ' ' : '\n');
  return words;
}

void exec_command(const struct command *command) {
  char **words = prepare_argv(command);
  execvp(words[0], words);
  fail("cannot run %s: %s", words[0], strerror(errno));
}

static pid_t start_with_output(const struct command *command, int output) {
  char **words = prepare_argv(command);
  int input[2], error_pipe[2], error = 0;
  open_pipe(input);
  open_pipe(error_pipe); /* carries errno if the exec fails, and closes if it works */
  if (command->input && write(input[1], command->input, strlen(command->input)) < 0)
    fail_on("pipe");
  close(input[1]);
  pid_t child = fork_child(true);
  if (child == 0) {
    if (dup2(input[0], STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
        (!command->folder || chdir(command->folder) == 0))
      execvp(words[0], words);
    error = errno;
    _exit(write(error_pipe[1], &error, sizeof error) < 0 ? EXIT_CANNOT_RUN : EXIT_NOT_FOUND);
  }
  close(input[0]);
  close(error_pipe[1]);
  if (read(error_pipe[0], &error, sizeof error) > 0)
    fail("cannot run %s: %s%s%s", words[0], strerror(error), command->hint ? "; " : "",
         or_empty(command->hint));
  close(error_pipe[0]);
  return child;
}

pid_t start_command(const struct command *command) {
  return start_with_output(command, STDERR_FILENO);
}

int await_command(pid_t *which) {
  int status = 0;
  while ((*which = wait(&status)) < 0)
    if (errno != EINTR)
      fail_on("wait");
  forget_child(*which);
  return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNAL + WTERMSIG(status);
}

int run_command(const struct command *command, const char **output) {
  int ends[2];
  open_pipe(ends);
  pid_t child = start_with_output(command, output ? ends[1] : STDERR_FILENO);
  close(ends[1]);
  struct ng_buffer text = {0};
  char chunk[4096];
  for (ssize_t size; (size = read(ends[0], chunk, sizeof chunk)) > 0;)
    append_bytes(&text, chunk, (size_t)size);
  close(ends[0]);
  if (output)
    *output = finish(&text);
  return await_command(&child);
}
