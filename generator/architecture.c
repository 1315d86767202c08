/* Each architecture's tensors. One table drives their import, their checks and random weights;
 * which parts a layer has follows from which tensors it has. */
#include "import.h"

#include <math.h>
#include <string.h>

/* By role. A '#' stands for the layer's number. */
static const struct family {
  const char *prefix; /* which names may have */
  bool transposed;    /* matrices are stored as [in, out] */
  float norm_offset;
  const char *names[ROLE_COUNT];
} families[] = {
    [ARCHITECTURE_ATTENTION] = {"",
                                true,
                                1,
                                {
                                    [ROLE_Q] = "q_proj.kernel",
                                    [ROLE_K] = "k_proj.kernel",
                                    [ROLE_V] = "v_proj.kernel",
                                    [ROLE_GATE] = "gate_proj.kernel",
                                    [ROLE_Q_NORM] = "q_norm.scale",
                                    [ROLE_K_NORM] = "k_norm.scale",
                                    [ROLE_OUT] = "out_proj.kernel",
                                }},
    [ARCHITECTURE_LLAMA] = {"model.",
                            false,
                            0,
                            {
                                [ROLE_EMBEDDING] = "embed_tokens.weight",
                                [ROLE_FINAL_NORM] = "norm.weight",
                                [ROLE_HEAD] = "lm_head.weight",
                                [ROLE_ATTENTION_NORM] = "layers.#.input_layernorm.weight",
                                [ROLE_Q] = "layers.#.self_attn.q_proj.weight",
                                [ROLE_K] = "layers.#.self_attn.k_proj.weight",
                                [ROLE_V] = "layers.#.self_attn.v_proj.weight",
                                [ROLE_OUT] = "layers.#.self_attn.o_proj.weight",
                                [ROLE_MLP_NORM] = "layers.#.post_attention_layernorm.weight",
                                [ROLE_MLP_GATE] = "layers.#.mlp.gate_proj.weight",
                                [ROLE_MLP_UP] = "layers.#.mlp.up_proj.weight",
                                [ROLE_MLP_DOWN] = "layers.#.mlp.down_proj.weight",
                            }}};

struct shape {
  size_t rows, columns; /* no rows: a vector */
};

static struct shape shape_of(const struct model *model, enum role role) {
  size_t width = model->width, heads_out = model->heads * model->value_dim;
  const struct shape shapes[ROLE_COUNT] = {
      [ROLE_EMBEDDING] = {model->vocabulary, width},
      [ROLE_FINAL_NORM] = {0, width},
      [ROLE_HEAD] = {model->vocabulary, width},
      [ROLE_ATTENTION_NORM] = {0, width},
      [ROLE_Q] = {model->heads * model->head_dim, width},
      [ROLE_K] = {model->kv_heads * model->head_dim, width},
      [ROLE_V] = {model->kv_heads * model->value_dim, width},
      [ROLE_GATE] = {heads_out, width},
      [ROLE_Q_NORM] = {0, model->head_dim},
      [ROLE_K_NORM] = {0, model->head_dim},
      [ROLE_OUT] = {width, heads_out},
      [ROLE_MLP_NORM] = {0, width},
      [ROLE_MLP_GATE] = {model->hidden, width},
      [ROLE_MLP_UP] = {model->hidden, width},
      [ROLE_MLP_DOWN] = {width, model->hidden},
  };
  return shapes[role];
}

struct binder {
  const struct model *model;
  const struct family *family;
  struct archive *archive;
  uint64_t seed;
};

/* NULL if the architecture has no such tensor, or if an optional one is not stored. */
static const struct tensor *bind(const struct binder *binder, enum role role, size_t layer,
                                 bool optional) {
  const struct family *family = binder->family;
  if (!family->names[role])
    return NULL;
  struct shape shape = shape_of(binder->model, role);
  struct tensor *tensor = allocate(1, sizeof *tensor);
  tensor->name = replace_all(family->names[role], "#", format("%zu", layer));
  tensor->rows = larger(shape.rows, 1);
  tensor->columns = shape.columns;
  if (!binder->archive) {
    tensor->element = ELEMENT_RANDOM;
    tensor->seed = seed_for(binder->seed, tensor->name);
    tensor->mean = shape.rows ? 0 : 1 - family->norm_offset;
    tensor->spread = shape.rows ? 1 / sqrtf((float)shape.columns) : 0.1F;
    return tensor;
  }
  struct entry *entry = find_entry(binder->archive, format("%s%s", family->prefix, tensor->name));
  if (!entry && !(entry = find_entry(binder->archive, tensor->name))) {
    if (optional)
      return NULL;
    fail("%s: tensor %s is missing%s", binder->archive->path, tensor->name,
         role == ROLE_HEAD ? ", and tie_word_embeddings is false" : "");
  }
  tensor->transposed = shape.rows && family->transposed;
  take_entry(entry, shape.rows ? 2 : 1, tensor);
  return tensor;
}

/* A tied matrix may be stored under either name, or both. Where both are stored and differ,
 * transformers keeps them apart, and so do we. */
static void bind_ends(struct model *model, const struct binder *binder) {
  const struct tensor *head =
      binder->archive || !model->tied ? bind(binder, ROLE_HEAD, 0, model->tied) : NULL;
  const struct tensor *embedding = bind(binder, ROLE_EMBEDDING, 0, model->tied && head);
  model->tied = model->tied && (!head || !embedding || same_values(head, embedding));
  model->own.of[ROLE_EMBEDDING] = embedding ? embedding : head;
  model->own.of[ROLE_HEAD] = model->tied ? NULL : head;
  model->own.of[ROLE_FINAL_NORM] = bind(binder, ROLE_FINAL_NORM, 0, false);
}

void bind_tensors(struct model *model, struct archive *archive, uint64_t seed) {
  struct binder binder = {model, &families[model->architecture], archive, seed};
  model->norm_offset = binder.family->norm_offset;
  bind_ends(model, &binder);
  model->layer = allocate(model->layers, sizeof *model->layer);
  for (size_t layer = 0; layer < model->layers; layer++)
    for (enum role role = ROLE_FIRST_OF_LAYER; role < ROLE_COUNT; role++)
      model->layer[layer].of[role] = bind(&binder, role, layer, false);
  for (size_t i = 0; archive && i < archive->count; i++) {
    const struct entry *entry = &archive->entries[i];
    /* Old checkpoints store RoPE's frequencies, which transformers ignores. */
    if (!entry->taken && !ends_with(entry->name, "rotary_emb.inv_freq"))
      fail("%s: tensor %s: this %s model has no use for it, so it would compute something else",
           entry->file->path, entry->name,
           key_rules[KEY_ARCHITECTURE].choices[model->architecture]);
  }
}
