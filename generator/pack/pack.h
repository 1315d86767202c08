/* Writes the blob that a plan has laid out. */
#ifndef PACK_H
#define PACK_H

#include "../plan/plan.h"

void pack_weights(const struct plan *plan, const char *path);

#endif
