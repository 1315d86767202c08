/* Line editing for a generated program's chat. needlegen stays running beside the program and edits
 * lines for it, so that the program itself needs no library for that. */
#ifndef RUN_EDITOR_H
#define RUN_EDITOR_H

#include "../support/process.h"

/* Starts the program, and reads a line from the terminal whenever the program asks for one. When
 * the program ends, this process ends with the same exit status or signal. */
_Noreturn void run_with_editor(const struct command *program);

#endif
