/* Imports one attention layer with no model around it, from a safetensors file. */
#ifndef LONE_LAYER_H
#define LONE_LAYER_H

#include "../../model/model.h"
#include "../../model/tensor_source.h"

/* Takes the layer's sizes from its tensors' shapes, checks them against the spec, and binds the
 * tensors. */
void import_lone_layer(struct model *model, const struct spec *spec, struct tensor_source *stored);

#endif
