/* Every item of every job is done once, also after the workers have gone to sleep. */
#include "../../runtime/pool.h"
#include "check.h"

#include <threads.h>

enum { ITEMS = 97 };
static size_t done[ITEMS], expected[ITEMS];

static void count(const void *context, size_t first, size_t end, size_t thread) {
  CHECK(thread < *(const size_t *)context && first < end);
  for (size_t i = first; i < end; i++)
    done[i]++;
}

int main(void) {
  for (size_t threads = 1; threads <= 5; threads++) {
    struct ng_pool *pool = ng_pool_open(threads);
    CHECK(pool && ng_pool_threads(pool) == threads);
    for (size_t job = 0; job < 20000; job++) {
      size_t items = 1 + job * 31 % ITEMS;
      ng_pool_run(pool, count, &threads, items, 1 + job % 7);
      for (size_t i = 0; i < ITEMS; i++)
        CHECK(done[i] == (expected[i] += i < items));
      if (job % 5000 == 0)
        thrd_sleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
    }
    ng_pool_close(pool);
  }
  return 0;
}
