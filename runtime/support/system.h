/* What the runtime asks of the operating system: the time, memory use, the number of cores and
 * the CPU's features. Each system has its own calls for these, which stay behind this header. */
#ifndef NG_SYSTEM_H
#define NG_SYSTEM_H

#include "libc.h"

#ifdef __APPLE__ /* <sys/sysctl.h> does not compile as strict C11 */
int sysctlbyname(const char *name, void *value, size_t *size, void *new_value, size_t new_size);
#endif

/* system.c: returns the seconds on a monotonic clock, or 0 if there is no operating system. */
double ng_seconds(void);

/* system.c: returns the process's peak resident memory in MiB, or 0 if there is no operating
 * system. */
double ng_peak_megabytes(void);

/* system.c: as calloc, for a large block that is not all used. Its pages become resident only as
 * they are written. */
void *ng_allocate_untouched(size_t bytes);

/* system.c: returns how many cores the process may run on, within its CPU quota. */
size_t ng_usable_cores(void);

/* system.c: like ng_usable_cores, but without slow efficiency cores. Such a core helps with
 * independent jobs, but holds up threads that wait for each other. */
size_t ng_fast_cores(void);

/* system.c: writes the local date by a strftime format, or "" if there is no clock. */
void ng_today(char *out, size_t size, const char *format);

/* cpu.c: whether both the CPU and the operating system support a feature, such as "avx2" or
 * "dotprod". An unknown name gives false. */
bool ng_cpu_has(const char *feature);

#endif
