/* Binds a GGUF file's tensors to the model. llama.cpp's converter renames the tensors, and changes
 * three things: it interleaves the rows of q and k for some families, it adds Gemma's 1 to each
 * norm's weights, and it stores Llama 3's scaling of RoPE as a tensor. All three are undone
 * here. */
#include "gguf.h"

#include "../../model/shape.h"

static const char *const names[ROLE_COUNT] = {[ROLE_EMBEDDING] = "token_embd.weight",
                                              [ROLE_FINAL_NORM] = "output_norm.weight",
                                              [ROLE_HEAD] = "output.weight",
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
                                              [ROLE_MLP_POST_NORM] = "blk.#.post_ffw_norm.weight"};

/* For these families, llama.cpp's RoPE pairs neighbouring elements, and not the two halves of a
 * head. */
static const bool interleaves[ARCHITECTURE_COUNT] = {[ARCHITECTURE_LLAMA] = true,
                                                     [ARCHITECTURE_MISTRAL] = true,
                                                     [ARCHITECTURE_SMOLLM3] = true,
                                                     [ARCHITECTURE_GRANITE] = true};

static void scale_rope(struct model *model, struct tensor_source *stored) {
  struct entry *entry = find_entry(stored, "rope_freqs.weight");
  if (!entry)
    return;
  struct tensor tensor = {.rows = 1, .columns = model->ropes->size / 2, .use = USE_VALUES};
  take_entry(stored, entry, &tensor);
  need_start(&tensor);
  const float *divisors = all_values(&tensor);
  for (size_t i = 0; i < tensor.columns; i++) {
    if (divisors[i] < 1e-6F)
      fail("%s: tensor %s: value %zu must be positive", entry->file->path, entry->name, i);
    model->ropes->frequencies[i] /= divisors[i];
  }
}

/* Subtracts Gemma's 1 from the norms' weights. The packer adds it again after rounding to the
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

void bind_gguf(struct model *model, struct tensor_source *stored) {
  struct entry *final_norm = find_entry(stored, "token_embd_norm.weight");
  if (final_norm && model->family == &families[ARCHITECTURE_LFM2]) {
    final_norm->name = names[ROLE_FINAL_NORM];
    sort_unique_entries(stored);
  }
  stored->names = names;
  scale_rope(model, stored);
  bind_tensors(model, stored);
  remove_addends(model->own);
  for (struct layer *layer = model->layer; layer < model->layer + model->layers; layer++) {
    remove_addends(layer->of);
    for (enum role role = ROLE_Q; interleaves[model->family - families] && role <= ROLE_K; role++)
      ((struct tensor *)layer->of[role])->row_order =
          (struct shuffle){0, 2, layer->attention.head_dim / 2, 1};
  }
}
