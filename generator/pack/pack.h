/* Writes weights.bin, the blob that the plan has laid out. */
#ifndef PACK_H
#define PACK_H

#include "../plan/plan.h"

/* Reads, quantises and writes every piece of the plan to the file at `path`. It works on one tile
 * at a time, so it needs little memory whatever the model's size. */
void pack_weights(const struct plan *plan, const char *path);

#endif
