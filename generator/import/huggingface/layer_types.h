/* Reads the settings of config.json that differ from layer to layer. */
#ifndef LAYER_TYPES_H
#define LAYER_TYPES_H

#include "../../model/shape.h"
#include "../../support/json_file.h"

/* Fills in the sliding window, and which layers slide or convolve. `stated` must have the number of
 * layers already. */
void read_layer_types(struct node config, const struct family *family, struct stated *stated);

/* Reads a JSON list that has a size from 1 to `most` for each layer, and fails on any other. */
const size_t *read_sizes_by_layer(struct node list, size_t layers, size_t most);

/* Whether this layer has no RoPE, as every fourth of SmolLM3 has none. */
bool lacks_rope(struct node config, const struct family *family, size_t layer);

#endif
