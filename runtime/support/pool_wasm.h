/* What pool.c needs of POSIX threads, for a WebAssembly module that has no C library with threads.
 * A thread is a JavaScript worker with its own instance of the module, over the same memory
 * (templates/web/threads.mjs.in). It runs only kernels, which never allocate.
 *
 * Only pool.c includes this, and only pool.c is compiled with atomic instructions. */
#ifndef NG_POOL_WASM_H
#define NG_POOL_WASM_H

#include "libc.h"

#include <stdatomic.h>

enum { STACK_BYTES = 1 << 20, LOADS_PER_YIELD = 512 };

struct thread {
  void *(*start)(void *);
  void *argument;
  atomic_bool claimed, finished;
  _Alignas(16) char stack[STACK_BYTES];
};

typedef struct thread *pthread_t;
typedef atomic_bool pthread_mutex_t;
typedef atomic_int pthread_cond_t; /* counts the broadcasts */
typedef int pid_t;

#define IMPORT(name) __attribute__((import_module("threads"), import_name(name)))

/* Returns the number of threads to use by default. */
IMPORT("cores") size_t ng_host_cores(void);

/* Starts a worker that calls `run(thread)` on the stack that ends at `stack_end`, and that sets
 * `*trapped` if that traps. It returns at once, and the worker may start late or never. */
IMPORT("spawn")
void ng_host_spawn(void (*run)(struct thread *), struct thread *thread, char *stack_end,
                   atomic_bool *trapped);

static atomic_bool has_trapped;

/* Only the first pool, which is the session's, gets threads. Those of a later one would run whole
 * requests, for which the C library's allocator is not safe. */
static size_t choose_threads(size_t wanted) {
  static bool taken;
  if (taken)
    return 1;
  taken = true;
  return wanted ? wanted : ng_host_cores();
}

static pid_t getpid(void) {
  return 1;
}

/* WebAssembly cannot give up its core, so this only passes about as much time as the system call.
 * A thread that trapped will never finish its chunk, so one that waits for it must trap too. */
static void sched_yield(void) {
  for (int i = 0; i < LOADS_PER_YIELD; i++)
    if (atomic_load(&has_trapped))
      __builtin_trap();
}

static void run_thread(struct thread *thread) {
  if (!atomic_exchange(&thread->claimed, true))
    thread->start(thread->argument);
  atomic_store(&thread->finished, true);
}

/* A thread's memory is never freed, because its worker may start after it has been joined. */
static int pthread_create(pthread_t *made, const void *attributes, void *(*start)(void *),
                          void *argument) {
  (void)attributes;
  struct thread *thread = *made = malloc(sizeof *thread);
  if (!thread)
    return -1;
  thread->start = start;
  thread->argument = argument;
  atomic_init(&thread->claimed, false);
  atomic_init(&thread->finished, false);
  ng_host_spawn(run_thread, thread, thread->stack + STACK_BYTES, &has_trapped);
  return 0;
}

/* A thread that has not started yet is kept from starting, and is not waited for. */
static void pthread_join(pthread_t thread, void **result) {
  (void)result;
  if (atomic_exchange(&thread->claimed, true))
    while (!atomic_load(&thread->finished))
      sched_yield();
}

/* The pool holds its lock for only a few instructions, so the lock spins. */
static void pthread_mutex_lock(pthread_mutex_t *mutex) {
  while (atomic_exchange(mutex, true))
    sched_yield();
}

static void pthread_mutex_unlock(pthread_mutex_t *mutex) {
  atomic_store(mutex, false);
}

static void pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex) {
  int broadcasts = atomic_load(condition);
  pthread_mutex_unlock(mutex);
  __builtin_wasm_memory_atomic_wait32((int *)condition, broadcasts, -1);
  pthread_mutex_lock(mutex);
}

static void pthread_cond_broadcast(pthread_cond_t *condition) {
  atomic_fetch_add(condition, 1);
  __builtin_wasm_memory_atomic_notify((int *)condition, UINT32_MAX);
}

#define pthread_mutex_init(mutex, attributes) atomic_init(mutex, false)
#define pthread_cond_init(condition, attributes) atomic_init(condition, 0)
#define pthread_mutex_destroy(mutex) ((void)(mutex))
#define pthread_cond_destroy(condition) ((void)(condition))

#endif
