/* Gives a model, whose shape is settled, its tensors. */
#ifndef BIND_H
#define BIND_H

#include "model.h"
#include "tensor_source.h"

/* Fails if one is missing, or if the source has one that the model has no use for. */
void bind_tensors(struct model *model, struct tensor_source *stored);

void bind_random_tensors(struct model *model, uint64_t seed);

#endif
