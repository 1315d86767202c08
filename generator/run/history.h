/* The history of lines typed in chats, which is kept in ~/.needlegen_history. Only its owner can
 * read that file. If the file cannot be used, a chat works without it, and under
 * NEEDLEGEN_NO_HISTORY the file is neither read nor written. */
#ifndef RUN_HISTORY_H
#define RUN_HISTORY_H

#include <histedit.h>

/* Returns a libedit history with the saved lines. The caller frees it with history_end. */
History *load_history(void);

/* Adds the line to `lines` and to the file. Lines that other chats have added to the file in the
 * meantime are kept. */
void add_to_history(History *lines, const char *line);

#endif
