/* Binds a GGUF file's tensors to the model, and undoes what llama.cpp's converter did to them.
 * Besides renaming them, the converter interleaves the rows of q and k for some families, stores
 * 1 + w for a norm that multiplies by that, and stores RoPE's scaling as a tensor. In Gated
 * DeltaNet it also stacks matrices, reorders the value heads, and stores the decay rate and not its
 * logarithm. */
#include "gguf.h"

#include "../../model/shape.h"

#include <float.h>

static const char *const names[ROLE_COUNT] = {
    [ROLE_EMBEDDING] = "token_embd.weight",
    [ROLE_FINAL_NORM] = "output_norm.weight",
    [ROLE_HEAD] = "output.weight",
    [ROLE_DENSE] = "dense_2.weight",
    [ROLE_DENSE + 1] = "dense_3.weight",
    [ROLE_ATTENTION_NORM] = "blk.#.attn_norm.weight",
    [ROLE_Q] = "blk.#.attn_q.weight",
    [ROLE_K] = "blk.#.attn_k.weight",
    [ROLE_V] = "blk.#.attn_v.weight",
    [ROLE_BIAS] = "blk.#.attn_q.bias",
    [ROLE_BIAS + 1] = "blk.#.attn_k.bias",
    [ROLE_BIAS + 2] = "blk.#.attn_v.bias",
    [ROLE_Q_NORM] = "blk.#.attn_q_norm.weight",
    [ROLE_K_NORM] = "blk.#.attn_k_norm.weight",
    [ROLE_OUT] = "blk.#.attn_output.weight",
    [ROLE_CONV_IN] = "blk.#.shortconv.in_proj.weight",
    [ROLE_CONV_TAPS] = "blk.#.shortconv.conv.weight",
    [ROLE_CONV_OUT] = "blk.#.shortconv.out_proj.weight",
    [ROLE_POST_NORM] = "blk.#.post_attention_norm.weight",
    [ROLE_MLP_NORM] = "blk.#.ffn_norm.weight",
    [ROLE_MLP_GATE] = "blk.#.ffn_gate.weight",
    [ROLE_MLP_UP] = "blk.#.ffn_up.weight",
    [ROLE_MLP_DOWN] = "blk.#.ffn_down.weight",
    [ROLE_MLP_POST_NORM] = "blk.#.post_ffw_norm.weight",
    [ROLE_GATE] = "blk.#.attn_gate.weight",
    [ROLE_DELTA_QKV] = "blk.#.attn_qkv.weight",
    [ROLE_DELTA_GATE] = "blk.#.attn_gate.weight",
    [ROLE_DELTA_BETA] = "blk.#.ssm_beta.weight",
    [ROLE_DELTA_STEP] = "blk.#.ssm_alpha.weight",
    [ROLE_DELTA_STEP_BIAS] = "blk.#.ssm_dt.bias",
    [ROLE_DELTA_DECAY_RATE] = "blk.#.ssm_a",
    [ROLE_DELTA_TAPS] = "blk.#.ssm_conv1d.weight",
    [ROLE_DELTA_NORM] = "blk.#.ssm_norm.weight",
    [ROLE_DELTA_OUT] = "blk.#.ssm_out.weight",
    [ROLE_PER_LAYER_EMBEDDING] = "per_layer_token_embd.weight",
    [ROLE_PER_LAYER_PROJECTION] = "per_layer_model_proj.weight",
    [ROLE_PER_LAYER_NORM] = "per_layer_proj_norm.weight",
    [ROLE_PER_LAYER_GATE] = "blk.#.inp_gate.weight",
    [ROLE_PER_LAYER_OUT] = "blk.#.proj.weight",
    [ROLE_PER_LAYER_POST_NORM] = "blk.#.post_norm.weight",
    [ROLE_DRAFT_EMBEDDING_NORM] = "blk.#.nextn.enorm.weight",
    [ROLE_DRAFT_HIDDEN_NORM] = "blk.#.nextn.hnorm.weight",
    [ROLE_DRAFT_PROJECTION] = "blk.#.nextn.eh_proj.weight",
    [ROLE_LAYER_SCALE] = "blk.#.layer_output_scale.weight"};

/* Returns the names by role. Qwen3.5's norm before the MLP is named for what it follows. */
static const char *const *names_for(const struct family *family) {
  const char **own = memcpy(allocate(ROLE_COUNT, sizeof *own), names, sizeof names);
  if (family == &families[ARCHITECTURE_QWEN3_5])
    own[ROLE_MLP_NORM] = names[ROLE_POST_NORM];
  return own;
}

/* For these families, llama.cpp's RoPE pairs neighbouring elements, and not the two halves of a
 * head. */
static const bool interleaves[ARCHITECTURE_COUNT] = {[ARCHITECTURE_LLAMA] = true,
                                                     [ARCHITECTURE_MISTRAL] = true,
                                                     [ARCHITECTURE_SMOLLM3] = true,
                                                     [ARCHITECTURE_GRANITE] = true};

const float *read_rope_divisors(struct tensor_source *stored, size_t count) {
  struct entry *entry = find_entry(stored, "rope_freqs.weight");
  if (!entry)
    return NULL;
  struct tensor tensor = {.rows = 1, .columns = count, .use = USE_VALUES};
  take_entry(stored, entry, &tensor);
  need_start(&tensor);
  const float *divisors = all_values(&tensor);
  for (size_t i = 0; i < count; i++)
    if (divisors[i] < 1e-6F)
      fail("%s: tensor %s: value %zu must be positive", entry->file->path, entry->name, i);
  return divisors;
}

/* The first set of frequencies is that of full attention. */
static void scale_rope(struct model *model, struct tensor_source *stored) {
  const float *divisors =
      model->rope_count ? read_rope_divisors(stored, model->ropes->span / 2) : NULL;
  for (size_t i = 0; divisors && i < model->ropes->size / 2; i++)
    model->ropes->frequencies[i] /= divisors[i];
}

/* If the file has the matrices of a role and of the next one stacked under `name`, adds an entry
 * for each. */
static void unstack(const struct model *model, struct tensor_source *stored, size_t layer,
                    const char *name, enum role role) {
  struct entry *whole = find_entry(stored, format("blk.%zu.%s.weight", layer, name));
  if (!whole)
    return;
  const struct tensor *parts[] = {describe_tensor(model, role, layer),
                                  describe_tensor(model, role + 1, layer)};
  struct tensor stack = {.rows = parts[0]->rows + parts[1]->rows, .columns = model->width};
  take_entry(stored, whole, &stack);
  struct entry part = *whole;
  size_t row_bytes = whole->bytes / stack.rows;
  for (size_t i = 0; i < COUNT(parts); i++, part.first += part.bytes) {
    part.name = replace_all(names[role + i], "#", format("%zu", layer));
    part.shape[0] = parts[i]->rows;
    part.bytes = parts[i]->rows * row_bytes;
    PUSH(stored->entries, stored->count) = part;
  }
  sort_unique_entries(stored);
}

/* A checkpoint has the value heads of each key head together. The file has the first of every key
 * head, then the second, and so on. */
static void order_value_heads(const struct delta_net *delta, struct tensor **of) {
  size_t group = delta->value_heads / delta->key_heads;
  if (group == 1 || delta->key_heads == 1)
    return;
  struct shuffle heads = {0, delta->key_heads, group, 1}, values = heads;
  values.run = delta->value_dim;
  struct shuffle channels = values;
  channels.first = 2 * delta->key_heads * delta->key_dim;
  of[ROLE_DELTA_QKV]->row_order = of[ROLE_DELTA_TAPS]->column_order = channels;
  of[ROLE_DELTA_GATE]->row_order = values;
  of[ROLE_DELTA_BETA]->row_order = of[ROLE_DELTA_STEP]->row_order = heads;
  of[ROLE_DELTA_STEP_BIAS]->column_order = of[ROLE_DELTA_DECAY_RATE]->column_order = heads;
  /* A matrix that is stored after a Hadamard rotation (struct fold) may have been left in the
   * checkpoint's order, which the file then states. */
  if (!of[ROLE_DELTA_OUT]->fold || !of[ROLE_DELTA_OUT]->fold->keeps_columns)
    of[ROLE_DELTA_OUT]->column_order = values;
}

/* Returns A_log, for a tensor of -exp(A_log). */
static const struct tensor *take_logarithm(const struct tensor *rates) {
  float *values = all_values(rates);
  for (size_t i = 0; i < rates->columns; i++) {
    if (values[i] > 0)
      fail("%s: tensor %s: its values must be negative", rates->file->path, rates->name);
    values[i] = (float)log((double)fmaxf(-values[i], FLT_MIN));
  }
  return with_values(rates, 1, rates->columns, values);
}

/* Subtracts the 1 of 1 + w from the norms' weights. The packer adds it again after rounding to the
 * dtype, so a GGUF file gives the same result as its checkpoint. */
static void remove_addends(const struct tensor **tensors) {
  for (enum role role = 0; role < ROLE_COUNT; role++) {
    const struct tensor *tensor = tensors[role];
    if (!tensor || !tensor->addend)
      continue;
    float *values = all_values(tensor);
    for (size_t i = 0; i < tensor->columns; i++)
      values[i] -= tensor->addend;
    tensors[role] = with_values(tensor, 1, tensor->columns, values);
  }
}

/* The file has no prompts, and does not say whether to normalise. llama.cpp's server does so. */
void read_gguf_embedder(struct model *model, const struct gguf *gguf) {
  static const enum pooling poolings[] = {POOLING_NONE, POOLING_MEAN, [3] = POOLING_LAST_TOKEN};
  const char *architecture = json_text(member(gguf->metadata, "general.architecture"));
  struct node type = member(gguf->metadata, format("%s.pooling_type", architecture));
  struct embedder *embedder = &model->embedder;
  refuse_unless(type, "0 1 3");
  embedder->pooling = poolings[whole_or(type, 0, COUNT(poolings) - 1, 0)];
  if (!embeds(model))
    return;
  embedder->normalises = true;
  for (size_t i = 0; i < MAX_DENSE; i++) {
    const struct entry *dense = find_entry(&gguf->tensors, names[ROLE_DENSE + i]);
    if (!dense)
      break;
    embedder->dense[i] = dense->shape[0];
  }
  if (!model->causal && !embedder->dense[0])
    notify("%s has no Dense modules, so its vectors are not those of EmbeddingGemma; convert the "
           "checkpoint with --sentence-transformers-dense-modules",
           gguf->tensors.path);
}

void bind_gguf(struct model *model, struct tensor_source *stored) {
  struct entry *final_norm = find_entry(stored, "token_embd_norm.weight");
  if (final_norm && model->family == &families[ARCHITECTURE_LFM2]) {
    final_norm->name = names[ROLE_FINAL_NORM];
    sort_unique_entries(stored);
  }
  stored->names = names_for(model->family);
  for (size_t layer = 0; layer < model->layers; layer++) {
    if (model->layer[layer].mixer != MIXER_DELTA_NET)
      continue;
    unstack(model, stored, layer, "attn_qkv_gate", ROLE_DELTA_QKV);
    unstack(model, stored, layer, "ssm_beta_alpha", ROLE_DELTA_BETA);
  }
  scale_rope(model, stored);
  bind_tensors(model, stored);
  remove_addends(model->own);
  for (struct layer *layer = model->layer; layer < model->layer + model->layers; layer++) {
    remove_addends(layer->of);
    if (layer->mixer == MIXER_DELTA_NET) {
      order_value_heads(&model->delta, (struct tensor **)layer->of);
      layer->of[ROLE_DELTA_DECAY_RATE] = take_logarithm(layer->of[ROLE_DELTA_DECAY_RATE]);
    }
    for (enum role role = ROLE_Q; interleaves[model->family - families] && role <= ROLE_K; role++)
      ((struct tensor *)layer->of[role])->row_order =
          (struct shuffle){0, 2, layer->attention.head_dim / 2, 1};
  }
}

/* It follows the model's last layer. Without a final norm of its own it has the model's. */
struct model *bind_gguf_draft(const struct model *model, const struct tensor_source *stored) {
  const char *number = format("%zu", model->layers), *own[ROLE_COUNT] = {0};
  const char *final_norm = format("blk.%s.nextn.shared_head_norm.weight", number);
  for (enum role role = 0; role < ROLE_COUNT; role++)
    own[role] = replace_all(or_empty(stored->names[role]), "#", number);
  if (find_entry(stored, final_norm))
    own[ROLE_FINAL_NORM] = final_norm;
  struct model *draft = bind_draft_layer(model, *stored, own);
  if (draft) {
    remove_addends(draft->own);
    remove_addends(draft->layer->of);
  }
  return draft;
}
