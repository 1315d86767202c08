/* Resolves a model's sizes, from what its weights state and what the spec asks for. */
#ifndef SHAPE_H
#define SHAPE_H

#include "model.h"
#include "tensor_source.h"

/* What a weights file states about the model. Sizes are indexed by the spec's key for them, and are
 * 0 where the file says nothing. With random weights all of it is zero. */
struct stated {
  /* The file's path, for messages. */
  const char *where;
  size_t sizes[KEY_COUNT];
  const size_t *by_layer[KEY_COUNT]; /* one size for each layer, where they are listed; else NULL */
  double rope_theta;
  bool bidirectional;
  bool sliding[MAX_LAYERS];         /* by layer, if there is a sliding window */
  bool lacks_attention[MAX_LAYERS]; /* by layer: it has the family's other mixer */
};

/* Fills in the sizes of the model and of each layer. It fails if the weights and the spec disagree,
 * or if the sizes do not fit together. */
void resolve_shape(struct model *model, const struct spec *spec, const struct stated *stated);

/* Returns one size: the weights', else the spec's, else `absent`. With `absent` 0, one of the two
 * must give it. */
size_t resolve_size(const struct spec *spec, const struct stated *stated, enum key key,
                    size_t absent);

/* Has each of the last `count` layers read the keys and values of the last layer before them that
 * has the same mixer. Returns false, and changes nothing, if one has no such layer of its shape. */
bool share_caches(struct model *model, size_t count);

/* Restricts RoPE to a part of each head, in the layers without a sliding window. */
void rotate_partly(struct model *model, struct partial_rope partial);

/* Adds RoPE frequencies with base `theta` for the layers whose `enum mixer` has its bit set in
 * `mixers`, one set for each size of rotation among them. Returns the index of the first new set,
 * so that the caller can scale them. */
size_t add_ropes(struct model *model, double theta, unsigned mixers);

/* bind.c gives a model its tensors, once its sizes are known. */

/* Points each of the model's tensors at its stored values. It fails if a tensor is missing or has
 * the wrong shape, and also if the source has one that the model would ignore. */
void bind_tensors(struct model *model, struct tensor_source *stored);

/* Returns the draft layer that is stored with the model, or NULL if there is none. `names` are its
 * tensors' names by role. It has no embedding or LM head of its own. */
struct model *bind_draft_layer(const struct model *model, struct tensor_source stored,
                               const char *const *names);

/* Gives every tensor random values, which depend only on the seed and on which tensor it is. */
void bind_random_tensors(struct model *model, uint64_t seed);

/* architecture.c says which tensors a model has, and their shapes. */

/* Returns a new tensor with the name and shape that the model needs in this role, or NULL if it has
 * no such tensor. The values are random until an importer points it at stored ones. `layer` is 0
 * for a role that belongs to no layer. */
struct tensor *describe_tensor(const struct model *model, enum role role, size_t layer);

#endif
