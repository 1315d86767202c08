/* A model's shape, from what its weights state and what the spec asks for. */
#ifndef SHAPE_H
#define SHAPE_H

#include "model.h"

/* What the weights say of their shape, by the spec's key for it; 0 where they say nothing. */
struct stated {
  const char *where;
  size_t sizes[KEY_COUNT];
  const size_t *by_layer[KEY_COUNT]; /* for a size that is listed by layer; else NULL */
  double rope_theta;
  bool sliding[MAX_LAYERS]; /* by layer, if there is a sliding window */
  bool convolves[MAX_LAYERS];
};

/* Settles the model's shape from the weights and the spec, which must agree. */
void resolve_shape(struct model *model, const struct spec *spec, const struct stated *stated);

/* One size. With `absent` 0, the key is required unless the weights state it. */
size_t resolve_size(const struct spec *spec, const struct stated *stated, enum key key,
                    size_t absent);

/* Gives RoPE to the layers whose mixer has its bit in `mixers`. Returns the first new set. */
size_t add_ropes(struct model *model, double theta, unsigned mixers);

#endif
