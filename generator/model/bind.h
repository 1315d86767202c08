/* Gives a model its tensors, once its sizes are known. */
#ifndef BIND_H
#define BIND_H

#include "model.h"
#include "tensor_source.h"

/* Points each of the model's tensors at its stored values. It fails if a tensor is missing or has
 * the wrong shape, and also if the source has one that the model would ignore. */
void bind_tensors(struct model *model, struct tensor_source *stored);

/* Gives every tensor random values, which depend only on the seed and on which tensor it is. */
void bind_random_tensors(struct model *model, uint64_t seed);

#endif
