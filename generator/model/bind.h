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

/* architecture.c says which tensors a model has, and their shapes. */

/* Returns a new tensor with the name and shape that the model needs in this role, or NULL if it has
 * no such tensor. The values are random until an importer points it at stored ones. `layer` is 0
 * for a role that belongs to no layer. */
struct tensor *describe_tensor(const struct model *model, enum role role, size_t layer);

#endif
