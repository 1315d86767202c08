/* What each system tells in its own way. */
#ifndef NG_SYSTEM_H
#define NG_SYSTEM_H

#include "libc.h"

#ifdef __APPLE__ /* <sys/sysctl.h> does not compile as strict C11 */
int sysctlbyname(const char *name, void *value, size_t *size, void *new_value, size_t new_size);
#endif

/* system.c: both are 0 where there is no operating system to ask. */
double ng_seconds(void);
double ng_peak_megabytes(void);

/* system.c: how many cores the process may run on, within its CPU quota; and how many of those are
 * fast. A slow core helps with separate jobs, but holds up threads that wait for each other. */
size_t ng_usable_cores(void);
size_t ng_fast_cores(void);

/* system.c: the local date by a strftime format; empty where there is no clock. */
void ng_today(char *out, size_t size, const char *format);

/* cpu.c: whether the CPU, and the system, can use a feature, by its name in target.c. */
bool ng_cpu_has(const char *feature);

#endif
