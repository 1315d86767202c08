/* Merges a LoRA adapter's tensors into a model. */
#ifndef ADAPTER_MERGE_H
#define ADAPTER_MERGE_H

#include "../../model/model.h"
#include "adapter.h"

/* Changes the model's tensors so that it computes what PEFT's does with the adapter. That may
 * resize its vocabulary and untie its head. Fails if the adapter has a tensor that is not used. */
void merge_adapter(struct model *model, const struct spec *spec, const struct adapter *adapter);

#endif
