/* Lays out the weights blob as named pieces, and finds them again. */
#ifndef LAYOUT_H
#define LAYOUT_H

#include "plan.h"

/* Places every tensor and table in the blob, and creates the matrix kernels that they need. */
void lay_out_weights(struct plan *plan);

/* Returns the piece with this name, such as "O_PROJ", or NULL. */
const struct piece *find_piece(const struct pieces *pieces, const char *name);

/* Returns the LM head, which is the embedding if the two are tied; NULL for a lone attention
 * layer. */
const struct piece *find_head(const struct plan *plan);

#endif
