/* Tests the thread pool. Every item of every job must be done exactly once, also after the workers
 * have gone to sleep, and in a child of fork, which has none of the workers. */
#include "../../runtime/support/pool.h"
#include "../support/check.h"

#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

enum { ITEMS = 97 };
static size_t done[ITEMS], expected[ITEMS];

static void count(const void *context, size_t first, size_t end, size_t thread) {
  CHECK(thread < *(const size_t *)context && first < end);
  for (size_t i = first; i < end; i++)
    done[i]++;
}

static void run_job(struct ng_pool *pool, size_t threads, size_t job) {
  size_t items = 1 + job * 31 % ITEMS;
  ng_pool_run(pool, count, &threads, items, 1 + job % 7);
  for (size_t i = 0; i < ITEMS; i++)
    CHECK(done[i] == (expected[i] += i < items));
}

static void use_in_child(struct ng_pool *pool) {
  pid_t child = fork();
  if (!child) {
    alarm(20);
    CHECK(ng_pool_threads(pool) == 1);
    for (size_t job = 0; job < 100; job++)
      run_job(pool, 1, job);
    ng_pool_close(pool);
    _exit(0);
  }
  int status = 1;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}

int main(void) {
  for (size_t threads = 1; threads <= 5; threads++) {
    struct ng_pool *pool = ng_pool_open(threads);
    CHECK(pool && ng_pool_threads(pool) == threads);
    for (size_t job = 0; job < 20000; job++) {
      run_job(pool, threads, job);
      if (job % 5000 == 0)
        thrd_sleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
      if (job % 2500 <= 1) /* with the workers asleep, waking, and busy */
        use_in_child(pool);
    }
    ng_pool_close(pool);
  }
  return 0;
}
