/* Needle 3's depth ladder: the model is trained so that subsets of its layers, called rungs, work
 * as smaller models. */
#ifndef LADDER_H
#define LADDER_H

#include "../../model/model.h"

/* Reduces the model to the rung of `depth` layers, which must be at least 2. */
void take_rung(struct model *model, size_t depth);

#endif
