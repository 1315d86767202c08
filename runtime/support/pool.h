/* A fork-join thread pool for jobs that last microseconds, such as one matrix product of a
 * forward pass. The calling thread takes part in each job. pool.c implements it, and
 * pool_single.c stands in on targets without threads. A pool runs one job at a time. */
#ifndef NG_POOL_H
#define NG_POOL_H

#include "libc.h"

enum { NG_MAX_THREADS = 64 };

struct ng_pool;

/* Processes the items from `first` up to, but not including, `end`. No two tasks that run at
 * once have the same `thread`, so it can index per-thread scratch memory. */
typedef void ng_task(const void *context, size_t first, size_t end, size_t thread);

/* Starts a pool of `threads` threads, counting the caller, up to NG_MAX_THREADS. 0 means
 * ng_fast_cores(). Returns NULL if memory or a thread cannot be had. */
struct ng_pool *ng_pool_open(size_t threads);

/* Stops the threads and frees the pool, which may be NULL. */
void ng_pool_close(struct ng_pool *pool);

/* Returns the number of threads, counting the caller. It is 1 in a child of fork(). */
size_t ng_pool_threads(const struct ng_pool *pool);

/* Runs `task` over `count` items, and returns when all are done. `grain` is the fewest items
 * that are worth handing to another thread. If `pool` is NULL, the caller does them all. */
void ng_pool_run(struct ng_pool *pool, ng_task *task, const void *context, size_t count,
                 size_t grain);

#endif
