/* What the two halves of Needle's importer share. */
#ifndef NEEDLE_H
#define NEEDLE_H

#include "../import.h"
#include "cact.h"

/* The layers that have an engram, in the archive's order. */
struct sites {
  size_t layers[16], count;
};

/* needle_tensors.c: takes all of the archive's records. Only the first `outputs` tokens are kept.
 */
void take_tensors(struct cact *cact, struct model *model, const struct sites *sites,
                  size_t outputs);

#endif
