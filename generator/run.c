/* `needlegen run SPEC` builds the spec's program into the cache if necessary, and runs it. Words
 * after SPEC become the prompt, after any text that is piped in, and other flags go to the program.
 * For a chat on a terminal, needlegen stays beside the program as its line editor (run/editor.h).
 * Otherwise the program replaces this process. */
#include "commands.h"
#include "run/cache.h"
#include "run/editor.h"
#include "support/file.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_PIPED_BYTES = 16 << 20 }; /* the most that a program accepts for one turn */
enum { QUIET_MILLISECONDS = 1000, PEEK_MILLISECONDS = 100 };

/* Whether the flag is among the words. The value of --prompt is skipped, since it may be any
 * text. */
static bool has_flag(const struct command *passed, const char *flag) {
  for (size_t i = 0; i < passed->count; i += 1 + equal(passed->words[i], "--prompt"))
    if (equal(passed->words[i], flag))
      return true;
  return false;
}

/* Returns 0 at the end of standard input. A caller such as ssh or a CI job may leave a pipe open
 * with nothing to send, which would look like a hang, so the first long wait is explained. */
static size_t read_input(char *chunk, size_t room) {
  static bool explained;
  if (!explained && !poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, QUIET_MILLISECONDS)) {
    notify("waiting for the end of standard input, whose text goes before the prompt; if there is "
           "none, add < /dev/null");
    explained = true;
  }
  ssize_t size = read(STDIN_FILENO, chunk, room);
  if (size < 0)
    fail_on("standard input");
  return (size_t)size;
}

/* Replaces standard input with a temporary file that holds the piped text and then the prompt. */
static void add_to_input(const char *prompt) {
  const char *name = "a temporary file";
  FILE *joined = tmpfile();
  if (!joined)
    fail_on(name);
  char chunk[BUFSIZ];
  size_t total = 0;
  for (size_t size; total <= MAX_PIPED_BYTES && (size = read_input(chunk, sizeof chunk));) {
    write_bytes(joined, name, chunk, size);
    total += size;
  }
  if (fprintf(joined, "%s%s", total ? "\n" : "", prompt) < 0 || fseek(joined, 0, SEEK_SET) ||
      dup2(fileno(joined), STDIN_FILENO) < 0)
    fail_on(name);
  close_file(joined, name);
}

/* Whether standard input holds text, or is a pipe that may yet bring some. Nothing is read. */
static bool may_have_input(void) {
  struct stat status;
  int waiting = 0;
  if (fstat(STDIN_FILENO, &status) || !(S_ISFIFO(status.st_mode) || S_ISREG(status.st_mode)))
    return false;
  return !poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, PEEK_MILLISECONDS) ||
         (!ioctl(STDIN_FILENO, FIONREAD, &waiting) && waiting > 0);
}

/* Adds the words for the program to `command`. Those before the first flag are a prompt, which
 * comes after any text that is piped in. */
static void add_passed(struct command *command, const struct command *passed) {
  size_t count = 0;
  struct ng_buffer prompt = {0};
  for (; count < passed->count && *passed->words[count] != '-'; count++)
    append(&prompt, format("%s%s", count ? " " : "", passed->words[count]));
  if (count && isatty(STDIN_FILENO)) {
    add_word(command, "--prompt");
    add_word(command, finish(&prompt));
  } else if (count) {
    add_to_input(finish(&prompt));
    add_words(command, "--prompt-file -");
  } else if (has_flag(passed, "--prompt") && may_have_input()) {
    /* The input may be that of a shell's loop around this command, so it is left where it is. */
    notify("--prompt does not read standard input; to have its text go before the prompt, give the "
           "words right after SPEC, without --prompt; if there is none, add < /dev/null");
  }
  for (size_t i = count; i < passed->count; i++)
    add_word(command, passed->words[i]);
}

void run_program(const struct options *options) {
  bool serves = has_flag(&options->passed, "--serve");
  struct program program = obtain_program(options->spec, serves, options->compiler, options->jobs);
  struct command command = {0};
  add_word(&command, program.path);
  add_passed(&command, &options->passed);
  if (program.chats && !serves && isatty(STDIN_FILENO) && isatty(STDERR_FILENO))
    run_with_editor(&command);
  exec_command(&command);
}
