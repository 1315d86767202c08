/* Reads the keys of config.json that only one family has. The defaults are those of its class in
 * transformers. */
#include "huggingface.h"

#include <stdlib.h>

enum { MAX_CONV_TAPS = 16 }; /* they are unrolled */
enum { LFM2_MULTIPLE = 256 };
enum { DELTA_KEY_HEADS = 16, DELTA_VALUE_HEADS = 32, DELTA_DIM = 128, MAX_DELTA_DIM = 512 };
enum {
  GEMMA4_GLOBAL_HEAD = 512,
  GEMMA4_PER_LAYER = 256,
  GEMMA4_VOCABULARY = 262144,
  MAX_PER_LAYER = 4096
};

/* Returns LFM2's MLP width. Its config may give the width of an MLP without a gate, with rules for
 * deriving the gated one's from that. */
static size_t read_lfm2_hidden(struct node config) {
  struct node size = member(config, "block_ff_dim");
  size_t most = key_rules[KEY_INTERMEDIATE_SIZE].most;
  size_t hidden = json_whole(size.value ? size : member(config, "intermediate_size"), 2, 2 * most);
  if (!json_flag(member(config, "block_auto_adjust_ff_dim"), true))
    return hidden;
  hidden = 2 * hidden / 3;
  struct node factor = member(config, "block_ffn_dim_multiplier");
  if (!factor.value && ng_json_get(config.value, factor.name))
    return hidden;
  hidden = larger((size_t)((double)hidden * real_or(factor, 1e-3, 1e3, 1)), 1);
  return round_up(hidden, whole_or(member(config, "block_multiple_of"), 1, most, LFM2_MULTIPLE));
}

static size_t *same_by_layer(const struct stated *stated, enum key key) {
  size_t *sizes = allocate(stated->sizes[KEY_NUM_LAYERS], sizeof *sizes);
  for (size_t i = 0; i < stated->sizes[KEY_NUM_LAYERS]; i++)
    sizes[i] = stated->by_layer[key] ? stated->by_layer[key][i] : stated->sizes[key];
  return sizes;
}

static size_t read_shared_layers(struct node config, size_t layers) {
  return whole_or(member(config, "num_kv_shared_layers"), 0, layers - 1, 0);
}

/* Reads per_layer_config, which maps a layer's number to the settings in which it differs. */
static void read_overrides(struct node all, size_t layers, size_t *head_dims, size_t *kv_heads) {
  EACH_NODE(overrides, all, NG_JSON_OBJECT) {
    char *end = NULL;
    size_t layer = strtoul(overrides.name, &end, 10);
    if (end == overrides.name || *end || layer >= layers)
      fail_on_node(overrides, "per_layer_config: %.40s is not the number of a layer",
                   overrides.name);
    EACH_NODE(size, overrides, NG_JSON_OBJECT) {
      if (equal(size.name, "head_dim"))
        head_dims[layer] = json_whole(size, 1, key_rules[KEY_HEAD_DIM].most);
      else if (equal(size.name, "num_key_value_heads"))
        kv_heads[layer] = json_whole(size, 1, key_rules[KEY_NUM_KV_HEADS].most);
      else
        fail_on_node(
            size, "per_layer_config: %.40s is not supported; head_dim and num_key_value_heads are",
            size.name);
    }
  }
}

/* The released configs give the heads of the layers with full attention as global_head_dim, and
 * transformers saves them in per_layer_config. It also gives the last layer full attention. */
static void state_gemma4(struct node config, struct stated *stated) {
  size_t layers = stated->sizes[KEY_NUM_LAYERS], *head_dims = same_by_layer(stated, KEY_HEAD_DIM);
  size_t *kv_heads = same_by_layer(stated, KEY_NUM_KV_HEADS),
         *widths = same_by_layer(stated, KEY_INTERMEDIATE_SIZE);
  size_t global = whole_or(member(config, "global_head_dim"), 1, key_rules[KEY_HEAD_DIM].most,
                           GEMMA4_GLOBAL_HEAD);
  struct node overrides = member(config, "per_layer_config");
  refuse_unless(member(config, "enable_moe_block"), "false");
  refuse_unless(member(config, "attention_k_eq_v"), "false");
  refuse_unless(member(config, "use_bidirectional_attention"), "false vision");
  stated->sliding[layers - 1] = false;
  for (size_t i = 0; i < layers; i++) {
    if (!stated->sliding[i] && !overrides.value)
      head_dims[i] = global;
    if (i >= layers - read_shared_layers(config, layers) &&
        json_flag(member(config, "use_double_wide_mlp"), false))
      widths[i] *= 2;
  }
  read_overrides(overrides, layers, head_dims, kv_heads);
  stated->by_layer[KEY_HEAD_DIM] = head_dims;
  stated->by_layer[KEY_NUM_KV_HEADS] = kv_heads;
  stated->by_layer[KEY_INTERMEDIATE_SIZE] = widths;
}

void state_own_sizes(struct node config, const struct family *family, struct stated *stated) {
  if (family == &families[ARCHITECTURE_GEMMA4])
    state_gemma4(config, stated);
  if (family == &families[ARCHITECTURE_GEMMA3])
    stated->bidirectional = json_flag(member(config, "use_bidirectional_attention"), false);
}

size_t read_own_mlp_width(struct node config, const struct family *family) {
  return family == &families[ARCHITECTURE_LFM2] ? read_lfm2_hidden(config) : 0;
}

static void read_lfm(struct model *model, struct node config) {
  model->conv_taps = whole_or(member(config, "conv_L_cache"), 2, MAX_CONV_TAPS, model->conv_taps);
  model->norm_epsilon = (float)real_or(member(config, "norm_eps"), 1e-30, 1, 1e-5);
}

static void read_lfm2(struct model *model, struct node config) {
  read_lfm(model, config);
  model->tied = json_flag(member(config, "tie_embedding"), model->tied);
}

static void read_lfm3(struct model *model, struct node config) {
  read_lfm(model, config);
  model->norm_epsilon =
      (float)real_or(member(config, "rms_norm_eps"), 1e-30, 1, model->norm_epsilon);
  model->omits[ROLE_GATE] = !json_flag(member(config, "use_attention_gate"), true);
  model->omits[ROLE_POST_NORM] = !json_flag(member(config, "use_sandwich_norm"), true);
  model->omits[ROLE_MLP_POST_NORM] = model->omits[ROLE_POST_NORM];
}

static size_t read_delta_dim(struct node node) {
  size_t size = whole_or(node, 1, MAX_DELTA_DIM, DELTA_DIM);
  if (size % DELTA_MULTIPLE)
    fail_on_node(node, "%s must be a multiple of %d", node.name, DELTA_MULTIPLE);
  return size;
}

static void read_qwen3_5(struct model *model, struct node config) {
  struct node value_heads = member(config, "linear_num_value_heads");
  size_t most = key_rules[KEY_NUM_HEADS].most;
  refuse_unless(member(config, "attn_output_gate"), "true");
  model->conv_taps =
      whole_or(member(config, "linear_conv_kernel_dim"), 2, MAX_CONV_TAPS, model->conv_taps);
  model->delta =
      (struct delta_net){whole_or(member(config, "linear_num_key_heads"), 1, most, DELTA_KEY_HEADS),
                         whole_or(value_heads, 1, most, DELTA_VALUE_HEADS),
                         read_delta_dim(member(config, "linear_key_head_dim")),
                         read_delta_dim(member(config, "linear_value_head_dim"))};
  if (model->delta.value_heads % model->delta.key_heads)
    fail_on_node(value_heads,
                 "linear_num_value_heads (%zu) must be a multiple of linear_num_key_heads (%zu)",
                 model->delta.value_heads, model->delta.key_heads);
}

static void read_gemma4(struct model *model, struct node config) {
  struct node rows = member(config, "vocab_size_per_layer_input");
  model->logit_cap = (float)real_or(member(config, "final_logit_softcapping"), 1e-3, 1e6, 0);
  model->per_layer_width =
      size_or(config, "hidden_size_per_layer_input", MAX_PER_LAYER, GEMMA4_PER_LAYER);
  if (model->per_layer_width && whole_or(rows, 1, SIZE_MAX, GEMMA4_VOCABULARY) != model->vocabulary)
    fail_on_node(rows, "vocab_size_per_layer_input must be the vocab_size, %zu", model->vocabulary);
  if (!share_caches(model, read_shared_layers(config, model->layers)))
    fail_on_node(member(config, "num_kv_shared_layers"),
                 "num_kv_shared_layers leaves a layer without an earlier one of its type and "
                 "shape, whose keys and values it could read");
}

void read_own_keys(struct model *model, struct node config) {
  static void (*const readers[ARCHITECTURE_COUNT])(struct model *, struct node) = {
      [ARCHITECTURE_LFM2] = read_lfm2,
      [ARCHITECTURE_LFM3] = read_lfm3,
      [ARCHITECTURE_QWEN3_5] = read_qwen3_5,
      [ARCHITECTURE_GEMMA4] = read_gemma4};
  if (readers[model->family - families])
    readers[model->family - families](model, config);
}
