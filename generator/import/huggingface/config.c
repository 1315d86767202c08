/* A Hugging Face config.json. Defaults are those of transformers' class for each model_type. */
#include "../import.h"

#include <math.h>
#include <string.h>

static const struct family {
  const char *model_type;
  enum architecture architecture;
  bool tied;
  size_t kv_heads, head_dim; /* 0 where they follow from the heads */
  double context, theta;
} families[] = {{"llama", ARCHITECTURE_LLAMA, false, 0, 0, 2048, 1e4},
                {"qwen2", ARCHITECTURE_QWEN2, false, 32, 0, 32768, 1e4},
                {"qwen3", ARCHITECTURE_QWEN3, false, 32, 128, 32768, 1e4},
                {"gemma3_text", ARCHITECTURE_GEMMA3, true, 4, 256, 131072, 1e6}};

static const struct {
  const char *name;
  enum key key;
  bool required;
} size_keys[] = {{"hidden_size", KEY_D_MODEL, true},
                 {"num_attention_heads", KEY_NUM_HEADS, true},
                 {"num_key_value_heads", KEY_NUM_KV_HEADS, false},
                 {"num_hidden_layers", KEY_NUM_LAYERS, true},
                 {"head_dim", KEY_HEAD_DIM, false},
                 {"intermediate_size", KEY_INTERMEDIATE_SIZE, true},
                 {"vocab_size", KEY_VOCAB_SIZE, true}};

/* Keys that change the mathematics, with the values that are supported besides null. */
static const struct {
  const char *name, *supported;
} fixed_keys[] = {{"attention_bias", " false "},
                  {"mlp_bias", " false "},
                  {"rope_interleaved", " false "},
                  {"partial_rotary_factor", " 1 1.0 "},
                  {"is_causal", " true "},
                  {"use_bidirectional_attention", " false "},
                  {"attention_chunk_size", ""},
                  {"attn_logit_softcapping", ""},
                  {"final_logit_softcapping", ""},
                  {"quantization_config", ""},
                  {"auto_map", ""}};

static void refuse_unsupported(struct node object) {
  for (size_t i = 0; i < COUNT(fixed_keys); i++) {
    struct node node = member(object, fixed_keys[i].name);
    const char *text = node.value ? node.value->text : NULL;
    if (node.value && (!text || !strstr(fixed_keys[i].supported, format(" %s ", text))))
      fail_on_node(node, "%s%s%.40s changes the mathematics, and is not supported", node.name,
                   text ? ": " : "", text ? text : "");
  }
}

static double real_or(struct node node, double least, double most, double absent) {
  return node.value ? json_real(node, least, most) : absent;
}

/* Older files have `rope_scaling`, newer ones `rope_parameters`, which may go by layer type. */
static struct node rope_parameters(struct node config) {
  struct node rope = member(config, "rope_scaling");
  if (!rope.value)
    rope = member(config, "rope_parameters");
  return member(rope, "full_attention").value ? member(rope, "full_attention") : rope;
}

/* Llama 3 slows the long waves by `factor`, keeps the short ones, and blends those between. */
static void scale_as_llama3(struct node rope, float *frequencies, size_t count) {
  double factor = json_real(member(rope, "factor"), 1, 1e6);
  double low = json_real(member(rope, "low_freq_factor"), 1e-6, 1e6);
  double high = json_real(member(rope, "high_freq_factor"), low + 1e-6, 1e7);
  double context = json_real(member(rope, "original_max_position_embeddings"), 1, 1e9);
  for (size_t i = 0; i < count; i++) {
    double turns = context * frequencies[i] / (2 * M_PI);
    double kept = fmin(fmax((turns - low) / (high - low), 0), 1);
    frequencies[i] = (float)(frequencies[i] * (kept + (1 - kept) / factor));
  }
}

/* YaRN does the like by the index of a wave. Returns its factor for q and k. */
static double scale_as_yarn(struct node rope, double theta, double context, float *frequencies,
                            size_t count) {
  double factor = json_real(member(rope, "factor"), 1, 1e6), ends[2];
  context = real_or(member(rope, "original_max_position_embeddings"), 1, 1e12, context);
  if (member(rope, "mscale").value || !json_flag(member(rope, "truncate"), true))
    fail_on_node(rope, "mscale and truncate change the mathematics, and are not supported");
  for (int slow = 0; slow < 2; slow++) {
    double turns =
        real_or(member(rope, slow ? "beta_slow" : "beta_fast"), 1e-6, 1e6, slow ? 1 : 32);
    ends[slow] = (double)count * log(context / (turns * 2 * M_PI)) / log(theta);
  }
  double low = fmax(floor(ends[0]), 0), high = fmin(ceil(ends[1]), 2 * (double)count - 1);
  for (size_t i = 0; i < count; i++) {
    double slowed = fmin(fmax(((double)i - low) / (high == low ? 0.001 : high - low), 0), 1);
    frequencies[i] = (float)(frequencies[i] * (1 - slowed + slowed / factor));
  }
  return real_or(member(rope, "attention_factor"), 1e-3, 1e3, 1 + 0.1 * log(factor));
}

static void read_rope(struct model *model, struct node rope, double theta, double context) {
  float *frequencies = add_rope(model, theta);
  size_t count = model->head_dim / 2;
  struct node type = member(rope, member(rope, "rope_type").value ? "rope_type" : "type");
  refuse_unsupported(rope);
  if (ng_json_is(type.value, "llama3")) {
    scale_as_llama3(rope, frequencies, count);
  } else if (ng_json_is(type.value, "linear")) {
    for (size_t i = 0; i < count; i++)
      frequencies[i] /= (float)json_real(member(rope, "factor"), 1, 1e6);
  } else if (ng_json_is(type.value, "yarn") && model->architecture != ARCHITECTURE_GEMMA3) {
    model->score_scale *= (float)pow(scale_as_yarn(rope, theta, context, frequencies, count), 2);
  } else if (type.value && !ng_json_is(type.value, "default") &&
             !ng_json_is(type.value, "dynamic")) {
    /* Dynamic scaling starts past max_position_embeddings, which max_seq_len never is. */
    fail_on_node(
        type,
        "the RoPE type %.40s is not supported; default, dynamic, linear, llama3 and, but for "
        "Gemma, yarn are",
        json_text(type));
  }
}

/* A key that is there as null has no default. */
static size_t size_or(struct node config, const char *name, size_t most, size_t absent) {
  return member(config, name).value        ? json_whole(member(config, name), 0, most)
         : ng_json_get(config.value, name) ? 0
                                           : absent;
}

static void read_band(struct node config, enum architecture architecture, struct stated *stated) {
  bool gemma = architecture == ARCHITECTURE_GEMMA3;
  size_t layers = stated->sizes[KEY_NUM_LAYERS],
         band = size_or(config, "sliding_window", 1 << 30, 4096);
  if (architecture == ARCHITECTURE_LLAMA && member(config, "sliding_window").value)
    fail_on_node(member(config, "sliding_window"), "sliding_window is not supported for llama");
  band = gemma || (architecture != ARCHITECTURE_LLAMA &&
                   json_flag(member(config, "use_sliding_window"), false))
             ? band
             : 0;
  size_t period = larger(size_or(config, "sliding_window_pattern", 512, 6), 1),
         first = size_or(config, "max_window_layers", 1 << 20, 28);
  struct node types = member(config, "layer_types"), type = first_child(types, NG_JSON_ARRAY);
  if (types.value && types.value->size != layers)
    fail_on_node(types, "layer_types must have one item for each of %zu layers", layers);
  for (size_t i = 0; i < layers; i++) {
    stated->local[i] = !types.value ? (gemma ? (i + 1) % period : i >= first)
                                    : !equal(json_text(type), "full_attention");
    if (types.value && stated->local[i] && (!band || !equal(json_text(type), "sliding_attention")))
      fail_on_node(
          type, "layer_types must be full_attention, or sliding_attention with a sliding_window");
    type = types.value ? next_sibling(type) : type;
  }
  stated->sizes[KEY_SLIDING_WINDOW] = band;
}

static const struct family *find_family(struct node config) {
  struct node type = member(config, "model_type");
  const struct family *family = families;
  while (!equal(json_text(type), family->model_type))
    if (++family == families + COUNT(families))
      fail_on_node(type,
                   "the model_type %.40s is not supported; llama, qwen2, qwen3 and gemma3_text are",
                   json_text(type));
  bool gemma = family->architecture == ARCHITECTURE_GEMMA3;
  struct node activation = member(config, gemma ? "hidden_activation" : "hidden_act");
  if (activation.value && !strstr(gemma ? " gelu_pytorch_tanh gelu_new " : " silu swish ",
                                  format(" %s ", json_text(activation))))
    fail_on_node(activation, "%s: %.40s changes the mathematics, and is not supported",
                 activation.name, json_text(activation));
  return family;
}

void import_config(struct model *model, const struct spec *spec, struct node config) {
  const struct family *family = find_family(config);
  model->architecture = family->architecture;
  refuse_unsupported(config);
  struct stated stated = {.where = config.file->path};
  size_t *sizes = stated.sizes;
  for (size_t i = 0; i < COUNT(size_keys); i++) {
    struct node node = member(config, size_keys[i].name);
    if (node.value || size_keys[i].required)
      sizes[size_keys[i].key] = json_whole(node, 1, key_rules[size_keys[i].key].most);
  }
  size_t kv_heads = size_or(config, "num_key_value_heads", SIZE_MAX, family->kv_heads);
  sizes[KEY_NUM_KV_HEADS] = kv_heads ? kv_heads : sizes[KEY_NUM_HEADS];
  if (!(sizes[KEY_HEAD_DIM] = size_or(config, "head_dim", SIZE_MAX, family->head_dim)))
    sizes[KEY_ATTN_DIM] = sizes[KEY_D_MODEL];
  double context = real_or(member(config, "max_position_embeddings"), 1, 1e12, family->context);
  sizes[KEY_MAX_SEQ_LEN] = (size_t)context;
  read_band(config, model->architecture, &stated);
  struct node rope = rope_parameters(config);
  stated.rope_theta = real_or(member(rope, "rope_theta"), 1, 1e12,
                              real_or(member(config, "rope_theta"), 1, 1e12, family->theta));
  settle_shape(model, spec, &stated);
  read_rope(model, rope, model->rope_theta, context);
  if (model->architecture == ARCHITECTURE_GEMMA3) {
    rope = member(member(config, "rope_parameters"), "sliding_attention");
    double theta = real_or(member(config, "rope_local_base_freq"), 1, 1e12, 1e4);
    read_rope(model, rope, real_or(member(rope, "rope_theta"), 1, 1e12, theta), context);
    model->score_scale =
        (float)(1 / sqrt(real_or(member(config, "query_pre_attn_scalar"), 1e-6, 1e12, 256)));
  }
  model->norm_epsilon = (float)real_or(member(config, "rms_norm_eps"), 1e-30, 1, 1e-6);
  model->tied = json_flag(member(config, "tie_word_embeddings"), family->tied);
}
