/* A fork-join thread pool for jobs that last microseconds. */
#ifndef NG_POOL_H
#define NG_POOL_H

#include "libc.h"

enum { NG_MAX_THREADS = 64 };

struct ng_pool;

/* Does the items from `first` up to `end`. No two running tasks have the same `thread`. */
typedef void ng_task(const void *context, size_t first, size_t end, size_t thread);

/* `threads` counts the caller; 0 means one for each of ng_fast_cores. NULL on failure. */
struct ng_pool *ng_pool_open(size_t threads);
void ng_pool_close(struct ng_pool *pool);
size_t ng_pool_threads(const struct ng_pool *pool);

/* Does `count` items and returns when all are done. `grain` is the fewest items that are worth
 * handing to another thread. With no pool, the caller does them all. */
void ng_pool_run(struct ng_pool *pool, ng_task *task, const void *context, size_t count,
                 size_t grain);

#endif
