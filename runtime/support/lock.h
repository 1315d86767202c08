/* A mutex paired with one condition variable. On targets without threads (microcontrollers and
 * WebAssembly), every function here does nothing. */
#ifndef NG_LOCK_H
#define NG_LOCK_H

#include "libc.h"

#if defined(NG_BARE) || defined(__wasm__)
struct ng_lock {
  char unused;
};

#define NG_WITH_THREADS(calls) ((void)lock)
#else
#ifndef NG_NO_HEADERS
#include <pthread.h>
#endif

struct ng_lock {
  pthread_mutex_t mutex;
  pthread_cond_t changed;
};

#define NG_WITH_THREADS(calls) ((void)(calls))
#endif

static inline void ng_start_lock(struct ng_lock *lock) {
  NG_WITH_THREADS(pthread_mutex_init(&lock->mutex, NULL));
  NG_WITH_THREADS(pthread_cond_init(&lock->changed, NULL));
}

static inline void ng_end_lock(struct ng_lock *lock) {
  NG_WITH_THREADS(pthread_mutex_destroy(&lock->mutex));
  NG_WITH_THREADS(pthread_cond_destroy(&lock->changed));
}

static inline void ng_lock(struct ng_lock *lock) {
  NG_WITH_THREADS(pthread_mutex_lock(&lock->mutex));
}

static inline void ng_unlock(struct ng_lock *lock) {
  NG_WITH_THREADS(pthread_mutex_unlock(&lock->mutex));
}

/* Releases the lock, which the caller holds, until ng_wake_all is called. It may return early,
 * so call it in a loop that tests the condition. */
static inline void ng_wait(struct ng_lock *lock) {
  NG_WITH_THREADS(pthread_cond_wait(&lock->changed, &lock->mutex));
}

static inline void ng_wake_all(struct ng_lock *lock) {
  NG_WITH_THREADS(pthread_cond_broadcast(&lock->changed));
}

#endif
