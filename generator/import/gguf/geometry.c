/* Restates a GGUF file's metadata as a config.json, so that one reader checks the settings of both
 * formats. The keys that start with the architecture's name get config.json's names. A key that the
 * file lacks gets llama.cpp's default, not that of transformers. A key that nothing here asks for
 * is an error, since it may well change what the model computes. */
#include "gguf.h"

#include "../../../runtime/support/names.h"
#include "../../model/family.h"

#include <string.h>

struct converter {
  struct node metadata, config;
  const char *prefix;
  size_t layers, width, heads, head_dim;
  struct ng_buffer *asked; /* the keys that have been looked up, each with a space after it */
};

struct renaming {
  const char *gguf, *json;
};

/* Keys that change the mathematics, with the values that do not. */
static const struct {
  const char *name, *harmless;
} fixed_keys[] = {{"attention.causal", "true"},
                  {"attention.clamp_kqv", "0"},
                  {"attention.max_alibi_bias", "0"},
                  {"attn_logit_softcapping", "0"},
                  {"expert_count", "0"},
                  {"final_logit_softcapping", "0"},
                  {"nextn_predict_layers", "0"},
                  {"rope.dimension_sections", ""},
                  {"rope.scaling.alpha", "0"},
                  {"rope.scaling.attn_factor", "1"},
                  {"rope.scaling.yarn_ext_factor", "1 -1"},
                  {"rope.scaling.yarn_log_multiplier", "0"}};

/* These keys change no logit. They repeat a tensor's shape, describe training or embeddings, or
 * configure a kind of norm, layer or scaling that the model has only if other keys say so. */
#define IDLE_KEYS                                                                                  \
  "attention.layer_norm_epsilon pooling_type rope.freq_base_swa rope.scale_linear "                \
  "rope.scaling.finetuned rope.scaling.original_context_length rope.scaling.yarn_attn_factor "     \
  "rope.scaling.yarn_beta_fast rope.scaling.yarn_beta_slow rope.scaling.yarn_truncate "            \
  "tensor_data_layout vocab_size"

/* Keys with these prefixes describe parts that have tensors of their own. Dense Granite 4.0 has
 * such keys without the parts, and a file that does have such a part is refused for its tensors. */
static const char *const idle_parts[] = {"expert_", "mm.", "ssm.", "vision."};

/* Looks up a key under the architecture's name, and notes that it is a known one. */
static struct node own(const struct converter *converter, const char *key) {
  append(converter->asked, format("%s ", key));
  return member(converter->metadata, format("%s.%s", converter->prefix, key));
}

static void rename_keys(const struct converter *converter, struct node object,
                        const struct renaming *keys, size_t count) {
  for (size_t i = 0; i < count; i++)
    put(object, keys[i].json, own(converter, keys[i].gguf));
}

static void put_number(const struct converter *converter, const char *key, struct node place,
                       double number) {
  put(converter->config, key, made_value(place, NG_JSON_NUMBER, format("%.17g", number)));
}

/* Reads a size that may be listed by layer, with 0 for a layer that has no use for it. The other
 * layers must agree. */
static size_t read_size(struct node node, enum key key) {
  if (!has_type(node, NG_JSON_ARRAY))
    return json_whole(node, 1, key_rules[key].most);
  size_t size = 0;
  EACH_NODE(item, node, NG_JSON_ARRAY) {
    size_t next = json_whole(item, 0, key_rules[key].most);
    if (size && next && next != size)
      fail_on_node(item, "%s differs from layer to layer, which is not supported", node.name);
    size = larger(size, next);
  }
  if (!size)
    fail_on_node(node, "%s is 0 in every layer", node.name);
  return size;
}

/* With `absent` 0, the key is required. */
static size_t convert_size(const struct converter *converter, const char *gguf, const char *json,
                           enum key key, size_t absent) {
  struct node node = own(converter, gguf);
  size_t size = node.value || !absent ? read_size(node, key) : absent;
  put_number(converter, json, node, (double)size);
  return size;
}

static void convert_sizes(struct converter *converter) {
  converter->layers =
      convert_size(converter, "block_count", "num_hidden_layers", KEY_NUM_LAYERS, 0);
  converter->width = convert_size(converter, "embedding_length", "hidden_size", KEY_D_MODEL, 0);
  converter->heads =
      convert_size(converter, "attention.head_count", "num_attention_heads", KEY_NUM_HEADS, 0);
  convert_size(converter, "attention.head_count_kv", "num_key_value_heads", KEY_NUM_KV_HEADS,
               converter->heads);
  convert_size(converter, "feed_forward_length", "intermediate_size", KEY_INTERMEDIATE_SIZE, 0);
  converter->head_dim = convert_size(converter, "attention.key_length", "head_dim", KEY_HEAD_DIM,
                                     converter->width / converter->heads);
  static const char *const whole_heads[] = {"attention.value_length", "attention.key_length_swa",
                                            "attention.value_length_swa", "rope.dimension_count",
                                            "rope.dimension_count_swa"};
  for (size_t i = 0; i < COUNT(whole_heads); i++)
    refuse_unless(own(converter, whole_heads[i]), format("%zu", converter->head_dim));
  refuse_unless(own(converter, "embedding_length_out"), format("%zu", converter->width));
}

/* With `absent` 0, the key is required. */
static void convert_real(const struct converter *converter, const char *gguf, const char *json,
                         double absent) {
  struct node node = own(converter, gguf);
  put_number(converter, json, node, node.value || !absent ? json_real(node, 1e-30, 1e12) : absent);
}

static void say_unapplied(struct node key) {
  notify("%s: %s is not applied, as in llama.cpp", key.file->path, key.name);
}

/* The converter writes yarn_attn_factor for a checkpoint's attention_factor, which is the whole
 * gain, and also for its attn_factor, which transformers ignores. The file does not say which it
 * was, and llama.cpp reads the key for none of our architectures. */
static void pass_over_yarn_gain(struct node gain, double factor) {
  if (gain.value && fabs(json_real(gain, -1e6, 1e6) - (1 + 0.1 * log(factor))) > 1e-4)
    say_unapplied(gain);
}

/* Llama 3's scaling is not here, but in a tensor of divisors. */
static void convert_rope(const struct converter *converter) {
  static const struct renaming keys[] = {
      {"rope.scaling.original_context_length", "original_max_position_embeddings"},
      {"rope.scaling.yarn_beta_fast", "beta_fast"},
      {"rope.scaling.yarn_beta_slow", "beta_slow"},
      {"rope.scaling.yarn_truncate", "truncate"}};
  convert_real(converter, "rope.freq_base", "rope_theta", 1e4);
  struct node type = own(converter, "rope.scaling.type");
  struct node factor = own(converter, "rope.scaling.factor");
  refuse_unless(type, "none linear yarn");
  if (!factor.value)
    factor = own(converter, "rope.scale_linear");
  if (ng_json_is(type.value, "none") || !factor.value || !json_real(factor, 0, 1e6))
    return;
  struct node rope = made_value(factor, NG_JSON_OBJECT, NULL);
  put(rope, "rope_type", type.value ? type : made_value(factor, NG_JSON_STRING, "linear"));
  put(rope, "factor", factor);
  rename_keys(converter, rope, keys, COUNT(keys));
  put(converter->config, "rope_scaling", rope);
  pass_over_yarn_gain(own(converter, "rope.scaling.yarn_attn_factor"), json_real(factor, 0, 1e6));
}

/* Writes layer_types from a list with one item for each layer. An item of 0 or false becomes the
 * type `unset`, and any other the type `set`. */
static void convert_layer_types(const struct converter *converter, struct node list,
                                const char *unset, const char *set) {
  struct ng_buffer types = {0};
  if (list.value->size != converter->layers)
    fail_on_node(list, "%s must have one item for each of %zu layers", list.name,
                 converter->layers);
  NG_EACH_JSON(item, list.value) {
    if (!item->text)
      fail_on_node(list, "%s must have a number or a boolean for each layer", list.name);
    bool zero = equal(item->text, "0") || ng_json_is_false(item);
    append(&types, format(",\"%s\"", zero ? unset : set));
  }
  put(converter->config, "layer_types", made_json(list, "[%s]", finish(&types) + 1));
}

static void convert_gemma3(const struct converter *converter) {
  enum { LAYERS_OF_27B = 62 }; /* the one size whose scores are not scaled by head_dim */
  struct node window = own(converter, "attention.sliding_window");
  struct node pattern = own(converter, "attention.sliding_window_pattern");
  put(converter->config, "sliding_window", window.value ? window : made_json(window, "null"));
  if (has_type(pattern, NG_JSON_ARRAY))
    convert_layer_types(converter, pattern, "full_attention", "sliding_attention");
  else
    put(converter->config, "sliding_window_pattern", pattern);
  convert_real(converter, "rope.freq_base_swa", "rope_local_base_freq", 1e4);
  size_t scalar = converter->layers == LAYERS_OF_27B ? converter->width / converter->heads
                                                     : converter->head_dim;
  put_number(converter, "query_pre_attn_scalar", converter->metadata, (double)scalar);
}

static void convert_smollm3(const struct converter *converter) {
  put(converter->config, "no_rope_layers", own(converter, "attention.rope_pattern"));
}

static void convert_granite(const struct converter *converter) {
  static const struct renaming keys[] = {{"embedding_scale", "embedding_multiplier"},
                                         {"residual_scale", "residual_multiplier"},
                                         {"logit_scale", "logits_scaling"}};
  rename_keys(converter, converter->config, keys, COUNT(keys));
  convert_real(converter, "attention.scale", "attention_multiplier",
               1 / sqrt((double)converter->head_dim));
  refuse_unless(own(converter, "rope.scaling.finetuned"), "true"); /* here, RoPE's switch */
}

static void convert_lfm2(const struct converter *converter) {
  struct node heads = own(converter, "attention.head_count_kv");
  if (has_type(heads, NG_JSON_ARRAY))
    convert_layer_types(converter, heads, "conv", "full_attention");
  convert_real(converter, "shortconv.l_cache", "conv_L_cache", 0);
  convert_real(converter, "attention.layer_norm_rms_epsilon", "norm_eps", 0);
  put(converter->config, "block_auto_adjust_ff_dim", made_json(converter->metadata, "false"));
  refuse_unless(own(converter, "attention.sliding_window"), "0");
}

/* The file does not tell Mistral from Llama, and so has no sliding window for it. */
static void convert_mistral(const struct converter *converter) {
  put(converter->config, "sliding_window", made_json(converter->metadata, "null"));
}

static const struct {
  const char *name;
  void (*convert)(const struct converter *converter);
} architectures[ARCHITECTURE_COUNT] = {[ARCHITECTURE_LLAMA] = {"llama", NULL},
                                       [ARCHITECTURE_QWEN2] = {"qwen2", NULL},
                                       [ARCHITECTURE_QWEN3] = {"qwen3", NULL},
                                       [ARCHITECTURE_GEMMA3] = {"gemma3", convert_gemma3},
                                       [ARCHITECTURE_MISTRAL] = {NULL, convert_mistral},
                                       [ARCHITECTURE_SMOLLM3] = {"smollm3", convert_smollm3},
                                       [ARCHITECTURE_GRANITE] = {"granite", convert_granite},
                                       [ARCHITECTURE_LFM2] = {"lfm2", convert_lfm2}};

static enum architecture find_architecture(struct node name, const struct spec *spec) {
  const char *known[ARCHITECTURE_COUNT];
  size_t count = 0;
  if (equal(json_text(name), "llama") &&
      spec_number(spec, KEY_ARCHITECTURE, ARCHITECTURE_LLAMA) == ARCHITECTURE_MISTRAL)
    return ARCHITECTURE_MISTRAL;
  for (enum architecture which = 0; which < ARCHITECTURE_COUNT; which++) {
    if (!architectures[which].name)
      continue;
    if (equal(json_text(name), architectures[which].name))
      return which;
    known[count++] = architectures[which].name;
  }
  fail_on_node(name, "the architecture %.40s is not supported; %s are", json_text(name),
               join_words(known, count, " and "));
}

static size_t count_vocabulary(const struct tensor_source *tensors) {
  const struct entry *embedding = find_entry(tensors, "token_embd.weight");
  if (!embedding)
    fail("%s: tensor token_embd.weight is missing", tensors->path);
  return embedding->shape[0];
}

/* A Qwen config has a window even where it is switched off, and llama.cpp reads the key for none of
 * the families that come here. A window that is as long as the context hides nothing anyway. */
static void pass_over_window(const struct converter *converter) {
  struct node window = own(converter, "attention.sliding_window");
  double size = real_or(window, 0, 1e12, 0);
  if (size && size < json_real(own(converter, "context_length"), 0, 1e12))
    say_unapplied(window);
}

static bool is_idle(const char *key) {
  for (size_t i = 0; i < COUNT(idle_parts); i++)
    if (starts_with(key, idle_parts[i]))
      return true;
  return ng_is_listed(key, IDLE_KEYS);
}

static void refuse_unknown(const struct converter *converter) {
  const char *start = format("%s.", converter->prefix), *asked = finish(converter->asked);
  EACH_NODE(node, converter->metadata, NG_JSON_OBJECT)
    if (starts_with(node.name, start) && !ng_is_listed(node.name + strlen(start), asked) &&
        !is_idle(node.name + strlen(start)))
      fail_on_node(node, "%.80s may change the mathematics, and is not supported", node.name);
}

struct node gguf_config(const struct gguf *gguf, const struct spec *spec) {
  struct node metadata = gguf->metadata, name = member(metadata, "general.architecture");
  struct node kind = member(metadata, "general.type");
  if (ng_json_is(kind.value, "adapter"))
    fail_on_node(kind, "this is an adapter, not a model; give the PEFT folder that it was made "
                       "from as 'adapter'");
  enum architecture which = find_architecture(name, spec);
  /* A stored head that differs from the embedding unties them. */
  struct node config = made_json(name, "{\"model_type\": \"%s\", \"tie_word_embeddings\": true}",
                                 families[which].config.model_type);
  struct converter converter = {metadata, config, .prefix = json_text(name),
                                .asked = &(struct ng_buffer){0}};
  for (size_t i = 0; i < COUNT(fixed_keys); i++)
    refuse_unless(own(&converter, fixed_keys[i].name), fixed_keys[i].harmless);
  convert_sizes(&converter);
  put_number(&converter, "vocab_size", metadata, (double)count_vocabulary(&gguf->tensors));
  convert_real(&converter, "context_length", "max_position_embeddings", 0);
  convert_real(&converter, "attention.layer_norm_rms_epsilon", "rms_norm_eps", 0);
  convert_rope(&converter);
  if (architectures[which].convert)
    architectures[which].convert(&converter);
  if (which != ARCHITECTURE_GEMMA3)
    pass_over_window(&converter);
  refuse_unknown(&converter);
  return config;
}
