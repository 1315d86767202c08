/* Needle 3's depth ladder. */
#ifndef LADDER_H
#define LADDER_H

#include "../../model/model.h"

/* Keeps so many of the layers. */
void take_rung(struct model *model, size_t depth);

#endif
