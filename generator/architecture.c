/* Each architecture's tensors. One table drives their import, their checks and random weights;
 * which parts a layer has follows from which tensors it has. */
#include "import.h"

#include <math.h>
#include <string.h>

/* By role. A '#' stands for the layer's number. */
static const char *const attention_names[ROLE_COUNT] = {
    [ROLE_Q] = "q_proj.kernel",     [ROLE_K] = "k_proj.kernel",
    [ROLE_V] = "v_proj.kernel",     [ROLE_GATE] = "gate_proj.kernel",
    [ROLE_Q_NORM] = "q_norm.scale", [ROLE_K_NORM] = "k_norm.scale",
    [ROLE_OUT] = "out_proj.kernel",
};

static const char *const llama_names[ROLE_COUNT] = {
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
};

/* An archive has no names, so these serve messages alone. */
static const char *const needle_names[ROLE_COUNT] = {
    [ROLE_EMBEDDING] = "embedding",
    [ROLE_FINAL_NORM] = "final_norm",
    [ROLE_EMBEDDING_PROBES] = "contrastive_head.probes",
    [ROLE_EMBEDDING_PROJECTION] = "contrastive_head.proj",
    [ROLE_EMBEDDING_BIAS] = "contrastive_head.bias",
    [ROLE_CONFIDENCE_PROBES] = "confidence_head.probes",
    [ROLE_CONFIDENCE_PROJECTION] = "confidence_head.proj",
    [ROLE_CONFIDENCE_BIAS] = "confidence_head.bias",
    [ROLE_ATTENTION_NORM] = "layer#.norm_in",
    [ROLE_Q] = "layer#.q_proj",
    [ROLE_K] = "layer#.k_proj",
    [ROLE_V] = "layer#.v_proj",
    [ROLE_GATE] = "layer#.gate_proj",
    [ROLE_Q_NORM] = "layer#.q_norm",
    [ROLE_K_NORM] = "layer#.k_norm",
    [ROLE_OUT] = "layer#.out_proj",
    [ROLE_POST_NORM] = "layer#.post_norm",
    [ROLE_ATTENTION_SHARE] = "layer#.attn_gate",
    [ROLE_MLP_NORM] = "layer#.pre_hada",
    [ROLE_D1] = "layer#.d1",
    [ROLE_D2] = "layer#.d2",
    [ROLE_D3] = "layer#.d3",
    [ROLE_LANE_SCALE] = "mhc_a_pre",
    [ROLE_LANE_SCALE + 1] = "mhc_a_post",
    [ROLE_LANE_SCALE + 2] = "mhc_a_res",
    [ROLE_LANE_BIAS] = "mhc_b_pre",
    [ROLE_LANE_BIAS + 1] = "mhc_b_post",
    [ROLE_LANE_BIAS + 2] = "mhc_b_res",
    [ROLE_LANE_MATRIX] = "mhc_phi_pre",
    [ROLE_LANE_MATRIX + 1] = "mhc_phi_post",
    [ROLE_LANE_MATRIX + 2] = "mhc_phi_res",
    [ROLE_ENGRAM_ROWS] = "layer#.engram.tables",
    [ROLE_ENGRAM_KEY] = "layer#.engram.key_proj",
    [ROLE_ENGRAM_VALUE] = "layer#.engram.value_proj",
    [ROLE_ENGRAM_FILTER] = "layer#.engram.taps",
};

static const struct family {
  const char *const *names;
  const char *prefix; /* which names may have */
  bool transposed;    /* matrices are stored as [in, out] */
  float norm_offset;  /* added to a stored gain */
} families[] = {[ARCHITECTURE_ATTENTION] = {attention_names, "", true, 1},
                [ARCHITECTURE_LLAMA] = {llama_names, "model.", false, 0},
                [ARCHITECTURE_NEEDLE2] = {needle_names, "", false, 1}};

struct shape {
  enum use use;
  size_t rows, columns; /* either is 0 if the model has no such tensor */
};

static struct shape shape_of(const struct model *model, enum role role) {
  const struct head *embedding = &model->head[NG_HEAD_EMBEDDING],
                    *confidence = &model->head[NG_HEAD_CONFIDENCE];
  const struct engram *engram = &model->engram;
  size_t width = model->width, heads_out = model->heads * model->value_dim, lanes = model->streams;
  const struct shape shapes[ROLE_COUNT] = {
      [ROLE_EMBEDDING] = {USE_MATRIX, model->vocabulary, width},
      [ROLE_FINAL_NORM] = {USE_GAIN, 1, width},
      [ROLE_HEAD] = {USE_MATRIX, model->vocabulary, width},
      [ROLE_EMBEDDING_PROBES] = {USE_VALUES, embedding->probes, width},
      [ROLE_EMBEDDING_PROJECTION] = {USE_HALVES, embedding->outputs, embedding->probes * width},
      [ROLE_EMBEDDING_BIAS] = {USE_VALUES, 1, embedding->outputs},
      [ROLE_CONFIDENCE_PROBES] = {USE_VALUES, confidence->probes, width},
      [ROLE_CONFIDENCE_PROJECTION] = {USE_HALVES, confidence->outputs, confidence->probes * width},
      [ROLE_CONFIDENCE_BIAS] = {USE_VALUES, 1, confidence->outputs},
      [ROLE_ATTENTION_NORM] = {USE_GAIN, 1, width},
      [ROLE_Q] = {USE_MATRIX, model->heads * model->head_dim, width},
      [ROLE_K] = {USE_MATRIX, model->kv_heads * model->head_dim, width},
      [ROLE_V] = {USE_MATRIX, model->kv_heads * model->value_dim, width},
      [ROLE_GATE] = {USE_MATRIX, heads_out, width},
      [ROLE_Q_NORM] = {USE_GAIN, 1, model->head_dim},
      [ROLE_K_NORM] = {USE_GAIN, 1, model->head_dim},
      [ROLE_OUT] = {USE_MATRIX, width, heads_out},
      [ROLE_POST_NORM] = {USE_GAIN, 1, width},
      [ROLE_ATTENTION_SHARE] = {USE_VALUES, 1, 1},
      [ROLE_MLP_NORM] = {USE_GAIN, 1, width},
      [ROLE_MLP_GATE] = {USE_MATRIX, model->hidden, width},
      [ROLE_MLP_UP] = {USE_MATRIX, model->hidden, width},
      [ROLE_MLP_DOWN] = {USE_MATRIX, width, model->hidden},
      [ROLE_D1] = {USE_VALUES, 1, model->transform},
      [ROLE_D2] = {USE_VALUES, 1, model->transform},
      [ROLE_D3] = {USE_VALUES, 1, model->transform},
      [ROLE_LANE_SCALE] = {USE_VALUES, 1, 1},
      [ROLE_LANE_SCALE + 1] = {USE_VALUES, 1, 1},
      [ROLE_LANE_SCALE + 2] = {USE_VALUES, 1, 1},
      [ROLE_LANE_BIAS] = {USE_VALUES, 1, lanes},
      [ROLE_LANE_BIAS + 1] = {USE_VALUES, 1, lanes},
      [ROLE_LANE_BIAS + 2] = {USE_VALUES, 1, lanes * lanes},
      [ROLE_LANE_MATRIX] = {USE_MATRIX, lanes, lanes * width},
      [ROLE_LANE_MATRIX + 1] = {USE_MATRIX, lanes, lanes * width},
      [ROLE_LANE_MATRIX + 2] = {USE_MATRIX, lanes * lanes, lanes * width},
      [ROLE_ENGRAM_ROWS] = {USE_MATRIX, engram->tables * engram->slots, engram->width},
      [ROLE_ENGRAM_KEY] = {USE_MATRIX, width, engram->tables * engram->width},
      [ROLE_ENGRAM_VALUE] = {USE_MATRIX, width, engram->tables * engram->width},
      [ROLE_ENGRAM_FILTER] = {USE_VALUES, engram->taps, width},
  };
  return shapes[role];
}

struct tensor *describe_tensor(const struct model *model, enum role role, size_t layer) {
  const struct family *family = &families[model->architecture];
  struct shape shape = shape_of(model, role);
  bool absent = role >= ROLE_ENGRAM_ROWS && !has_engram(model, layer);
  if (!family->names[role] || !shape.rows || !shape.columns || absent)
    return NULL;
  struct tensor *tensor = allocate(1, sizeof *tensor);
  *tensor = (struct tensor){replace_all(family->names[role], "#", format("%zu", layer)),
                            shape.rows,
                            shape.columns,
                            shape.use,
                            ELEMENT_RANDOM,
                            .spread = 0.5F};
  if (shape.use == USE_GAIN) {
    tensor->addend = family->norm_offset;
    tensor->mean = 1 - family->norm_offset;
    tensor->spread = 0.1F;
  } else if (shape.use == USE_MATRIX) {
    tensor->spread = 1 / sqrtf((float)shape.columns);
    if ((tensor->codes = model->codes)) { /* in the widths of the released Needle */
      tensor->element = ELEMENT_CODE;
      tensor->kind =
          role == ROLE_EMBEDDING || (role >= ROLE_LANE_MATRIX && role < ROLE_ENGRAM_ROWS) ? 4 : 2;
    }
  }
  return tensor;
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
  struct tensor *tensor = describe_tensor(binder->model, role, layer);
  if (!tensor)
    return NULL;
  if (!binder->archive) {
    tensor->seed = seed_for(binder->seed + (role >= ROLE_LANE_SCALE ? layer : 0), tensor->name);
    return tensor;
  }
  struct entry *entry = find_entry(binder->archive, format("%s%s", family->prefix, tensor->name));
  if (!entry && !(entry = find_entry(binder->archive, tensor->name))) {
    if (optional)
      return NULL;
    fail("%s: tensor %s is missing%s", binder->archive->path, tensor->name,
         role == ROLE_HEAD ? ", and tie_word_embeddings is false" : "");
  }
  tensor->transposed = tensor->use == USE_MATRIX && family->transposed;
  take_entry(entry, tensor->use == USE_MATRIX ? 2 : 1, tensor);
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
