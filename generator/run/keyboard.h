/* Reads edited lines of UTF-8 from the terminal with libedit, for editor.c. */
#ifndef RUN_KEYBOARD_H
#define RUN_KEYBOARD_H

#include <sys/types.h>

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

#endif
