/* Serves edited lines to a generated program over a socket pair, whose descriptor the program gets
 * as --editor. runtime/cli/chat.c sends a prompt, and gets back the line that the user typed. Each
 * message ends with a NUL. The program writes its output directly to the terminal. */
#include "editor.h"

#include "../support/file.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* Waits for the program's next prompt. Returns NULL once the program has ended. */
static const char *receive_prompt(int link) {
  struct ng_buffer prompt = {0};
  for (char byte = 0;;) {
    ssize_t size = read(link, &byte, 1);
    if (size < 0 && errno == EINTR)
      continue;
    if (size <= 0 || !byte) {
      const char *text = finish(&prompt);
      return size > 0 ? text : NULL;
    }
    append_bytes(&prompt, &byte, 1);
  }
}

/* Errors are ignored here: if the program has ended, the next receive_prompt finds that out. */
static void send_line(int link, const char *line) {
  for (size_t left = strlen(line) + 1; left;) {
    ssize_t size = write(link, line, left);
    if (size < 0 && errno != EINTR)
      return;
    line += size > 0 ? size : 0;
    left -= size > 0 ? (size_t)size : 0;
  }
}

/* Expands a ~ in the path of /save or /load. The program can do that only through HOME. For ~NAME,
 * or where HOME is not set, it would need the user database, which a statically linked program
 * cannot read. */
static const char *expand_file(const char *line) {
  if (!starts_with(line, "/save ~") && !starts_with(line, "/load ~"))
    return line;
  const char *path = strchr(line, '~');
  return format("%.*s%s", (int)(path - line), line, expand_home(path));
}

static void serve_lines(int link) {
  const char *prompt = receive_prompt(link), *line = NULL;
  if (!prompt)
    return; /* its flags did not ask for a chat */
  open_keyboard(link);
  for (; prompt && (line = read_typed(prompt)); prompt = receive_prompt(link))
    send_line(link, expand_file(line));
  close_keyboard();
}

void run_with_editor(const struct command *program) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
    fail_on("socketpair");
  pid_t child = fork_child(false);
  if (!child) {
    struct command command = {0};
    close(ends[0]);
    add_word(&command, program->words[0]);
    add_word(&command, format("--editor=%d", ends[1]));
    for (size_t i = 1; i < program->count; i++)
      add_word(&command, program->words[i]);
    exec_command(&command);
  }
  close(ends[1]);
  signal(SIGPIPE, SIG_IGN);
  pass_signals_to(child);
  serve_lines(ends[0]);
  close(ends[0]);
  int status = await_command(&child);
  if (status > EXIT_SIGNAL) { /* die of the same signal, as the shell expects */
    signal(status - EXIT_SIGNAL, SIG_DFL);
    raise(status - EXIT_SIGNAL);
  }
  exit(status);
}
