/* Reads RoPE's settings from config.json. */
#ifndef ROPE_H
#define ROPE_H

#include "../../model/model.h"
#include "../../support/json_file.h"

/* Returns the object with RoPE's settings for the layers that have full attention. */
struct node rope_parameters(struct node config);

/* Returns the object with RoPE's settings for sliding-window layers, if they have their own. */
struct node sliding_rope_parameters(struct node config);

/* Gives the model its RoPE frequencies, with any scaling. Its layers' sizes must be known.
 * `context` is the length that it was trained for. */
void read_ropes(struct model *model, struct node config, double context);

#endif
