/* How the kernels of one instruction set cut up their work. */
#ifndef TILING_H
#define TILING_H

#include "plan.h"

struct tiling choose_tiling(const struct plan *plan, const struct isa *isa);

#endif
