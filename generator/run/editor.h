/* Line editing for a generated program's chat. needlegen stays running beside the program and edits
 * lines for it, so that the program itself needs no library for that. */
#ifndef RUN_EDITOR_H
#define RUN_EDITOR_H

#include <histedit.h>
#include <sys/types.h>

#include "../support/process.h"

/* Starts the program, and reads a line from the terminal whenever the program asks for one. When
 * the program ends, this process ends with the same exit status or signal. */
_Noreturn void run_with_editor(const struct command *program);

/* keyboard.c reads edited lines of UTF-8 from the terminal with libedit, for editor.c. */

/* From now on, forwards SIGINT, SIGTERM and SIGHUP to the program instead of acting on them. The
 * program decides what they mean; Ctrl-C, for example, only stops an answer. */
void pass_signals_to(pid_t program);

/* Sets up the editor and loads the history. `link` is the socket to the program: if the program
 * closes its end, read_typed stops waiting for keys. */
void open_keyboard(int link);
void close_keyboard(void);

/* Shows the prompt and returns the line that the user enters, without its final newline. Pasted
 * text may put newlines inside the line. Returns "" after Ctrl-C, and NULL at the end of the
 * input. */
const char *read_typed(const char *prompt);

/* history.c keeps the history of lines typed in chats, in ~/.needlegen_history. Only its
 * owner can read that file. If the file cannot be used, a chat works without it, and under
 * NEEDLEGEN_NO_HISTORY the file is neither read nor written. */

/* Returns a libedit history with the saved lines. The caller frees it with history_end. */
History *load_history(void);

/* Adds the line to `lines` and to the file. Lines that other chats have added to the file in the
 * meantime are kept. */
void add_to_history(History *lines, const char *line);

#endif
