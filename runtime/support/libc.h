/* The runtime's access to the C library. Usually this only includes the standard headers. Phones
 * and microcontrollers are cross-compiled without their vendors' headers (NG_NO_HEADERS), so for
 * them every function that the runtime uses is declared here. NG_BARE means that there is no
 * operating system either. */
#ifndef NG_LIBC_H
#define NG_LIBC_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifndef NG_NO_HEADERS
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#else
#ifdef NG_BARE /* memory.c implements these four, over one static array */
#define malloc ng_malloc
#define calloc ng_calloc
#define realloc ng_realloc
#define free ng_free

/* format.c implements these two. */
#define snprintf ng_snprintf
#define vsnprintf ng_vsnprintf
#endif
void *malloc(size_t size);
void *calloc(size_t count, size_t size);
void *realloc(void *block, size_t size);
void free(void *block);

int memcmp(const void *a, const void *b, size_t size);
void *memcpy(void *to, const void *from, size_t size);
void *memmove(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);
char *strchr(const char *text, int byte);
int strcmp(const char *a, const char *b);
int strncmp(const char *a, const char *b, size_t size);
size_t strcspn(const char *text, const char *set);
size_t strspn(const char *text, const char *set);
size_t strlen(const char *text);
char *strstr(const char *text, const char *part);
long strtol(const char *text, char **end, int base);
unsigned long strtoul(const char *text, char **end, int base);
void qsort(void *items, size_t count, size_t size, int (*order)(const void *, const void *));
void *bsearch(const void *key, const void *items, size_t count, size_t size,
              int (*order)(const void *, const void *));
int snprintf(char *out, size_t size, const char *format, ...);
int vsnprintf(char *out, size_t size, const char *format, va_list arguments);

#if defined(__ANDROID__) || defined(__APPLE__)
/* Neither Bionic's lock types nor Darwin's are larger than this. */
typedef struct {
  uint64_t opaque[8];
} pthread_mutex_t, pthread_cond_t;
typedef long pthread_t;
int pthread_create(pthread_t *thread, const void *attributes, void *(*run)(void *), void *argument);
int pthread_join(pthread_t thread, void **result);
int pthread_mutex_init(pthread_mutex_t *lock, const void *attributes);
int pthread_mutex_lock(pthread_mutex_t *lock);
int pthread_mutex_unlock(pthread_mutex_t *lock);
int pthread_mutex_destroy(pthread_mutex_t *lock);
int pthread_cond_init(pthread_cond_t *condition, const void *attributes);
int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *lock);
int pthread_cond_broadcast(pthread_cond_t *condition);
int pthread_cond_destroy(pthread_cond_t *condition);
typedef int pid_t;
pid_t getpid(void);
int sched_yield(void);

#ifdef __APPLE__
enum { CLOCK_MONOTONIC = 6, _SC_NPROCESSORS_ONLN = 58 };
long sysconf(int name);
#else
enum { CLOCK_MONOTONIC = 1 };
int sched_getaffinity(int process, size_t size, void *cores);
char *strrchr(const char *text, int byte);
#endif

#ifdef __APPLE__
int *__error(void);
#define errno (*__error())
#else
int *__errno(void);
#define errno (*__errno())
#endif
enum { EACCES = 13, EEXIST = 17, EINVAL = 22, EFBIG = 27, F_OK = 0, W_OK = 2 };
#define S_ISREG(mode) (((mode)&0170000) == 0100000)
typedef struct FILE FILE;
FILE *fopen(const char *path, const char *mode);
char *fgets(char *out, int size, FILE *file);
size_t fread(void *out, size_t size, size_t count, FILE *file);
size_t fwrite(const void *bytes, size_t size, size_t count, FILE *file);
int feof(FILE *file);
int ferror(FILE *file);
int fflush(FILE *file);
int fileno(FILE *file);
int fclose(FILE *file);
int fsync(int file);
int fchmod(int file, unsigned short mode);
int access(const char *path, int mode);
int rename(const char *from, const char *to);
int remove(const char *path);
char *realpath(const char *path, char *resolved);
char *strerror(int error);

enum { RUSAGE_SELF = 0 };
struct timespec {
  long tv_sec, tv_nsec;
};
struct rusage {
  long times[4], ru_maxrss, rest[13];
};
typedef long time_t;
struct tm {
  long opaque[16];
};
time_t time(time_t *now);
struct tm *localtime_r(const time_t *now, struct tm *parts);
size_t strftime(char *out, size_t size, const char *format, const struct tm *parts);
int clock_gettime(int clock, struct timespec *now);
int getrusage(int who, struct rusage *usage);
#endif
#endif

#endif
