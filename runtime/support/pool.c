/* The thread pool, with work stealing. A job is split into chunks, and each thread is assigned a
 * contiguous range of them, so that it streams through neighbouring weights. A thread that
 * finishes steals chunks from the others. The caller thus waits only for chunks that are under
 * way, never for a thread that is asleep or has lost its core. An idle worker spins for about a
 * millisecond before it sleeps, since the next job usually comes sooner than a thread can be
 * woken.
 *
 * A child of fork() inherits the pool without its workers, and perhaps with the lock held. There
 * the caller takes every chunk, and leaves the lock and the threads alone. */
#include "pool.h"

#include "system.h"

#include <stdatomic.h>
#ifdef __wasm__
#include "pool_wasm.h"
#else
#ifndef NG_NO_HEADERS
#include <pthread.h>
#include <sched.h>
#include <unistd.h>
#endif

static size_t choose_threads(size_t wanted) {
  return wanted ? wanted : ng_fast_cores();
}
#endif

enum {
  CHUNKS_PER_THREAD = 4,
  SPINS_BEFORE_YIELD = 1 << 10,
  SPINS_BEFORE_SLEEP = SPINS_BEFORE_YIELD + (1 << 11), /* about a millisecond */
  END_SHIFT = 16,
  NEXT_MASK = (1 << END_SHIFT) - 1
};

struct worker {
  _Alignas(64) atomic_uint chunks; /* the next one in the low half, the end in the high half */
  struct ng_pool *pool;
  pthread_t thread;
};

struct ng_pool {
  /* The job is read only after claiming a chunk, which keeps it from being replaced. */
  ng_task *task;
  const void *context;
  size_t count, chunks, threads;
  void *memory;
  pid_t process; /* the process that started the workers */
  _Alignas(64) atomic_size_t unfinished;
  _Alignas(64) atomic_uint sleepers;
  atomic_bool closing;
  pthread_mutex_t lock;
  pthread_cond_t wake;
  struct worker workers[NG_MAX_THREADS]; /* the first is the caller */
};

static void relax(unsigned spins) {
  if (spins >= SPINS_BEFORE_YIELD)
    sched_yield();
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb"); /* `yield` does nothing on most cores */
#endif
}

static bool any_left(unsigned chunks) {
  return (chunks & NEXT_MASK) < chunks >> END_SHIFT;
}

static void work(struct ng_pool *pool, size_t thread) {
  size_t done = 0;
  for (size_t i = 0; i < pool->threads; i++) {
    atomic_uint *source = &pool->workers[(thread + i) % pool->threads].chunks;
    unsigned chunks = atomic_load(source);
    while (any_left(chunks)) {
      if (!atomic_compare_exchange_weak(source, &chunks, chunks + 1))
        continue;
      size_t chunk = chunks++ & NEXT_MASK;
      pool->task(pool->context, pool->count * chunk / pool->chunks,
                 pool->count * (chunk + 1) / pool->chunks, thread);
      done++;
    }
  }
  if (done)
    atomic_fetch_sub(&pool->unfinished, done);
}

static void sleep_until_needed(struct worker *worker) {
  struct ng_pool *pool = worker->pool;
  pthread_mutex_lock(&pool->lock);
  atomic_fetch_add(&pool->sleepers, 1);
  if (!any_left(atomic_load(&worker->chunks)) && !atomic_load(&pool->closing))
    pthread_cond_wait(&pool->wake, &pool->lock);
  atomic_fetch_sub(&pool->sleepers, 1);
  pthread_mutex_unlock(&pool->lock);
}

static void *serve(void *argument) {
  struct worker *worker = argument;
  struct ng_pool *pool = worker->pool;
  unsigned spins = 0;
  while (!atomic_load(&pool->closing)) {
    if (any_left(atomic_load(&worker->chunks))) {
      work(pool, (size_t)(worker - pool->workers));
      spins = 0;
    } else if (spins < SPINS_BEFORE_SLEEP) {
      relax(spins++);
    } else {
      sleep_until_needed(worker);
      spins = 0;
    }
  }
  return NULL;
}

static bool has_workers(const struct ng_pool *pool) {
  return pool->process == getpid();
}

static void wake_all(struct ng_pool *pool) {
  pthread_mutex_lock(&pool->lock);
  pthread_cond_broadcast(&pool->wake);
  pthread_mutex_unlock(&pool->lock);
}

void ng_pool_run(struct ng_pool *pool, ng_task *task, const void *context, size_t count,
                 size_t grain) {
  size_t threads = pool ? pool->threads : 1;
  if (threads == 1 || count < 2 * grain) {
    task(context, 0, count, 0);
    return;
  }
  size_t chunks = count / grain;
  if (chunks > threads * CHUNKS_PER_THREAD)
    chunks = threads * CHUNKS_PER_THREAD;
  else if (chunks > threads && grain > 1)
    chunks -= chunks % threads; /* equal shares */
  pool->task = task;
  pool->context = context;
  pool->count = count;
  pool->chunks = chunks;
  atomic_store_explicit(&pool->unfinished, chunks, memory_order_relaxed);
  size_t dealt = chunks < threads ? chunks : threads;
  for (size_t i = dealt; i-- > 0;)
    atomic_store(&pool->workers[i].chunks,
                 (unsigned)(chunks * i / dealt | chunks * (i + 1) / dealt << END_SHIFT));
  if (atomic_load(&pool->sleepers) && has_workers(pool))
    wake_all(pool);
  work(pool, 0);
  for (unsigned spins = 0; atomic_load(&pool->unfinished); spins++)
    relax(spins);
}

/* Stops the workers whose index is below `end`, and destroys the lock. */
static void end_workers(struct ng_pool *pool, size_t end) {
  atomic_store(&pool->closing, true);
  wake_all(pool);
  for (size_t i = 1; i < end; i++)
    pthread_join(pool->workers[i].thread, NULL);
  pthread_cond_destroy(&pool->wake);
  pthread_mutex_destroy(&pool->lock);
}

struct ng_pool *ng_pool_open(size_t threads) {
  char *memory = calloc(1, sizeof(struct ng_pool) + 64); /* not every target has aligned_alloc */
  if (!memory)
    return NULL;
  struct ng_pool *pool = (struct ng_pool *)(memory + 64 - (uintptr_t)memory % 64);
  pool->memory = memory;
  pool->process = getpid();
  threads = choose_threads(threads);
  pool->threads = threads < NG_MAX_THREADS ? threads : NG_MAX_THREADS;
  pthread_mutex_init(&pool->lock, NULL);
  pthread_cond_init(&pool->wake, NULL);
  for (size_t i = 1; i < pool->threads; i++) {
    pool->workers[i].pool = pool;
    if (pthread_create(&pool->workers[i].thread, NULL, serve, &pool->workers[i])) {
      end_workers(pool, i);
      free(memory);
      return NULL;
    }
  }
  return pool;
}

void ng_pool_close(struct ng_pool *pool) {
  if (!pool)
    return;
  if (has_workers(pool))
    end_workers(pool, pool->threads);
  free(pool->memory);
}

size_t ng_pool_threads(const struct ng_pool *pool) {
  return has_workers(pool) ? pool->threads : 1;
}
