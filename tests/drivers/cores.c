/* cores N: prints the usable cores and a pool's default threads, on a machine that lets the process
 * run on its first N cores, and whose /proc and /sys are in the working folder. The linker sends
 * the two calls that would ask the real one here. */
#include "../../runtime/support/pool.h"
#include "../../runtime/support/system.h"

static size_t cores;

FILE *real_fopen(const char *path, const char *mode) __asm__("__real_fopen");
FILE *open_here(const char *path, const char *mode) __asm__("__wrap_fopen");
int first_cores(int process, size_t size, uint8_t *mask) __asm__("__wrap_sched_getaffinity");

FILE *open_here(const char *path, const char *mode) {
  return real_fopen(path + 1, mode);
}

int first_cores(int process, size_t size, uint8_t *mask) {
  (void)process;
  memset(mask, 0, size);
  for (size_t i = 0; i < cores; i++)
    mask[i / 8] |= 1 << i % 8;
  return 0;
}

int main(int count, char **arguments) {
  cores = strtoul(arguments[count - 1], NULL, 10);
  struct ng_pool *pool = ng_pool_open(0);
  printf("%zu %zu\n", ng_usable_cores(), ng_pool_threads(pool));
  ng_pool_close(pool);
  return 0;
}
