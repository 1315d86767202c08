/* The interface of pool.h for a target without threads. The caller runs each job whole. */
#include "pool.h"

#ifdef __wasm__ /* these give way to pool.c's in a module that has threads */
#pragma weak ng_pool_open
#pragma weak ng_pool_close
#pragma weak ng_pool_threads
#pragma weak ng_pool_run
#endif

struct ng_pool *ng_pool_open(size_t threads) {
  static char nothing;
  (void)threads;
  return (struct ng_pool *)&nothing;
}

void ng_pool_close(struct ng_pool *pool) {
  (void)pool;
}

size_t ng_pool_threads(const struct ng_pool *pool) {
  (void)pool;
  return 1;
}

void ng_pool_run(struct ng_pool *pool, ng_task *task, const void *context, size_t count,
                 size_t grain) {
  (void)pool;
  (void)grain;
  task(context, 0, count, 0);
}
