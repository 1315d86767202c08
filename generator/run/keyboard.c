/* Drives libedit, with bracketed paste and readline's usual keys.
 *
 * libedit's own signal handlers would send each signal on to the whole process group, so they are
 * not used. The handler here forwards a signal to the program or sets a flag, and the function that
 * reads keys acts on the flags. */
#include "editor.h"

#include "../../runtime/support/utf8.h"
#include "../support/base.h"

#include <errno.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

/* Bracketed paste: after MARK_PASTES, a terminal puts PASTE_START and PASTE_END around pasted text,
 * so that a newline in the text does not end the line. */
#define MARK_PASTES "\033[?2004h"
#define UNMARK_PASTES "\033[?2004l"
#define PASTE_START "\033[200~"
#define PASTE_END "\033[201~"

#ifdef __APPLE__
#define UTF8_LOCALE "UTF-8"
#else
#define UTF8_LOCALE "C.UTF-8"
#endif

static EditLine *editor;
static History *lines;
static const char *prompt_text;
static int program_link;
static pid_t program_id;
static volatile sig_atomic_t interrupted, resized, resumed;

static void on_signal(int number) {
  int error = errno;
  if (number == SIGWINCH)
    resized = true;
  else if (number == SIGCONT)
    resumed = true;
  else
    kill(program_id, number);
  if (number == SIGINT)
    interrupted = true;
  errno = error;
}

void pass_signals_to(pid_t program) {
  static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGWINCH, SIGCONT};
  program_id = program;
  for (size_t i = 0; i < COUNT(numbers); i++)
    sigaction(numbers[i], &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART},
              NULL);
}

/* Redraws the line after the window was resized, or after Ctrl-Z and `fg`. In the second case the
 * shell has changed the terminal's modes, so they are set again. */
static void apply_signals(void) {
  if (resized) {
    resized = false;
    el_resize(editor);
  }
  if (resumed) {
    resumed = false;
    el_set(editor, EL_PREP_TERM, 0);
    el_set(editor, EL_PREP_TERM, 1);
    fputs(MARK_PASTES, stderr);
    el_set(editor, EL_REFRESH);
  }
}

/* Waits for a byte from the terminal. Returns false after Ctrl-C, and once the terminal or the
 * program is gone. */
static bool read_byte(char *byte) {
  struct pollfd awaited[] = {{STDIN_FILENO, .events = POLLIN}, {program_link, .events = POLLIN}};
  for (apply_signals(); !interrupted; apply_signals()) {
    if (poll(awaited, COUNT(awaited), -1) >= 0)
      return !interrupted && !awaited[1].revents && read(STDIN_FILENO, byte, 1) == 1;
    if (errno != EINTR)
      break;
  }
  return false;
}

/* Reads one character for libedit. Bytes that are not UTF-8 become U+FFFD. */
static int read_key(EditLine *from, wchar_t *key) {
  enum { REPLACEMENT = 0xFFFD };
  char bytes[4];
  struct ng_character character = {NG_UTF8_CUT, 0};
  (void)from;
  for (size_t size = 0; character.code == NG_UTF8_CUT; character = ng_utf8_decode(bytes, size))
    if (!read_byte(&bytes[size++]))
      return 0;
  *key = character.code < 0 ? REPLACEMENT : character.code;
  return 1;
}

static bool is_paste_over(const struct ng_buffer *text) {
  size_t size = strlen(PASTE_END);
  return text->size >= size && equal((const char *)text->data + text->size - size, PASTE_END);
}

/* Inserts a bracketed paste into the line. While libedit edits, it has the terminal swap CR and LF,
 * so a pasted CR LF arrives as LF CR. */
static unsigned char take_paste(EditLine *into, wint_t key) {
  struct ng_buffer bytes = {0};
  (void)key;
  for (char byte = 0; !is_paste_over(&bytes) && read_byte(&byte);)
    append_bytes(&bytes, &byte, byte != 0);
  bool whole = is_paste_over(&bytes);
  char *text = replace_all(finish(&bytes), PASTE_END, "");
  if (!whole)
    return CC_EOF;
  text = replace_all(replace_all(text, "\n\r", "\n"), "\r", "\n");
  size_t valid = ng_utf8_valid(text, strlen(text));
  if (text[valid]) {
    fprintf(stderr, "\nneedlegen: what was pasted is not UTF-8, at byte %zu\n", valid + 1);
    return CC_REDISPLAY;
  }
  el_insertstr(into, text);
  return CC_REFRESH;
}

static const char *give_prompt(EditLine *to) {
  (void)to;
  return prompt_text;
}

/* Binds the start of a paste, and the keys that users of readline expect. */
static void bind_keys(void) {
  static const char *const bindings[][2] = {
      {PASTE_START, "take-paste"},   {"^R", "em-inc-search-prev"},
      {"^U", "vi-kill-line-prev"},   {"^W", "ed-delete-prev-word"},
      {"\033[1~", "ed-move-to-beg"}, {"\033[3~", "ed-delete-next-char"},
      {"\033[4~", "ed-move-to-end"}, {"\033[1;5C", "em-next-word"},
      {"\033[1;5D", "ed-prev-word"}};
  el_wset(editor, EL_ADDFN, L"take-paste", L"Insert what is pasted", take_paste);
  for (size_t i = 0; i < COUNT(bindings); i++)
    el_set(editor, EL_BIND, bindings[i][0], bindings[i][1], NULL);
}

void open_keyboard(int link) {
  program_link = link;
  setlocale(LC_CTYPE, UTF8_LOCALE); /* a model needs UTF-8, and a new system sets no locale */
  lines = load_history();
  if (!(editor = el_init("needlegen", stdin, stderr, stderr)))
    fail("out of memory");
  el_set(editor, EL_EDITOR, "emacs");
  el_set(editor, EL_PROMPT, give_prompt);
  el_set(editor, EL_GETCFN, read_key);
  el_set(editor, EL_HIST, history, lines);
  el_source(editor, NULL);
  bind_keys();
}

void close_keyboard(void) {
  fputs(UNMARK_PASTES, stderr);
  el_end(editor);
  history_end(lines);
}

const char *read_typed(const char *prompt) {
  int size = 0;
  prompt_text = prompt;
  interrupted = resumed = false;
  el_set(editor, EL_PREP_TERM, 1); /* before the prompt shows, so that no key is echoed twice */
  fputs(MARK_PASTES, stderr);
  const char *typed = el_gets(editor, &size);
  if (interrupted) {
    const LineInfo *line = el_line(editor);
    fputs(line->lastchar == line->buffer ? "\nCtrl-D or /bye ends the chat.\n" : "^C\n", stderr);
    return "";
  }
  if (!typed || !ends_with(typed, "\n"))
    return NULL;
  const char *line = copy(typed, strlen(typed) - 1);
  if (*line)
    add_to_history(lines, line);
  return line;
}
