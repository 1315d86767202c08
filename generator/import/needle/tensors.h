/* The tensors of a Needle archive. */
#ifndef TENSORS_H
#define TENSORS_H

#include "../../model/model.h"
#include "cact.h"

enum { MAX_SITES = 16 };

/* The layers that have an engram, in the archive's order. */
struct sites {
  size_t layers[MAX_SITES], count;
};

/* Binds all of the archive's records to the model, whose sizes must be known. Only the first
 * `outputs` rows of the embedding are kept. */
void take_tensors(struct cact *cact, struct model *model, const struct sites *sites,
                  size_t outputs);

#endif
