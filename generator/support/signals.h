/* Ends needlegen cleanly when a signal tells it to stop: its child processes end first, and its
 * temporary folders are removed. It then dies of that signal, as a shell expects. */
#ifndef SIGNALS_H
#define SIGNALS_H

#include "base.h"

#include <sys/types.h>

/* Installs the handlers. A signal that is being ignored, as under nohup, stays ignored. */
void handle_signals(void);

/* A signal that arrives between these two calls takes effect at the second. They do not nest. */
void defer_signals(void);
void allow_signals(void);

/* Forks, and returns what fork does. The child is ended along with this process, until it is
 * forgotten. With `own_group` it leads a new process group, so that whatever it starts is ended
 * too; such a child cannot read from the terminal. */
pid_t fork_child(bool own_group);

/* To be called once the child has been waited for. */
void forget_child(pid_t child);

/* Has the folder removed when this process exits, or is stopped by a signal. */
void remove_at_exit(const char *folder);
void remove_now(const char *folder); /* the last that was given to remove_at_exit */

#endif
