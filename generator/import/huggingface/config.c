/* Reads config.json by the rules in its family's row. A key that would change the mathematics in a
 * way that is not supported is an error, and is never ignored. */
#include "huggingface.h"

#include <math.h>
#include <string.h>

/* What transformers calls the activation of each kind of MLP. */
static const char *const activations[] = {
    [MLP_SWIGLU] = " silu swish ", [MLP_GEGLU] = " gelu_pytorch_tanh gelu_new "};

static const struct {
  const char *name;
  enum key key;
  bool required, by_layer;
} size_keys[] = {{"hidden_size", KEY_D_MODEL, true, false},
                 {"num_hidden_layers", KEY_NUM_LAYERS, true, false},
                 {"num_attention_heads", KEY_NUM_HEADS, true, true},
                 {"num_key_value_heads", KEY_NUM_KV_HEADS, false, true},
                 {"head_dim", KEY_HEAD_DIM, false, true},
                 {"intermediate_size", KEY_INTERMEDIATE_SIZE, true, true},
                 {"vocab_size", KEY_VOCAB_SIZE, true, false}};

/* Keys that change the mathematics, with the values that are supported besides null. */
static const struct {
  const char *name, *supported;
} fixed_keys[] = {{"attention_bias", "false"},
                  {"mlp_bias", "false"},
                  {"conv_bias", "false"},
                  {"rope_interleaved", "false"},
                  {"partial_rotary_factor", "1 1.0"},
                  {"is_causal", "true"},
                  {"use_bidirectional_attention", "false"},
                  {"attention_chunk_size", ""},
                  {"attn_logit_softcapping", ""},
                  {"final_logit_softcapping", ""},
                  {"auto_map", ""}};

/* `own_keys` are exempt. They stand between spaces. */
static void refuse_unsupported(struct node object, const char *own_keys) {
  check_quantisation(object);
  for (size_t i = 0; i < COUNT(fixed_keys); i++)
    if (!strstr(own_keys, format(" %s ", fixed_keys[i].name)))
      refuse_unless(member(object, fixed_keys[i].name), fixed_keys[i].supported);
}

static const struct family *find_family(struct node type) {
  const char *known[2 * ARCHITECTURE_COUNT];
  size_t count = 0;
  for (const struct family *family = families; family < families + ARCHITECTURE_COUNT; family++) {
    if (!family->config.model_type)
      continue;
    const char *other = family->config.other_type;
    if (equal(json_text(type), family->config.model_type) ||
        (other && equal(json_text(type), other)))
      return family;
    known[count++] = family->config.model_type;
    if (other)
      known[count++] = other;
  }
  fail_on_node(type, "the model_type %.40s is not supported; %s are%s", json_text(type),
               join_words(known, count, " and "), advice_on_type(json_text(type)));
}

static void check_activation(struct node config, const struct family *family) {
  struct node activation = member(config, family->config.activation_key);
  if (activation.value && !strstr(activations[family->mlp], format(" %s ", json_text(activation))))
    fail_on_node(activation, "%s: %.40s changes the mathematics, and is not supported",
                 activation.name, json_text(activation));
}

/* Returns the factor for attention's scores, or 0 if the family uses 1 / sqrt(head_dim). */
static double read_score_scale(struct node config, const struct family *family) {
  double scalar = family->config.query_scalar;
  if (scalar)
    return 1 / sqrt(real_or(member(config, "query_pre_attn_scalar"), 1e-6, 1e12, scalar));
  return family->multipliers.residual
             ? real_or(member(config, "attention_multiplier"), 1e-6, 1e6, 1)
             : 0;
}

static void read_multipliers(struct model *model, struct node config) {
  model->multipliers =
      (struct multipliers){(float)real_or(member(config, "embedding_multiplier"), 1e-6, 1e6, 1),
                           (float)real_or(member(config, "residual_multiplier"), 1e-6, 1e6, 1),
                           (float)(1 / real_or(member(config, "logits_scaling"), 1e-6, 1e6, 1))};
}

/* Reads the sizes that `stated` does not have yet. */
static void read_sizes(struct node config, const struct config_rules *rules,
                       struct stated *stated) {
  size_t *sizes = stated->sizes;
  for (size_t i = 0; i < COUNT(size_keys); i++) {
    struct node node = member(config, size_keys[i].name);
    enum key key = size_keys[i].key;
    if (sizes[key])
      continue;
    sizes[key] = rules->sizes[key];
    if (size_keys[i].by_layer && has_type(node, NG_JSON_ARRAY)) {
      stated->by_layer[key] = read_sizes_by_layer(node, sizes[KEY_NUM_LAYERS], key_rules[key].most);
      sizes[key] = stated->by_layer[key][0];
    } else if (node.value || (size_keys[i].required && !sizes[key])) {
      sizes[key] = json_whole(node, 1, key_rules[key].most);
    }
  }
  if (!sizes[KEY_NUM_KV_HEADS] && !(sizes[KEY_NUM_KV_HEADS] = size_or(config, "num_key_value_heads",
                                                                      SIZE_MAX, rules->kv_heads))) {
    sizes[KEY_NUM_KV_HEADS] = sizes[KEY_NUM_HEADS];
    stated->by_layer[KEY_NUM_KV_HEADS] = stated->by_layer[KEY_NUM_HEADS];
  }
  if (!sizes[KEY_HEAD_DIM] &&
      !(sizes[KEY_HEAD_DIM] = size_or(config, "head_dim", SIZE_MAX, rules->head_dim)))
    sizes[KEY_ATTN_DIM] = sizes[KEY_D_MODEL];
}

struct node text_config(struct node whole, const struct family *family) {
  struct node inner = member(whole, "text_config");
  return inner.value && family->config.other_type ? inner : whole;
}

void import_config(struct model *model, const struct spec *spec, struct node whole) {
  const struct family *family = model->family = find_family(member(whole, "model_type"));
  const struct config_rules *rules = &family->config;
  struct node config = text_config(whole, family);
  check_activation(config, family);
  const char *own_keys = format("%s%s", or_empty(rules->own_keys),
                                family->partial_rope.share ? " partial_rotary_factor " : "");
  refuse_unsupported(whole, own_keys);
  refuse_unsupported(config, own_keys);
  struct stated stated = {.where = config.file->path};
  stated.sizes[KEY_INTERMEDIATE_SIZE] = read_own_mlp_width(config, family);
  read_sizes(config, rules, &stated);
  double context = real_or(member(config, "max_position_embeddings"), 1, 1e12, rules->context);
  stated.sizes[KEY_MAX_SEQ_LEN] = (size_t)context;
  read_layer_types(config, family, &stated);
  state_own_sizes(config, family, &stated);
  struct node rope = rope_parameters(config);
  stated.rope_theta = real_or(member(rope, "rope_theta"), 1, 1e12,
                              real_or(member(config, "rope_theta"), 1, 1e12, rules->theta));
  resolve_shape(model, spec, &stated);
  refuse_unsupported(rope, own_keys);
  refuse_unsupported(sliding_rope_parameters(config), "");
  read_ropes(model, config, context);
  double score_scale = read_score_scale(config, family);
  for (size_t i = 0; i < model->layers; i++) {
    model->layer[i].rotates = !lacks_rope(config, family, i);
    if (score_scale)
      model->layer[i].attention.score_scale = (float)score_scale;
  }
  if (family->multipliers.residual)
    read_multipliers(model, config);
  model->norm_epsilon = (float)real_or(member(config, "rms_norm_eps"), 1e-30, 1, 1e-6);
  model->tied = json_flag(member(whole, "tie_word_embeddings"), rules->tied);
  read_own_keys(model, config);
}
