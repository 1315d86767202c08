/* Cleans the names of tensors that were saved while a trainer or an adapter wrapped the model. */
#ifndef UNWRAP_H
#define UNWRAP_H

#include "../../model/family.h"
#include "../../model/tensor_source.h"

/* Renames the entries as the unwrapped model has them, and marks those of a vision tower as taken.
 * It fails on a LoRA factor, which would otherwise be ignored. */
void unwrap(struct tensor_source *stored, const struct family *family);

/* Renames an adapter's entries, so that each starts with the name of a module of the unwrapped
 * model. */
void unwrap_adapter(struct tensor_source *stored);

#endif
