/* limits THREADS [BYTES [huge]]: measures the machine's limits for roofline.py. With BYTES it
 * prints the rate of a streaming read of a buffer of that size, in GB/s, on huge pages if asked.
 * Without, it prints the peak rate of 8-bit multiply-adds, in billions a second. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../support/check.h"
#include "clock.h"

#include <immintrin.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#if defined(__AVX512VNNI__)
typedef __m512i vector;
#define MULTIPLY_ADD(sum, a, b) _mm512_dpbusd_epi32(sum, a, b)
#else
typedef __m256i vector;
#define MULTIPLY_ADD(sum, a, b) _mm256_add_epi16(sum, _mm256_maddubs_epi16(a, b))
#endif

enum { SUMS = 12, STEPS = 1 << 25, HUGE_PAGE = 2 << 20 };

static size_t share, passes;

/* Which way of reading is faster depends on the CPU. */
static void *read_streams(void *memory) {
  vector sum = {0};
  size_t apart = share / sizeof sum / 4;
  for (size_t pass = 0; pass < passes; pass++)
    for (const vector *at = memory, *end = at + apart; at < end; at++)
      sum ^= at[0] ^ at[apart] ^ at[2 * apart] ^ at[3 * apart];
  __asm__ volatile("" : : "v"(sum));
  return NULL;
}

static void *read_ahead(void *memory) {
  vector sum = {0};
  for (size_t pass = 0; pass < passes; pass++)
    for (const vector *at = memory, *end = at + share / sizeof *at; at < end; at++) {
      __builtin_prefetch((const char *)at + 4096);
      sum ^= *at;
    }
  __asm__ volatile("" : : "v"(sum));
  return NULL;
}

static void *multiply(void *unused) {
  vector sums[SUMS] = {0}, a = {1};
  for (size_t step = 0; step < STEPS; step++)
#pragma clang loop unroll(full)
    for (size_t i = 0; i < SUMS; i++) {
      __asm__ volatile("" : "+v"(a), "+v"(sums[i]));
      sums[i] = MULTIPLY_ADD(sums[i], a, a);
    }
  return unused;
}

static double time_threads(size_t threads, void *(*work)(void *), char *memory) {
  pthread_t running[2];
  double start = now();
  for (size_t i = 0; i < threads; i++)
    CHECK(pthread_create(&running[i], NULL, work, memory + i * share) == 0);
  for (size_t i = 0; i < threads; i++)
    pthread_join(running[i], NULL);
  return now() - start;
}

int main(int count, char **arguments) {
  size_t threads = count > 1 ? strtoul(arguments[1], NULL, 10) : 0,
         bytes = count > 2 ? strtoul(arguments[2], NULL, 10) : 0;
  size_t rounded = (bytes / HUGE_PAGE + 1) * HUGE_PAGE;
  char *memory = aligned_alloc(HUGE_PAGE, rounded);
  CHECK(memory && (threads == 1 || threads == 2));
  madvise(memory, rounded, count > 3 ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  memset(memory, 1, bytes);
  share = bytes / threads / 64 * 64;
  passes = 4000000000 / rounded + 1;
  double first = time_threads(threads, bytes ? read_streams : multiply, memory),
         second = bytes ? time_threads(threads, read_ahead, memory) : first;
  printf("%f\n", (double)(threads * (bytes ? share * passes : sizeof(vector) * SUMS * STEPS)) /
                     (first < second ? first : second) / 1e9);
  free(memory);
  return 0;
}
