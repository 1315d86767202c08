/* Restates the GGUF keys that only some families have. See converter.h. */
#include "converter.h"

/* Returns whether each layer's item of a list is set, which is neither 0 nor false. No item of an
 * absent list is. */
static bool *read_flags(const struct converter *converter, struct node list) {
  size_t count = converter->layers + converter->draft_layers, layer = 0;
  bool *flags = allocate(count, sizeof *flags);
  if (!list.value)
    return flags;
  if (!has_type(list, NG_JSON_ARRAY) || list.value->size != count)
    fail_on_node(list, "%s must have one item for each of %zu layers", list.name, count);
  NG_EACH_JSON(item, list.value) {
    if (!item->text)
      fail_on_node(list, "%s must have a number or a boolean for each layer", list.name);
    flags[layer++] = !equal(item->text, "0") && !ng_json_is_false(item);
  }
  return flags;
}

static void put_layer_types(const struct converter *converter, struct node place,
                            const char *const *types) {
  put(converter->config, "layer_types",
      made_json(place, "[\"%s\"]",
                replace_all(join_words(types, converter->layers, ", "), ", ", "\", \"")));
}

/* Writes layer_types from two lists, of which one may be absent. A layer without KV heads
 * convolves. */
static void convert_layer_types(const struct converter *converter, struct node kv_heads,
                                struct node sliding) {
  const bool *attends = read_flags(converter, kv_heads), *slides = read_flags(converter, sliding);
  const char *types[MAX_LAYERS];
  for (size_t i = 0; i < converter->layers; i++) {
    types[i] = slides[i] ? "sliding_attention" : "full_attention";
    if (kv_heads.value && !attends[i])
      types[i] = "conv";
  }
  put_layer_types(converter, sliding.value ? sliding : kv_heads, types);
}

static void convert_gemma3(const struct converter *converter) {
  enum { LAYERS_OF_27B = 62 }; /* the one size whose scores are not scaled by head_dim */
  struct node window = own_key(converter, "attention.sliding_window");
  struct node pattern = own_key(converter, "attention.sliding_window_pattern");
  put(converter->config, "sliding_window", window.value ? window : made_json(window, "null"));
  if (has_type(pattern, NG_JSON_ARRAY))
    convert_layer_types(converter, (struct node){0}, pattern);
  else
    put(converter->config, "sliding_window_pattern", pattern);
  convert_real(converter, "rope.freq_base_swa", "rope_local_base_freq", 1e4);
  size_t scalar = converter->layers == LAYERS_OF_27B ? converter->width / converter->heads
                                                     : converter->head_dim;
  put_number(converter, "query_pre_attn_scalar", converter->metadata, (double)scalar);
  if (equal(converter->prefix, gguf_families[ARCHITECTURE_GEMMA3].other_name)) {
    refuse_unless(own_key(converter, "attention.causal"), "false");
    put(converter->config, "use_bidirectional_attention", made_json(converter->metadata, "true"));
  }
}

static void convert_smollm3(const struct converter *converter) {
  put(converter->config, "no_rope_layers", own_key(converter, "attention.rope_pattern"));
}

static void convert_granite(const struct converter *converter) {
  static const struct renaming keys[] = {{"embedding_scale", "embedding_multiplier"},
                                         {"residual_scale", "residual_multiplier"},
                                         {"logit_scale", "logits_scaling"}};
  rename_keys(converter, converter->config, keys, COUNT(keys));
  convert_real(converter, "attention.scale", "attention_multiplier",
               1 / sqrt((double)converter->head_dim));
  refuse_unless(own_key(converter, "rope.scaling.finetuned"), "true"); /* here, RoPE's switch */
}

static void convert_lfm2(const struct converter *converter) {
  struct node heads = own_key(converter, "attention.head_count_kv");
  if (has_type(heads, NG_JSON_ARRAY))
    convert_layer_types(converter, heads, (struct node){0});
  convert_real(converter, "shortconv.l_cache", "conv_L_cache", 0);
  convert_real(converter, "attention.layer_norm_rms_epsilon", "norm_eps", 0);
  put(converter->config, "block_auto_adjust_ff_dim", made_json(converter->metadata, "false"));
  refuse_unless(own_key(converter, "attention.sliding_window"), "0");
}

/* The file does not tell Mistral from Llama, and so has no sliding window for it. */
static void convert_mistral(const struct converter *converter) {
  put(converter->config, "sliding_window", made_json(converter->metadata, "null"));
}

/* Gemma 4 and LFM3 have two RoPEs. In that of full attention only the first frequencies turn, which
 * the file says by dividing the others by 1e30. */
static void convert_two_ropes(const struct converter *converter) {
  size_t pairs = converter->head_dim / 2, turning = pairs;
  const float *divisors = read_rope_divisors(converter->tensors, pairs);
  while (divisors && turning > 1 && divisors[turning - 1] > 1e20F)
    turning--;
  /* The half keeps the share from being rounded to one frequency fewer. */
  double share = fmin(((double)turning + 0.5) / (double)larger(pairs, 1), 1);
  put(converter->config, "rope_parameters",
      made_json(converter->metadata,
                "{\"full_attention\": {\"rope_type\": \"proportional\", \"partial_rotary_factor\": "
                "%.17g}}",
                share));
  refuse_unless(own_key(converter, "rope.scaling.factor"), "0");
  refuse_unless(own_key(converter, "rope.scale_linear"), "0");
  convert_real(converter, "rope.freq_base_swa", "rope_local_base_freq", 1e4);
}

static void convert_sliding(const struct converter *converter, struct node kv_heads) {
  struct node pattern = own_key(converter, "attention.sliding_window_pattern");
  if (!pattern.value)
    fail_on_node(pattern, "%s is missing", pattern.name);
  convert_layer_types(converter, kv_heads, pattern);
  convert_real(converter, "attention.sliding_window", "sliding_window", 0);
  convert_two_ropes(converter);
}

static void put_whether_stored(const struct converter *converter, const char *key,
                               const char *name) {
  bool found = false;
  for (size_t i = 0; i < converter->tensors->count; i++)
    found |= ends_with(converter->tensors->entries[i].name, name);
  put(converter->config, key, made_json(converter->metadata, found ? "true" : "false"));
}

static void convert_lfm3(const struct converter *converter) {
  struct node heads = own_key(converter, "attention.head_count_kv");
  convert_sliding(converter, has_type(heads, NG_JSON_ARRAY) ? heads : (struct node){0});
  convert_real(converter, "shortconv.l_cache", "conv_L_cache", 0);
  put_whether_stored(converter, "use_attention_gate", ".attn_gate.weight");
  put_whether_stored(converter, "use_sandwich_norm", ".post_attention_norm.weight");
}

/* The widths of the MLPs are listed if the last layers' are doubled. The tensors' shapes will show
 * whether those are the right layers. */
static void convert_gemma4_mlp(const struct converter *converter) {
  struct node first = own_key(converter, "feed_forward_length");
  size_t most = 2 * key_rules[KEY_INTERMEDIATE_SIZE].most;
  if (has_type(first, NG_JSON_ARRAY))
    first = first_child(first, NG_JSON_ARRAY);
  size_t width = json_whole(first, 1, most);
  bool doubles = false;
  if (has_type(own_key(converter, "feed_forward_length"), NG_JSON_ARRAY))
    EACH_NODE(item, own_key(converter, "feed_forward_length"), NG_JSON_ARRAY)
      doubles |= json_whole(item, 1, most) != width;
  put_number(converter, "intermediate_size", first, (double)width);
  put(converter->config, "use_double_wide_mlp", made_json(first, doubles ? "true" : "false"));
}

static void convert_gemma4(const struct converter *converter) {
  static const struct renaming keys[] = {
      {"attention.shared_kv_layers", "num_kv_shared_layers"},
      {"embedding_length_per_layer_input", "hidden_size_per_layer_input"}};
  struct node config = converter->config, cap = own_key(converter, "final_logit_softcapping");
  rename_keys(converter, config, keys, COUNT(keys));
  if (real_or(cap, 0, 1e12, 0))
    put(config, "final_logit_softcapping", cap);
  put(config, "vocab_size_per_layer_input", member(config, "vocab_size"));
  convert_sliding(converter, (struct node){0});
  convert_gemma4_mlp(converter);
  /* The file's plain keys are for the layers with full attention, and the config's for the others.
   */
  put(config, "global_head_dim", member(config, "head_dim"));
  ng_json_remove((struct ng_json *)config.value, "head_dim");
  size_t head_dim =
      convert_size(converter, "attention.key_length_swa", "head_dim", KEY_HEAD_DIM, 0);
  refuse_unless(own_key(converter, "attention.value_length_swa"), format("%zu", head_dim));
  refuse_unless(own_key(converter, "rope.dimension_count_swa"), format("%zu", head_dim));
}

static void convert_qwen35(const struct converter *converter) {
  convert_real(converter, "ssm.conv_kernel", "linear_conv_kernel_dim", 0);
  convert_real(converter, "ssm.state_size", "linear_key_head_dim", 0);
  convert_real(converter, "ssm.group_count", "linear_num_key_heads", 0);
  size_t heads =
      convert_size(converter, "ssm.time_step_rank", "linear_num_value_heads", KEY_NUM_HEADS, 0);
  struct node inner = own_key(converter, "ssm.inner_size"),
              rotated = own_key(converter, "rope.dimension_count");
  size_t values = json_whole(inner, 1, UINT32_MAX), value_dim = values / heads;
  if (values % heads)
    fail_on_node(inner, "%s must be a multiple of the value heads, %zu", inner.name, heads);
  put_number(converter, "linear_value_head_dim", inner, (double)value_dim);
  /* As above, the half guards against rounding down. */
  double share = ((double)whole_or(rotated, 2, converter->head_dim, converter->head_dim) + 0.5) /
                 (double)converter->head_dim;
  put_number(converter, "partial_rotary_factor", rotated, fmin(share, 1));
  /* The sections give an image's axes frequencies of their own. Text has one position on all axes.
   */
  own_key(converter, "rope.dimension_sections");
  put(converter->config, "full_attention_interval", own_key(converter, "full_attention_interval"));
  struct node recurrent = own_key(converter, "attention.recurrent_layers");
  const bool *recurs = read_flags(converter, recurrent);
  const char *types[MAX_LAYERS];
  for (size_t i = 0; i < converter->layers; i++)
    types[i] = recurs[i] ? "linear_attention" : "full_attention";
  if (recurrent.value)
    put_layer_types(converter, recurrent, types);
}

const struct gguf_family gguf_families[ARCHITECTURE_COUNT] = {
    [ARCHITECTURE_LLAMA] = {.name = "llama"},
    [ARCHITECTURE_QWEN2] = {.name = "qwen2"},
    [ARCHITECTURE_QWEN3] = {.name = "qwen3"},
    [ARCHITECTURE_GEMMA3] = {"gemma3", convert_gemma3, .other_name = "gemma-embedding"},
    [ARCHITECTURE_MISTRAL] = {.convert = convert_mistral},
    [ARCHITECTURE_SMOLLM3] = {"smollm3", .convert = convert_smollm3},
    [ARCHITECTURE_GRANITE] = {"granite", .convert = convert_granite},
    [ARCHITECTURE_LFM2] = {"lfm2", .convert = convert_lfm2},
    [ARCHITECTURE_LFM3] = {"lfm3", .convert = convert_lfm3},
    [ARCHITECTURE_QWEN3_5] = {"qwen35", convert_qwen35, .has_draft_layers = true},
    [ARCHITECTURE_GEMMA4] = {"gemma4", convert_gemma4, .reads_mlp_width = true}};
