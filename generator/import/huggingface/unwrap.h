/* Tensors that were saved while a trainer or an adapter wrapped the model. */
#ifndef UNWRAP_H
#define UNWRAP_H

#include "../../model/family.h"
#include "../../model/tensor_source.h"

#define ADAPTER_ADVICE                                                                             \
  "an adapter is not applied, so the fine-tune would be left out; merge it with PEFT's "           \
  "merge_and_unload(), and give a folder that has the merged model alone"

/* Gives the tensors the names that the bare model has for them. */
void unwrap(struct tensor_source *stored, const struct family *family);

#endif
