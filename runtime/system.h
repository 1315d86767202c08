/* What each system tells in its own way. */
#ifndef NG_SYSTEM_H
#define NG_SYSTEM_H

#include "libc.h"

/* system.c: the first two are 0 where there is no operating system to ask. */
double ng_seconds(void);
double ng_peak_megabytes(void);
size_t ng_usable_cores(void);

/* system.c: the local date by a strftime format; empty where there is no clock. */
void ng_today(char *out, size_t size, const char *format);

/* cpu.c: whether the CPU, and the system, can use a feature, by its name in target.c. */
bool ng_cpu_has(const char *feature);

#endif
