#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "system.h"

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

size_t ng_usable_cores(void) {
  uint64_t cores[16] = {0};
#if defined(__APPLE__)
  return (size_t)sysconf(_SC_NPROCESSORS_ONLN);
#elif defined(_WIN32)
  DWORD_PTR all = 0;
  GetProcessAffinityMask(GetCurrentProcess(), cores, &all);
#elif defined(__linux__)
  sched_getaffinity(0, sizeof cores, (void *)cores);
#endif
  size_t count = 0;
  for (size_t i = 0; i < sizeof cores * 8; i++)
    count += cores[i / 64] >> i % 64 & 1;
  return count ? count : 1;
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
