/* A lone attention layer has no config: its tensors' shapes say everything. */
#include "huggingface.h"

static size_t stored_size(const struct tensor_source *stored, const char *name, size_t rank,
                          size_t dimension) {
  const struct entry *entry = find_entry(stored, name);
  if (!entry)
    fail("%s: tensor %s is missing. A lone attention layer has it; any other checkpoint needs "
         "its config.json beside it",
         stored->path, name);
  if (entry->rank != rank || !entry->shape[dimension])
    fail("%s: tensor %s: it must have %zu dimensions, none empty", stored->path, name, rank);
  return entry->shape[dimension];
}

void import_lone_layer(struct model *model, const struct spec *spec, struct tensor_source *stored) {
  struct stated stated = {.where = stored->path};
  size_t *sizes = stated.sizes;
  sizes[KEY_D_MODEL] = stored_size(stored, "q_proj.kernel", 2, 0);
  sizes[KEY_ATTN_DIM] = stored_size(stored, "q_proj.kernel", 2, 1);
  sizes[KEY_HEAD_DIM] = stored_size(stored, "q_norm.scale", 1, 0);
  sizes[KEY_NUM_HEADS] = larger(sizes[KEY_ATTN_DIM] / sizes[KEY_HEAD_DIM], 1);
  sizes[KEY_NUM_KV_HEADS] =
      larger(stored_size(stored, "k_proj.kernel", 2, 1) / sizes[KEY_HEAD_DIM], 1);
  resolve_shape(model, spec, &stated);
  unwrap(stored, model->family);
  bind_tensors(model, stored);
}
