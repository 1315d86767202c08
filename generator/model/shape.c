/* Each size comes from the weights, else from the spec, else from a default. Where the weights and
 * the spec both give one they must agree, and an error points at whichever is wrong. */
#include "shape.h"

#include <math.h>

enum { DEFAULT_CONTEXT = 2048, MOST_DEFAULT_CONTEXT = 8192, DEFAULT_MLP_RATIO = 4 };
enum { ATTENTION_PERIOD = 3 };

size_t resolve_size(const struct spec *spec, const struct stated *stated, enum key key,
                    size_t absent) {
  const struct key_rule *rule = &key_rules[key];
  size_t known = stated->sizes[key], size = spec_number(spec, key, known ? known : absent);
  if (known && size != known)
    fail_on_key(spec, key, "%s is %zu here, but %zu in %s", rule->name, size, known, stated->where);
  if (!size)
    fail_on_key(spec, key, "the key '%s' is required with random weights", rule->name);
  if (size > rule->most)
    fail("%s: %s is %zu, past the limit of %zu", stated->where ? stated->where : spec->argument,
         rule->name, size, (size_t)rule->most);
  return size;
}

static _Noreturn void fail_on_shape(const struct spec *spec, const struct stated *stated,
                                    enum key key, const char *message) {
  if (stated->where && !spec->settings[key].given)
    fail("%s: %s", stated->where, message);
  fail_on_key(spec, key, "%s", message);
}

/* Fails on a key in this range that the spec gives and the family does not take. */
static void refuse_keys(const struct family *family, const struct spec *spec, enum key first,
                        enum key last) {
  for (enum key key = first; key <= last; key++)
    if (spec->settings[key].given && !takes_key(family, key))
      fail_on_key(spec, key, "the architecture %s has no %s", family_name(family),
                  key_rules[key].name);
}

static void resolve_heads(struct attention *attention, const struct model *model,
                          const struct spec *spec, const struct stated *stated) {
  attention->heads = resolve_size(spec, stated, KEY_NUM_HEADS, 0);
  attention->kv_heads = resolve_size(spec, stated, KEY_NUM_KV_HEADS, attention->heads);
  if (attention->heads % attention->kv_heads)
    fail_on_shape(spec, stated, KEY_NUM_KV_HEADS,
                  format("num_heads (%zu) must be a multiple of num_kv_heads (%zu)",
                         attention->heads, attention->kv_heads));
  size_t head_dim = spec_number(spec, KEY_HEAD_DIM, stated->sizes[KEY_HEAD_DIM]);
  size_t attn_dim = resolve_size(spec, stated, KEY_ATTN_DIM,
                                 head_dim ? head_dim * attention->heads : model->width);
  if (attn_dim % attention->heads)
    fail_on_shape(spec, stated, KEY_NUM_HEADS,
                  format("attn_dim (%zu; by default d_model) must be a multiple of num_heads (%zu)",
                         attn_dim, attention->heads));
  attention->head_dim = resolve_size(spec, stated, KEY_HEAD_DIM, attn_dim / attention->heads);
  attention->value_dim = resolve_size(spec, stated, KEY_V_HEAD_DIM, attention->head_dim);
  attention->score_scale = 1 / sqrtf((float)attention->head_dim);
  if (spec_number(spec, KEY_QK_HEAD_DIM, attention->head_dim) != attention->head_dim)
    fail_on_key(spec, KEY_QK_HEAD_DIM, "qk_head_dim and head_dim are one size");
  if (attention->head_dim * attention->heads != attn_dim)
    fail_on_shape(spec, stated, KEY_ATTN_DIM,
                  format("attn_dim (%zu) must be num_heads (%zu) times head_dim (%zu)", attn_dim,
                         attention->heads, attention->head_dim));
  if (model->rope_theta && attention->head_dim % 2)
    fail_on_shape(spec, stated, KEY_ROPE_THETA,
                  format("RoPE needs an even head_dim, not %zu", attention->head_dim));
}

static void resolve_rope(struct model *model, const struct spec *spec,
                         const struct stated *stated) {
  const struct setting *theta = &spec->settings[KEY_ROPE_THETA];
  if (theta->given && stated->rope_theta && (float)theta->real != (float)stated->rope_theta)
    fail_on_key(spec, KEY_ROPE_THETA, "rope_theta is %g here, but %g in %s", theta->real,
                stated->rope_theta, stated->where);
  model->rope_theta = stated->rope_theta;
  if (!model->rope_theta)
    model->rope_theta = theta->given ? theta->real : model->family->random_theta;
}

static bool slides(const struct spec *spec, const struct stated *stated, size_t layer) {
  if (stated->where)
    return stated->sliding[layer];
  return !has_layer(spec_number(spec, KEY_GLOBAL_LAYERS, 0), layer);
}

/* With random weights, `global_layers` lists the layers that have attention. By default those are
 * the last layer and every third before it. */
static bool is_convolution(const struct model *model, const struct spec *spec,
                           const struct stated *stated, size_t layer) {
  if (stated->where || !model->conv_taps)
    return stated->convolves[layer];
  if (spec->settings[KEY_GLOBAL_LAYERS].given)
    return !has_layer(spec->settings[KEY_GLOBAL_LAYERS].number, layer);
  return (model->layers - 1 - layer) % ATTENTION_PERIOD;
}

static void describe_layers(struct model *model, const struct spec *spec,
                            const struct stated *stated) {
  size_t window =
      stated->where ? stated->sizes[KEY_SLIDING_WINDOW] : spec_number(spec, KEY_SLIDING_WINDOW, 0);
  size_t period = model->family->unrotated_period;
  uint64_t global = 0;
  model->layer = allocate(model->layers, sizeof *model->layer);
  for (size_t i = 0; i < model->layers; i++) {
    struct layer *layer = &model->layer[i];
    struct stated own = *stated;
    for (enum key key = 0; key < KEY_COUNT; key++)
      own.sizes[key] = stated->by_layer[key] ? stated->by_layer[key][i] : stated->sizes[key];
    resolve_heads(&layer->attention, model, spec, &own);
    if (takes_key(model->family, KEY_INTERMEDIATE_SIZE))
      layer->mlp_width =
          resolve_size(spec, &own, KEY_INTERMEDIATE_SIZE, DEFAULT_MLP_RATIO * model->width);
    layer->rotates = !period || (i + 1) % period;
    if (is_convolution(model, spec, stated, i)) {
      layer->mixer = MIXER_CONVOLUTION;
    } else if (window && slides(spec, stated, i)) {
      layer->mixer = MIXER_SLIDING_ATTENTION;
      layer->sliding_window = window;
    } else if (i < MASKED_LAYERS) {
      global |= UINT64_C(1) << i;
    }
  }
  if (spec_number(spec, KEY_SLIDING_WINDOW, window) != window)
    fail_on_key(spec, KEY_SLIDING_WINDOW, "sliding_window is %zu in %s", window, stated->where);
  if (spec_number(spec, KEY_GLOBAL_LAYERS, global) != global)
    fail_on_key(spec, KEY_GLOBAL_LAYERS,
                "global_layers must be the weights' own, or with random ones be under num_layers "
                "and go with sliding_window");
}

static void resolve_context(struct model *model, const struct spec *spec,
                            const struct stated *stated) {
  size_t trained = stated->sizes[KEY_MAX_SEQ_LEN];
  model->context = spec_number(spec, KEY_MAX_SEQ_LEN,
                               trained ? smaller(trained, MOST_DEFAULT_CONTEXT) : DEFAULT_CONTEXT);
  if (trained && model->context > trained)
    fail_on_key(spec, KEY_MAX_SEQ_LEN, "max_seq_len is past the model's %zu in %s", trained,
                stated->where);
}

void resolve_shape(struct model *model, const struct spec *spec, const struct stated *stated) {
  const struct family *family = model->family;
  bool lone = family->kind == FAMILY_LONE_LAYER;
  model->width = resolve_size(spec, stated, KEY_D_MODEL, 0);
  refuse_keys(family, spec, KEY_SLIDING_WINDOW, KEY_QKV_CONV_TAPS);
  resolve_rope(model, spec, stated);
  refuse_keys(family, spec, KEY_MHC_LANES, KEY_MAX_PREFIX);
  refuse_keys(family, spec, KEY_INTERMEDIATE_SIZE, KEY_INTERMEDIATE_SIZE);
  model->causal = spec_number(spec, KEY_CAUSAL, !lone);
  model->layers = resolve_size(spec, stated, KEY_NUM_LAYERS, lone ? 1 : 0);
  model->conv_taps = family->conv_taps;
  describe_layers(model, spec, stated);
  refuse_keys(family, spec, KEY_VOCAB_SIZE, KEY_VOCAB_SIZE);
  if (lone && model->layers != 1)
    fail_on_key(spec, KEY_NUM_LAYERS, "the architecture attention is one layer");
  if (!lone && !model->causal)
    fail_on_key(spec, KEY_CAUSAL, "a language model is always causal");
  if (takes_key(family, KEY_VOCAB_SIZE))
    model->vocabulary = resolve_size(spec, stated, KEY_VOCAB_SIZE, family->random_vocabulary);
  model->multipliers = family->multipliers;
  if (family->scales_embedding)
    model->multipliers.embedding = sqrtf((float)model->width);
  resolve_context(model, spec, stated);
}

/* The frequencies are rounded to float32 at each step, as transformers and JAX round them. */
static struct rope make_rope(size_t size, double theta) {
  struct rope rope = {size, 1, allocate(size / 2, sizeof(float))};
  for (size_t i = 0; i < size / 2; i++)
    rope.frequencies[i] = 1 / (float)pow(theta, (double)((float)(2 * i) / (float)size));
  return rope;
}

size_t add_ropes(struct model *model, double theta, unsigned mixers) {
  size_t first = model->rope_count;
  for (struct layer *layer = model->layer; layer < model->layer + model->layers; layer++) {
    if (!(mixers >> layer->mixer & 1))
      continue;
    for (layer->rope = first; layer->rope < model->rope_count &&
                              model->ropes[layer->rope].size != layer->attention.head_dim;)
      layer->rope++;
    if (layer->rope == model->rope_count)
      PUSH(model->ropes, model->rope_count) = make_rope(layer->attention.head_dim, theta);
  }
  return first;
}
