/* Ends needlegen cleanly when a signal tells it to stop: its child processes end first, and its
 * temporary folders are removed. It then dies of that signal, as a shell expects. */
#ifndef SIGNALS_H
#define SIGNALS_H

#include "base.h"

#include <sys/types.h>

/* Installs the handlers. A signal that is being ignored, as under nohup, stays ignored. */
void handle_signals(void);

/* A fatal signal that arrives after defer_signals takes effect only at allow_signals. This protects
 * a short sequence of steps that must not be left half done. The calls do not nest. */
void defer_signals(void);
void allow_signals(void);

/* Forks, and returns what fork does, but never an error. A signal that ends this process is passed
 * on to the child, until forget_child is called. With `own_group` the child leads a new process
 * group, so that the programs that it starts are ended too; such a child cannot read from the
 * terminal. */
pid_t fork_child(bool own_group);

/* Stops passing signals to a child. Call this once the child has been waited for, because its id
 * may then be reused. */
void forget_child(pid_t child);

/* Has the folder removed when this process exits, or is stopped by a signal. */
void remove_at_exit(const char *folder);

/* Removes the folder that was last given to remove_at_exit, and cancels its removal at exit, by
 * which time another process may be using the same path. */
void remove_now(const char *folder);

#endif
