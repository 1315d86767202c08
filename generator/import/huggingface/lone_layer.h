/* The weights of one attention layer. */
#ifndef LONE_LAYER_H
#define LONE_LAYER_H

#include "../../model/model.h"
#include "../../model/tensor_source.h"

void import_lone_layer(struct model *model, const struct spec *spec, struct tensor_source *stored);

#endif
