/* A Hugging Face checkpoint: config.json and the files beside it. Defaults are those of
 * transformers' LlamaConfig. */
#include "import.h"

#include <math.h>
#include <string.h>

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
} fixed_keys[] = {{"hidden_act", " silu swish "},
                  {"attention_bias", " false "},
                  {"mlp_bias", " false "},
                  {"rope_interleaved", " false "},
                  {"partial_rotary_factor", " 1 1.0 "},
                  {"is_causal", " true "},
                  {"sliding_window", ""},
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

static const float *scaled_frequencies(const struct model *model, struct node rope) {
  float *frequencies = rope_frequencies(model);
  struct node type = member(rope, member(rope, "rope_type").value ? "rope_type" : "type");
  refuse_unsupported(rope);
  if (ng_json_is(type.value, "llama3"))
    scale_as_llama3(rope, frequencies, model->head_dim / 2);
  else if (type.value && !ng_json_is(type.value, "default"))
    fail_on_node(type, "the RoPE type %.40s is not supported; default and llama3 are",
                 json_text(type));
  return frequencies;
}

static void read_config(struct model *model, const struct spec *spec, struct node config) {
  struct node type = member(config, "model_type");
  if (!equal(json_text(type), "llama"))
    fail_on_node(type, "the model_type %.40s is not supported; llama is", json_text(type));
  model->architecture = ARCHITECTURE_LLAMA;
  refuse_unsupported(config);
  for (struct node layer = first_child(member(config, "layer_types"), NG_JSON_ARRAY); layer.value;
       layer = next_sibling(layer))
    if (!equal(json_text(layer), "full_attention"))
      fail_on_node(layer, "layer_types other than full_attention are not supported");

  struct stated stated = {.where = config.file->path};
  size_t *sizes = stated.sizes;
  for (size_t i = 0; i < COUNT(size_keys); i++) {
    struct node node = member(config, size_keys[i].name);
    if (node.value || size_keys[i].required)
      sizes[size_keys[i].key] = json_whole(node, 1, key_rules[size_keys[i].key].most);
  }
  if (!sizes[KEY_NUM_KV_HEADS])
    sizes[KEY_NUM_KV_HEADS] = sizes[KEY_NUM_HEADS];
  if (!sizes[KEY_HEAD_DIM])
    sizes[KEY_ATTN_DIM] = sizes[KEY_D_MODEL];
  sizes[KEY_MAX_SEQ_LEN] =
      (size_t)real_or(member(config, "max_position_embeddings"), 1, 1e12, 2048);
  struct node rope = rope_parameters(config);
  stated.rope_theta = real_or(member(rope, "rope_theta"), 1, 1e12,
                              real_or(member(config, "rope_theta"), 1, 1e12, 10000));
  settle_shape(model, spec, &stated);
  model->frequencies = scaled_frequencies(model, rope);
  model->norm_epsilon = (float)real_or(member(config, "rms_norm_eps"), 1e-30, 1, 1e-6);
  model->tied = json_flag(member(config, "tie_word_embeddings"), false);
}

static void add_stop(struct model *model, int32_t id) {
  for (size_t i = 0; i < model->stop_count; i++)
    if (model->stops[i] == id)
      return;
  PUSH(model->stops, model->stop_count) = id;
}

static void read_stops(struct model *model, struct node ids) {
  bool list = has_type(ids, NG_JSON_ARRAY);
  for (struct node id = list ? first_child(ids, NG_JSON_ARRAY) : ids; id.value;
       id = list ? next_sibling(id) : (struct node){0})
    add_stop(model, (int32_t)json_whole(id, 0, model->vocabulary - 1));
}

/* The added token that closes an assistant's turn ends the answer, whatever the config says. It is
 * a marker even if the tokenizer does not call it special, and so is each other one in the chat. */
static void mark_chat_tokens(struct model *model, struct ng_tokenizer *tokenizer) {
  struct ng_added *added = (struct ng_added *)tokenizer->added;
  for (size_t i = 0; i < tokenizer->added_count; i++) {
    size_t size = 0;
    const char *spelling = ng_spelling(tokenizer, added[i].id, &size);
    spelling = copy(spelling, size);
    if (!strpbrk(spelling, "<["))
      continue; /* white space, or a role's name */
    for (size_t string = 0; string < NG_CHAT_DEFAULT_SYSTEM; string++)
      if (strstr(model->chat[string], spelling))
        added[i].flags |= NG_ADDED_CONTROL;
    if (starts_with(model->chat[NG_CHAT_ASSISTANT_AFTER], spelling))
      add_stop(model, added[i].id);
  }
}

void import_checkpoint(struct model *model, const struct spec *spec, struct source *source,
                       const struct file *config_file) {
  struct node config = read_json(config_file);
  read_config(model, spec, config);
  const struct file *tokenizer_file = optional_file(source, "tokenizer.json");
  if (tokenizer_file) {
    struct ng_tokenizer *tokenizer = import_tokenizer(tokenizer_file, model->vocabulary);
    model->tokenizer = tokenizer;
    model->chat =
        import_chat(spec, source, read_json(optional_file(source, "tokenizer_config.json")));
    struct node generation = read_json(optional_file(source, "generation_config.json"));
    read_stops(model, member(member(generation, "eos_token_id").value ? generation : config,
                             "eos_token_id"));
    if (model->chat)
      mark_chat_tokens(model, tokenizer);
  } else {
    notify("%s has no tokenizer.json, so the program will take only token ids", source->label);
  }
  bind_tensors(model, open_safetensors(spec, source), 0);
}
