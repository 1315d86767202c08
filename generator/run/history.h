/* What was typed in earlier chats: ~/.needlegen_history, which only its owner can read. A chat goes
 * on without it if it cannot be kept, and does not touch it under NEEDLEGEN_NO_HISTORY. */
#ifndef RUN_HISTORY_H
#define RUN_HISTORY_H

#include <histedit.h>

History *load_history(void);

/* Adds the line to `lines`, and to the file, which other chats may have added to. */
void add_to_history(History *lines, const char *line);

#endif
