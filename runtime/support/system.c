/* The clock, memory use, the date and the count of cores, for each operating system. Most of the
 * file counts cores on Linux, where the affinity mask, cgroup quotas and big.LITTLE all matter. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "system.h"

#include "buffer.h"

#if defined(_WIN32)
#include <windows.h>

#include <psapi.h>
#include <time.h>
#elif defined(__wasm__)
#include <time.h>
#elif !defined(NG_NO_HEADERS)
#include <sched.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>
#endif

double ng_seconds(void) {
#if defined(NG_BARE)
  return 0;
#else
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
#endif
}

double ng_peak_megabytes(void) {
#if defined(NG_BARE)
  return 0;
#elif defined(__wasm__)
  return (double)__builtin_wasm_memory_size(0) / 16;
#elif defined(_WIN32)
  PROCESS_MEMORY_COUNTERS counters = {0};
  GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters);
  return (double)counters.PeakWorkingSetSize / (1 << 20);
#else
  struct rusage usage = {0};
  getrusage(RUSAGE_SELF, &usage);
#if defined(__APPLE__)
  usage.ru_maxrss /= 1024;
#endif
  return (double)usage.ru_maxrss / 1024;
#endif
}

#if defined(__wasm__)
enum { WASM_PAGE = 1 << 16, SYSTEM_PAGE = 1 << 12 };

/* Writes only to the pages that are not zero already. */
static void clear(char *bytes, size_t size) {
  for (size_t first = 0; first < size; first += SYSTEM_PAGE) {
    size_t count = smaller(SYSTEM_PAGE, size - first);
    char bits = 0;
    for (size_t i = 0; i < count; i++)
      bits = (char)(bits | bytes[first + i]);
    if (bits)
      memset(bytes + first, 0, count);
  }
}

/* WASI's calloc writes to the whole block. Pages that the memory grows by are zero already, except
 * at the block's two ends, where the allocator may have kept its records. */
void *ng_allocate_untouched(size_t bytes) {
  uint64_t fresh = (uint64_t)__builtin_wasm_memory_size(0) * WASM_PAGE;
  char *volatile block = malloc(bytes); /* the compiler must not take its bytes for undefined */
  if (!block)
    return NULL;
  size_t used = fresh > (uintptr_t)block ? (size_t)(fresh - (uintptr_t)block) : 0;
  size_t end = smaller(bytes, WASM_PAGE);
  clear(block, smaller(bytes - end, used) + end);
  clear(block + bytes - end, end);
  return block;
}
#else
void *ng_allocate_untouched(size_t bytes) {
  return calloc(1, bytes); /* it maps so large a block without touching it */
}
#endif

#if defined(__linux__)
enum { MAX_CORES = 1024, PATH_BYTES = 1024 };

/* A core is slow below this percentage of the fastest core's capacity. Arm's in-order cores have
 * from 15% to 55%. In a design without in-order cores, the smaller cores have about 70%. */
enum { SLOW_PERCENT = 60 };

/* The `index`th number in a file of the kernel's; 0 if there is none, as for "max" or -1. */
static size_t read_number(const char *folder, const char *name, size_t index) {
  char path[PATH_BYTES + 64], text[64] = "", *at = text;
  snprintf(path, sizeof path, "%s/%s", folder, name);
  FILE *file = fopen(path, "re");
  if (!file)
    return 0;
  long number = 0;
  if (fgets(text, sizeof text, file))
    for (size_t i = 0; i <= index; i++)
      number = strtol(at, &at, 10);
  fclose(file);
  return number > 0 ? (size_t)number : 0;
}

/* Returns a cgroup's CPU quota in cores, rounded up, or SIZE_MAX if it has none. `unified` means
 * cgroup v2, which has the quota and the period in one file. */
static size_t group_quota(const char *folder, bool unified) {
  size_t quota = read_number(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", 0);
  size_t period = read_number(folder, unified ? "cpu.max" : "cpu.cfs_period_us", unified);
  return quota && period ? (quota + period - 1) / period : SIZE_MAX;
}

/* Every ancestor's quota binds too. A container may see its own group as the root, while `group`
 * is the host's name for it, so a folder that is not there is passed over. */
static size_t inherited_quota(const char *group, bool unified) {
  const char *root = unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu";
  char folder[PATH_BYTES];
  snprintf(folder, sizeof folder, "%s%.*s", root, (int)strcspn(group, "\n"), group);
  size_t quota = SIZE_MAX;
  while (strlen(folder) >= strlen(root)) {
    quota = smaller(quota, group_quota(folder, unified));
    *strrchr(folder, '/') = 0;
  }
  return quota;
}

static bool lists_cpu(const char *controllers) {
  for (const char *at = controllers; *at; at += *at == ',') {
    size_t size = strcspn(at, ",");
    if (size == strlen("cpu") && memcmp(at, "cpu", size) == 0)
      return true;
    at += size;
  }
  return false;
}

/* Returns the tightest quota of the process's cgroups. Each line of /proc/self/cgroup is
 * ID:CONTROLLERS:GROUP, and the line for cgroup v2 lists no controller. */
static size_t cpu_quota(void) {
  size_t quota = SIZE_MAX;
  FILE *file = fopen("/proc/self/cgroup", "re");
  if (!file)
    return quota;
  for (char line[PATH_BYTES]; fgets(line, sizeof line, file);) {
    char *controllers = strchr(line, ':');
    char *group = controllers ? strchr(++controllers, ':') : NULL;
    if (!group)
      continue;
    *group++ = 0;
    if (!*controllers || lists_cpu(controllers))
      quota = smaller(quota, inherited_quota(group, !*controllers));
  }
  fclose(file);
  return quota;
}

/* Counts the cores that the process may run on. With `fast`, the slowest kind is left out if it is
 * slow. Only a system with cores of several kinds tells their capacities. */
static size_t count_cores(bool fast) {
  uint64_t allowed[MAX_CORES / 64] = {0};
  sched_getaffinity(0, sizeof allowed, (void *)allowed);
  size_t count = 0, slowest = 0, least = SIZE_MAX, most = 0;
  for (size_t core = 0; core < MAX_CORES; core++) {
    if (!(allowed[core / 64] >> core % 64 & 1))
      continue;
    count++;
    char folder[64];
    snprintf(folder, sizeof folder, "/sys/devices/system/cpu/cpu%zu", core);
    size_t capacity = fast ? read_number(folder, "cpu_capacity", 0) : 0;
    if (!capacity)
      continue;
    if (capacity < least) {
      least = capacity;
      slowest = 0;
    }
    slowest += capacity == least;
    most = capacity > most ? capacity : most;
  }
  if (slowest && least * 100 < most * SLOW_PERCENT)
    count -= slowest;
  return count ? smaller(count, cpu_quota()) : 1;
}
#elif defined(__APPLE__)
static size_t count_cores(bool fast) {
  int count = (int)sysconf(_SC_NPROCESSORS_ONLN);
  if (fast) /* only a Mac with efficiency cores need know this name */
    sysctlbyname("hw.perflevel0.logicalcpu", &count, &(size_t){sizeof count}, NULL, 0);
  return (size_t)count;
}
#elif defined(_WIN32)
static size_t count_cores(bool fast) {
  (void)fast;
  DWORD_PTR allowed = 0, all = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all);
  return allowed ? (size_t)__builtin_popcountll(allowed) : 1;
}
#else
static size_t count_cores(bool fast) {
  (void)fast;
  return 1;
}
#endif

size_t ng_usable_cores(void) {
  return count_cores(false);
}

size_t ng_fast_cores(void) {
  return count_cores(true);
}

void ng_today(char *out, size_t size, const char *format) {
  *out = 0;
#if defined(NG_BARE)
  (void)size, (void)format;
#else
  time_t now = time(NULL);
  struct tm parts;
#if defined(_WIN32)
  localtime_s(&parts, &now);
#else
  localtime_r(&now, &parts);
#endif
  out[strftime(out, size, format, &parts)] = 0;
#endif
}
