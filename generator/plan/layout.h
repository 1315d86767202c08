/* The blob's pieces and their kernels. */
#ifndef LAYOUT_H
#define LAYOUT_H

#include "plan.h"

void lay_out_weights(struct plan *plan);
const struct piece *find_piece(const struct pieces *pieces, const char *name);

/* The matrix that gives the logits; NULL for a lone layer. */
const struct piece *find_head(const struct plan *plan);

#endif
