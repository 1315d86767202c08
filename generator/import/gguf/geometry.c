/* Restates a GGUF file's metadata as a config.json, so that one reader checks the settings of both
 * formats. The keys that start with the architecture's name get config.json's names. A key that the
 * file lacks gets llama.cpp's default, not that of transformers. A key that nothing here asks for
 * is an error, since it may well change what the model computes. */
#include "converter.h"

#include "../../../runtime/support/names.h"
#include "../../model/family.h"

#include <string.h>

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
  "dense_2_feat_in dense_2_feat_out dense_3_feat_in dense_3_feat_out "                             \
  "attention.layer_norm_epsilon pooling_type rope.freq_base_swa rope.scale_linear "                \
  "rope.scaling.finetuned rope.scaling.original_context_length rope.scaling.yarn_attn_factor "     \
  "rope.scaling.yarn_beta_fast rope.scaling.yarn_beta_slow rope.scaling.yarn_truncate "            \
  "tensor_data_layout vocab_size"

/* Keys with these prefixes describe parts that have tensors of their own. Dense Granite 4.0 has
 * such keys without the parts, and a file that does have such a part is refused for its tensors. */
static const char *const idle_parts[] = {"expert_", "mm.", "ssm.", "vision."};

/* A draft layer changes no logit, so its tensors are passed over. */
static void convert_layers(struct converter *converter, const struct gguf_family *family) {
  struct node count = own_key(converter, "block_count");
  size_t all = json_whole(count, 1, MAX_LAYERS);
  if (family->has_draft_layers)
    converter->draft_layers = whole_or(own_key(converter, "nextn_predict_layers"), 0, all - 1, 0);
  converter->layers = all - converter->draft_layers;
  put_number(converter, "num_hidden_layers", count, (double)converter->layers);
  for (size_t layer = converter->layers; layer < all; layer++) {
    const char *start = format("blk.%zu.", layer);
    for (size_t i = 0; i < converter->tensors->count; i++)
      converter->tensors->entries[i].taken |=
          starts_with(converter->tensors->entries[i].name, start);
  }
}

static void convert_sizes(struct converter *converter, const struct gguf_family *family) {
  convert_layers(converter, family);
  converter->width = convert_size(converter, "embedding_length", "hidden_size", KEY_D_MODEL, 0);
  converter->heads =
      convert_size(converter, "attention.head_count", "num_attention_heads", KEY_NUM_HEADS, 0);
  convert_size(converter, "attention.head_count_kv", "num_key_value_heads", KEY_NUM_KV_HEADS,
               converter->heads);
  if (!family->reads_mlp_width)
    convert_size(converter, "feed_forward_length", "intermediate_size", KEY_INTERMEDIATE_SIZE, 0);
  converter->head_dim = convert_size(converter, "attention.key_length", "head_dim", KEY_HEAD_DIM,
                                     converter->width / converter->heads);
}

static void refuse_unless_asked(const struct converter *converter, const char *key,
                                const char *allowed) {
  if (!was_asked(converter, key))
    refuse_unless(own_key(converter, key), allowed);
}

/* Of the keys that its family has not read, refuses those that change the mathematics. */
static void refuse_changes(const struct converter *converter) {
  for (size_t i = 0; i < COUNT(fixed_keys); i++)
    refuse_unless_asked(converter, fixed_keys[i].name, fixed_keys[i].harmless);
  static const char *const whole_heads[] = {"attention.value_length", "attention.key_length_swa",
                                            "attention.value_length_swa", "rope.dimension_count",
                                            "rope.dimension_count_swa"};
  for (size_t i = 0; i < COUNT(whole_heads); i++)
    refuse_unless_asked(converter, whole_heads[i], format("%zu", converter->head_dim));
  refuse_unless(own_key(converter, "embedding_length_out"), format("%zu", converter->width));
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
  struct node type = own_key(converter, "rope.scaling.type");
  struct node factor = own_key(converter, "rope.scaling.factor");
  refuse_unless(type, "none linear yarn");
  if (!factor.value)
    factor = own_key(converter, "rope.scale_linear");
  if (ng_json_is(type.value, "none") || !factor.value || !json_real(factor, 0, 1e6))
    return;
  struct node rope = made_value(factor, NG_JSON_OBJECT, NULL);
  put(rope, "rope_type", type.value ? type : made_value(factor, NG_JSON_STRING, "linear"));
  put(rope, "factor", factor);
  rename_keys(converter, rope, keys, COUNT(keys));
  put(converter->config, "rope_scaling", rope);
  pass_over_yarn_gain(own_key(converter, "rope.scaling.yarn_attn_factor"),
                      json_real(factor, 0, 1e6));
}

static enum architecture find_architecture(struct node name, const struct spec *spec) {
  const char *known[2 * ARCHITECTURE_COUNT];
  size_t count = 0;
  if (equal(json_text(name), "llama") &&
      spec_number(spec, KEY_ARCHITECTURE, ARCHITECTURE_LLAMA) == ARCHITECTURE_MISTRAL)
    return ARCHITECTURE_MISTRAL;
  for (enum architecture which = 0; which < ARCHITECTURE_COUNT; which++) {
    if (!gguf_families[which].name)
      continue;
    const char *other = gguf_families[which].other_name;
    if (equal(json_text(name), gguf_families[which].name) ||
        (other && equal(json_text(name), other)))
      return which;
    known[count++] = gguf_families[which].name;
    if (other)
      known[count++] = other;
  }
  fail_on_node(name, "the architecture %.40s is not supported; %s are%s", json_text(name),
               join_words(known, count, " and "), advice_on_type(json_text(name)));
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
  struct node window = own_key(converter, "attention.sliding_window");
  double size = real_or(window, 0, 1e12, 0);
  if (size && size < json_real(own_key(converter, "context_length"), 0, 1e12))
    say_unapplied(window);
}

static bool is_idle(const char *key) {
  for (size_t i = 0; i < COUNT(idle_parts); i++)
    if (starts_with(key, idle_parts[i]))
      return true;
  return ng_is_listed(key, IDLE_KEYS);
}

static void refuse_unknown_key(const struct converter *converter) {
  const char *start = format("%s.", converter->prefix);
  EACH_NODE(node, converter->metadata, NG_JSON_OBJECT)
    if (starts_with(node.name, start) && !was_asked(converter, node.name + strlen(start)) &&
        !is_idle(node.name + strlen(start)))
      fail_on_node(node, "%.80s may change the mathematics, and is not supported", node.name);
}

struct node gguf_config(struct gguf *gguf, const struct spec *spec) {
  struct node metadata = gguf->metadata, name = member(metadata, "general.architecture");
  struct node kind = member(metadata, "general.type");
  if (ng_json_is(kind.value, "adapter"))
    fail_on_node(kind, "this is an adapter, not a model; give the PEFT folder that it was made "
                       "from as 'adapter'");
  enum architecture which = find_architecture(name, spec);
  /* A stored head that differs from the embedding unties them. */
  struct node config = made_json(name, "{\"model_type\": \"%s\", \"tie_word_embeddings\": true}",
                                 families[which].config.model_type);
  struct converter converter = {metadata, config, &gguf->tensors, json_text(name),
                                .asked = &(struct names){0}};
  convert_sizes(&converter, &gguf_families[which]);
  put_number(&converter, "vocab_size", metadata, (double)count_vocabulary(&gguf->tensors));
  convert_real(&converter, "context_length", "max_position_embeddings", 0);
  convert_real(&converter, "attention.layer_norm_rms_epsilon", "rms_norm_eps", 0);
  convert_rope(&converter);
  if (gguf_families[which].convert)
    gguf_families[which].convert(&converter);
  refuse_changes(&converter);
  if (!was_asked(&converter, "attention.sliding_window"))
    pass_over_window(&converter);
  refuse_unknown_key(&converter);
  return config;
}
