/* The tensors that a model has. */
#ifndef ARCHITECTURE_H
#define ARCHITECTURE_H

#include "model.h"

/* A tensor's name and shape, with random values. NULL if the model has none. */
struct tensor *describe_tensor(const struct model *model, enum role role, size_t layer);

#endif
