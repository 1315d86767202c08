/* Each architecture's tensors. One table drives their import, their checks and random weights;
 * which parts a layer has follows from which tensors it has. */
#include "../import/import.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* By role. A '#' stands for the layer's number. */
static const char *const attention_names[ROLE_COUNT] = {
    [ROLE_Q] = "q_proj.kernel",     [ROLE_K] = "k_proj.kernel",
    [ROLE_V] = "v_proj.kernel",     [ROLE_GATE] = "gate_proj.kernel",
    [ROLE_Q_NORM] = "q_norm.scale", [ROLE_K_NORM] = "k_norm.scale",
    [ROLE_OUT] = "out_proj.kernel",
};

#define LLAMA_NAMES                                                                                \
  [ROLE_EMBEDDING] = "embed_tokens.weight", [ROLE_FINAL_NORM] = "norm.weight",                     \
  [ROLE_HEAD] = "lm_head.weight", [ROLE_ATTENTION_NORM] = "layers.#.input_layernorm.weight",       \
  [ROLE_Q] = "layers.#.self_attn.q_proj.weight", [ROLE_K] = "layers.#.self_attn.k_proj.weight",    \
  [ROLE_V] = "layers.#.self_attn.v_proj.weight", [ROLE_OUT] = "layers.#.self_attn.o_proj.weight",  \
  [ROLE_MLP_GATE] = "layers.#.mlp.gate_proj.weight",                                               \
  [ROLE_MLP_UP] = "layers.#.mlp.up_proj.weight", [ROLE_MLP_DOWN] = "layers.#.mlp.down_proj.weight"
#define QK_NORM_NAMES                                                                              \
  [ROLE_Q_NORM] = "layers.#.self_attn.q_norm.weight", [ROLE_K_NORM] =                              \
                                                          "layers.#.self_attn.k_norm.weight"
#define AFTER_ATTENTION "layers.#.post_attention_layernorm.weight"

static const char *const llama_names[ROLE_COUNT] = {LLAMA_NAMES, [ROLE_MLP_NORM] = AFTER_ATTENTION};

static const char *const qwen2_names[ROLE_COUNT] = {
    LLAMA_NAMES, [ROLE_MLP_NORM] = AFTER_ATTENTION, [ROLE_BIAS] = "layers.#.self_attn.q_proj.bias",
    "layers.#.self_attn.k_proj.bias", "layers.#.self_attn.v_proj.bias"};

static const char *const qwen3_names[ROLE_COUNT] = {
    LLAMA_NAMES, QK_NORM_NAMES, [ROLE_MLP_NORM] = AFTER_ATTENTION};

static const char *const gemma3_names[ROLE_COUNT] = {
    LLAMA_NAMES, QK_NORM_NAMES, [ROLE_POST_NORM] = AFTER_ATTENTION,
    [ROLE_MLP_NORM] = "layers.#.pre_feedforward_layernorm.weight",
    [ROLE_MLP_POST_NORM] = "layers.#.post_feedforward_layernorm.weight"};

/* An archive has no names, so these serve messages alone. What Needle 2 lacks has an empty shape.
 */
static const char *const needle_names[ROLE_COUNT] = {
    [ROLE_EMBEDDING] = "embedding",
    [ROLE_FINAL_NORM] = "final_norm",
    [ROLE_PERMUTATION] = "hada_p1",
    "hada_p2",
    [ROLE_PROBE_HEADS] = "embedding_head.probes",
    "embedding_head.gain",
    "embedding_head.query",
    "embedding_head.row_bias",
    "embedding_head.proj",
    "embedding_head.bias",
    "confidence_head.probes",
    "confidence_head.gain",
    "confidence_head.query",
    "confidence_head.row_bias",
    "confidence_head.proj",
    "confidence_head.bias",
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
    [ROLE_B2] = "layer#.b2",
    [ROLE_D3] = "layer#.d3",
    [ROLE_D4] = "layer#.d4",
    [ROLE_FACTORS] = "layer#.w1a",
    "layer#.w1b",
    "layer#.w2a",
    "layer#.w2b",
    "layer#.w3a",
    "layer#.w3b",
    [ROLE_CONDITION_IN] = "layer#.cond_v",
    [ROLE_CONDITION_OUT] = "layer#.cond_u",
    [ROLE_TAPS] = "layer#.q_taps",
    "layer#.k_taps",
    "layer#.v_taps",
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
                [ARCHITECTURE_QWEN2] = {qwen2_names, "model.", false, 0},
                [ARCHITECTURE_QWEN3] = {qwen3_names, "model.", false, 0},
                [ARCHITECTURE_GEMMA3] = {gemma3_names, "model.", false, 1},
                [ARCHITECTURE_NEEDLE2] = {needle_names, "", false, 1},
                [ARCHITECTURE_NEEDLE3] = {needle_names, "", false, 1}};

struct shape {
  enum use use;
  size_t rows, columns; /* either is 0 if the model has no such tensor */
};

static struct shape shape_in_head(const struct model *model, const struct head *head,
                                  enum head_part part) {
  size_t width = model->width, pooled = head->queries ? (model->layers + 1) * head->probes : 0;
  const struct shape shapes[HEAD_PARTS] = {
      [HEAD_PROBES] = {USE_VALUES, pooled ? pooled : head->probes, width},
      [HEAD_GAIN] = {USE_VALUES, 1, pooled},
      [HEAD_QUERY] = {USE_VALUES, head->queries, width},
      [HEAD_ROW_BIAS] = {USE_VALUES, head->queries, pooled},
      [HEAD_PROJECTION] = {pooled ? USE_VALUES : USE_HALVES, head->outputs,
                           (pooled ? head->queries : head->probes) * width},
      [HEAD_BIAS] = {USE_VALUES, 1, head->outputs}};
  return shapes[part];
}

static struct shape shape_of(const struct model *model, enum role role) {
  if (role >= ROLE_PROBE_HEADS && role < ROLE_FIRST_OF_LAYER)
    return shape_in_head(model, &model->head[1 + (role - ROLE_PROBE_HEADS) / HEAD_PARTS],
                         (role - ROLE_PROBE_HEADS) % HEAD_PARTS);
  size_t stages = model->factor ? model->transform : 0;
  if (role >= ROLE_FACTORS && role < ROLE_CONDITION_IN) {
    size_t side = (role - ROLE_FACTORS) % 2 && stages ? stages / model->factor : model->factor;
    return (struct shape){USE_VALUES, 1, side * side};
  }
  size_t q = model->heads * model->head_dim, k = model->kv_heads * model->head_dim,
         v = model->kv_heads * model->value_dim;
  const struct engram *engram = &model->engram;
  size_t width = model->width, heads_out = model->heads * model->value_dim, lanes = model->streams;
  const struct shape shapes[ROLE_COUNT] = {
      [ROLE_EMBEDDING] = {USE_MATRIX, model->vocabulary, width},
      [ROLE_FINAL_NORM] = {USE_GAIN, 1, width},
      [ROLE_HEAD] = {USE_MATRIX, model->vocabulary, width},
      [ROLE_PERMUTATION] = {USE_INDICES, 1, stages},
      [ROLE_PERMUTATION + 1] = {USE_INDICES, 1, stages},
      [ROLE_ATTENTION_NORM] = {USE_GAIN, 1, width},
      [ROLE_Q] = {USE_MATRIX, q, width},
      [ROLE_K] = {USE_MATRIX, k, width},
      [ROLE_V] = {USE_MATRIX, v, width},
      [ROLE_BIAS] = {USE_VALUES, 1, q},
      [ROLE_BIAS + 1] = {USE_VALUES, 1, k},
      [ROLE_BIAS + 2] = {USE_VALUES, 1, v},
      [ROLE_TAPS] = {USE_VALUES, model->taps, q},
      [ROLE_TAPS + 1] = {USE_VALUES, model->taps, k},
      [ROLE_TAPS + 2] = {USE_VALUES, model->taps, v},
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
      [ROLE_B2] = {USE_VALUES, 1, stages},
      [ROLE_D3] = {USE_VALUES, 1, model->transform},
      [ROLE_D4] = {USE_VALUES, 1, stages},
      [ROLE_CONDITION_IN] = {USE_HALVES, CONDITION_RANK, stages ? width : 0},
      [ROLE_CONDITION_OUT] = {USE_HALVES, CONDITION_RANK, stages},
      [ROLE_MLP_POST_NORM] = {USE_GAIN, 1, width},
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
  tensor->transposed = role == ROLE_CONDITION_IN;
  if (role == head_role(NG_HEAD_EMBEDDING, HEAD_PROJECTION) ||
      role == head_role(NG_HEAD_CONFIDENCE, HEAD_PROJECTION))
    tensor->segment = model->width;
  if (role >= ROLE_FACTORS && role < ROLE_CONDITION_IN) {
    tensor->spread = 1 / sqrtf(sqrtf((float)shape.columns));
  } else if (shape.use == USE_GAIN) {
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
  if (!binder->archive && tensor->use == USE_INDICES) {
    float *order = allocate(tensor->columns, sizeof *order);
    for (size_t i = 0; i < tensor->columns; i++)
      order[i] = (float)((i * 421 + role) % tensor->columns); /* a power of two */
    return with_values(tensor, 1, tensor->columns, order);
  }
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

/* torch.compile, FSDP and activation checkpointing put these wherever they wrap a module. */
static const char *without_wrappers(const char *name) {
  static const char *const wrappers[] = {"._orig_mod.", "._fsdp_wrapped_module.",
                                         "._checkpoint_wrapped_module."};
  name = format(".%s", name);
  for (size_t i = 0; i < COUNT(wrappers); i++)
    while (strstr(name, wrappers[i]))
      name = replace_all(name, wrappers[i], ".");
  return name + 1;
}

/* What a trainer that held the model put before its names, such as "module.". */
static const char *outer_prefix(const struct archive *archive, const struct family *family) {
  const char *known = replace_all(family->names[ROLE_Q], "#", "0"), *prefix = NULL;
  for (size_t i = 0; i < archive->count; i++) {
    const char *name = archive->entries[i].name;
    if (ends_with(name, known) && (!prefix || strlen(name) - strlen(known) < strlen(prefix)))
      prefix = copy(name, strlen(name) - strlen(known));
  }
  if (prefix && ends_with(format(".%s", prefix), format(".%s", family->prefix)))
    return copy(prefix, strlen(prefix) - strlen(family->prefix));
  return prefix ? prefix : "";
}

static int by_entry_name(const void *a, const void *b) {
  return strcmp(((const struct entry *)a)->name, ((const struct entry *)b)->name);
}

/* Gives the tensors the names that the bare model has for them. */
static void unwrap(struct archive *archive, const struct family *family) {
  for (struct entry *entry = archive->entries; entry < archive->entries + archive->count; entry++) {
    if (strstr(entry->name, ".lora_"))
      fail("%s: tensor %s: " ADAPTER_ADVICE, entry->file->path, entry->name);
    entry->name = without_wrappers(entry->name);
  }
  const char *prefix = outer_prefix(archive, family);
  for (size_t i = 0; i < archive->count; i++)
    if (starts_with(archive->entries[i].name, prefix))
      archive->entries[i].name += strlen(prefix);
  qsort(archive->entries, archive->count, sizeof *archive->entries, by_entry_name);
}

void bind_tensors(struct model *model, struct archive *archive, uint64_t seed) {
  struct binder binder = {model, &families[model->architecture], archive, seed};
  if (archive)
    unwrap(archive, binder.family);
  bind_ends(model, &binder);
  for (enum role role = ROLE_PERMUTATION; role < ROLE_PROBE_HEADS; role++)
    model->own.of[role] = bind(&binder, role, 0, false);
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
