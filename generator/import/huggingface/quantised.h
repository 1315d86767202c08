/* Checkpoints whose weights were quantised before they were saved. FP8 is decoded. The other
 * methods are recognised, so that an error can say what to use instead. */
#ifndef QUANTISED_H
#define QUANTISED_H

#include "../../model/tensor_source.h"
#include "../../support/json_file.h"

/* Fails if this config.json describes a quantisation other than FP8. */
void check_quantisation(struct node config);

/* Gives each FP8 tensor its scales, and marks those as taken. The scales of activations and of the
 * cache are marked too: they only say how another engine rounds as it computes. */
void pair_scales(struct tensor_source *stored, struct node config);

#endif
