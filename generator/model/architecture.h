/* Which tensors a model has, and their shapes. */
#ifndef ARCHITECTURE_H
#define ARCHITECTURE_H

#include "model.h"

/* Returns a new tensor with the name and shape that the model needs in this role, or NULL if it has
 * no such tensor. The values are random until an importer points it at stored ones. `layer` is 0
 * for a role that belongs to no layer. */
struct tensor *describe_tensor(const struct model *model, enum role role, size_t layer);

#endif
