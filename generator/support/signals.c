/* The signal handlers that end child processes and remove temporary folders; see process.h.
 *
 * A signal may arrive in the middle of anything, malloc included, so the handlers allocate nothing.
 * The lists that they read grow only while signals are deferred. */
#include "process.h"

#include "../../runtime/support/assert.h"
#include "file.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __linux__
#include <sys/prctl.h>
#endif

/* A command gets two seconds to remove its own temporary files before it is killed. */
enum { GRACE_STEPS = 200, STEP_NANOSECONDS = 10000000 };

static const int fatal_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

/* The children, as kill() takes them: a process group is negative. A forgotten child is 0. */
static pid_t *children;
static const char **folders;
static size_t child_count, folder_count;
static volatile sig_atomic_t deferring, deferred;

static void signal_groups(int number) {
  for (size_t i = 0; i < child_count; i++)
    if (children[i] < 0)
      kill(children[i], number);
}

/* Passes the signal on, and waits for the children to end. A child without a process group of its
 * own is a forked needlegen or the user's program, so it gets unlimited time to clean up. */
static void end_children(int number) {
  for (size_t i = 0; i < child_count; i++)
    if (children[i])
      kill(children[i], number);
  for (size_t i = 0, steps = 0; i < child_count; i++)
    while (children[i] && !waitpid(abs(children[i]), NULL, WNOHANG) &&
           (children[i] > 0 || steps++ < GRACE_STEPS))
      nanosleep(&(struct timespec){.tv_nsec = STEP_NANOSECONDS}, NULL);
  signal_groups(SIGKILL);
}

/* Reading a directory allocates memory, so a handler has to leave this to another program. If that
 * cannot be started, the next build in the same place removes what is left. */
static void remove_from_handler(const char *folder) {
  const char *words[] = {"rm", "-rf", "--", folder, NULL};
  pid_t child = 0;
  if (!posix_spawn(&child, "/bin/rm", NULL, NULL, (char **)words, (char *[]){NULL}))
    waitpid(child, NULL, 0);
}

/* Does what the signal would have done without a handler. Returns only if that is to suspend. */
static void take_default_action(int number) {
  struct sigaction ours;
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &ours);
  pthread_sigmask(SIG_UNBLOCK, &only, NULL);
  raise(number);
  sigaction(number, &ours, NULL);
}

static void on_fatal_signal(int number) {
  if (deferring) {
    deferred = number;
    return;
  }
  end_children(number);
  for (size_t i = 0; i < folder_count; i++)
    remove_from_handler(folders[i]);
  take_default_action(number);
  _exit(128 + number); /* the first process of a container is immune to default actions */
}

/* The terminal sends Ctrl-Z only to its foreground process group, which the commands have left. */
static void on_suspend(int number) {
  int error = errno;
  if (!deferring)
    signal_groups(number);
  take_default_action(number);
  if (!deferring)
    signal_groups(SIGCONT);
  errno = error;
}

static void install(int number, void (*handler)(int)) {
  struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART}, earlier;
  sigemptyset(&action.sa_mask);
  for (size_t i = 0; i < COUNT(fatal_signals); i++)
    sigaddset(&action.sa_mask, fatal_signals[i]);
  if (!sigaction(number, NULL, &earlier) && earlier.sa_handler != SIG_IGN)
    sigaction(number, &action, NULL);
}

void handle_signals(void) {
  for (size_t i = 0; i < COUNT(fatal_signals); i++)
    install(fatal_signals[i], on_fatal_signal);
  install(SIGTSTP, on_suspend);
  signal(SIGXFSZ, SIG_IGN); /* so that a write past a size limit is an error with a message */
}

void defer_signals(void) {
  deferring = true;
}

void allow_signals(void) {
  deferring = false;
  if (deferred)
    raise(deferred);
}

static void start_as_child(bool own_group) {
  child_count = folder_count = 0;
#ifdef __linux__
  prctl(PR_SET_PDEATHSIG, SIGTERM); /* covers a SIGKILL of the parent, which no handler sees */
#endif
  if (own_group) {
    setpgid(0, 0);
    signal(SIGTTOU, SIG_IGN); /* under `stty tostop`, its first message would suspend it */
  }
}

pid_t fork_child(bool own_group) {
  defer_signals();
  pid_t child = fork();
  if (child < 0)
    fail_on("fork");
  if (!child) {
    start_as_child(own_group);
  } else {
    if (own_group)
      setpgid(child, child); /* as the child does, since either of the two may run first */
    PUSH(children, child_count) = own_group ? -child : child;
  }
  allow_signals();
  return child;
}

void forget_child(pid_t child) {
  for (size_t i = 0; i < child_count; i++)
    if (abs(children[i]) == child)
      children[i] = 0;
}

static void remove_folders(void) {
  for (size_t i = 0; i < folder_count; i++)
    remove_tree(folders[i]);
}

void remove_at_exit(const char *folder) {
  if (!folder_count)
    atexit(remove_folders);
  defer_signals();
  PUSH(folders, folder_count) = folder;
  allow_signals();
}

void remove_now(const char *folder) {
  NG_ASSERT(folder_count && folders[folder_count - 1] == folder);
  remove_tree(folder);
  folder_count--;
}
