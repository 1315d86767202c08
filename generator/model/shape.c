/* Each size comes from the weights, else from the spec, else from a default. Where the weights and
 * the spec both give one they must agree, and an error points at whichever is wrong. */
#include "shape.h"

#include <math.h>

enum { DEFAULT_CONTEXT = 2048, MOST_DEFAULT_CONTEXT = 8192, DEFAULT_MLP_RATIO = 4 };
enum { CONVOLUTION_PERIOD = 3, DELTA_NET_PERIOD = 4 }; /* one layer in so many has attention */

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
  attention->score_scale =
      model->family->unscaled_scores ? 1 : 1 / sqrtf((float)attention->head_dim);
  attention->rotated = attention->span = attention->head_dim;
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

static size_t count_attending(const struct model *model, size_t end) {
  size_t count = 0;
  for (size_t layer = 0; layer < end; layer++)
    count += attends(model, layer);
  return count;
}

/* With random weights and a second mixer too, every other layer with attention has the window. */
static bool slides(const struct model *model, const struct spec *spec, const struct stated *stated,
                   size_t layer) {
  if (stated->where)
    return stated->sliding[layer];
  if (model->family->other_mixer)
    return count_attending(model, layer) % 2;
  return !has_layer(spec_number(spec, KEY_GLOBAL_LAYERS, 0), layer);
}

/* With random weights, `global_layers` lists the layers that have attention. By default those are
 * the last layer and every third before it, or with DeltaNet every fourth. */
static bool lacks_attention(const struct model *model, const struct spec *spec,
                            const struct stated *stated, size_t layer) {
  if (stated->where || !model->family->other_mixer)
    return stated->lacks_attention[layer];
  if (spec->settings[KEY_GLOBAL_LAYERS].given)
    return !has_layer(spec->settings[KEY_GLOBAL_LAYERS].number, layer);
  return (model->layers - 1 - layer) %
         (model->family->other_mixer == MIXER_DELTA_NET ? DELTA_NET_PERIOD : CONVOLUTION_PERIOD);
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
    if (lacks_attention(model, spec, stated, i)) {
      layer->mixer = model->family->other_mixer;
    } else if (window && slides(model, spec, stated, i)) {
      layer->mixer = MIXER_SLIDING_ATTENTION;
      layer->sliding_window = window;
    }
    if (i < MASKED_LAYERS && attends(model, i) &&
        (model->family->other_mixer || !layer->sliding_window))
      global |= UINT64_C(1) << i;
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

bool share_caches(struct model *model, size_t count) {
  size_t first = model->layers - count, backs[MAX_LAYERS];
  for (size_t i = first; i < model->layers; i++) {
    const struct layer *reader = &model->layer[i];
    size_t end = first;
    while (end && model->layer[end - 1].mixer != reader->mixer)
      end--;
    if (!end || !is_same_attention(&model->layer[end - 1].attention, &reader->attention))
      return false;
    backs[i] = i - (end - 1);
  }
  for (size_t i = first; i < model->layers; i++)
    model->layer[i].reads_back = backs[i];
  return true;
}

void rotate_partly(struct model *model, struct partial_rope partial) {
  for (struct layer *layer = model->layer; layer < model->layer + model->layers; layer++) {
    struct attention *heads = &layer->attention;
    if (layer->mixer == MIXER_SLIDING_ATTENTION)
      continue;
    heads->rotated = larger((size_t)((double)heads->head_dim * partial.share) / 2 * 2, 2);
    heads->span = partial.proportional ? heads->head_dim : heads->rotated;
  }
}

/* The sizes for which a spec has no key. With random weights they follow from the others, in the
 * proportions of Qwen3.5-0.8B and of Gemma 4 E2B. */
static void derive_random_sizes(struct model *model) {
  enum { LOGIT_CAP = 30 };
  const struct attention first = model->layer->attention;
  size_t half = round_up(first.head_dim, 2 * (size_t)DELTA_MULTIPLE) / 2;
  if (model->family->other_mixer == MIXER_DELTA_NET)
    model->delta = (struct delta_net){2 * first.heads, 2 * first.heads, half, half};
  if (model->family == &families[ARCHITECTURE_GEMMA4]) {
    model->per_layer_width = first.head_dim;
    model->logit_cap = LOGIT_CAP;
    for (struct layer *layer = model->layer; layer < model->layer + model->layers; layer++)
      if (!layer->sliding_window)
        layer->attention.head_dim = layer->attention.value_dim = 2 * first.head_dim;
    share_caches(model, model->layers * 4 / 7);
    for (size_t i = count_stateful(model); i < model->layers; i++)
      model->layer[i].mlp_width *= 2;
  }
  if (model->family->partial_rope.share)
    rotate_partly(model, model->family->partial_rope);
}

void resolve_shape(struct model *model, const struct spec *spec, const struct stated *stated) {
  const struct family *family = model->family;
  bool lone = family->kind == FAMILY_LONE_LAYER;
  model->width = resolve_size(spec, stated, KEY_D_MODEL, 0);
  refuse_keys(family, spec, KEY_SLIDING_WINDOW, KEY_QKV_CONV_TAPS);
  resolve_rope(model, spec, stated);
  refuse_keys(family, spec, KEY_MHC_LANES, KEY_MAX_PREFIX);
  refuse_keys(family, spec, KEY_INTERMEDIATE_SIZE, KEY_INTERMEDIATE_SIZE);
  model->causal = spec_number(spec, KEY_CAUSAL, !lone && !stated->bidirectional);
  model->layers = resolve_size(spec, stated, KEY_NUM_LAYERS, lone ? 1 : 0);
  model->conv_taps = family->conv_taps;
  describe_layers(model, spec, stated);
  if (!stated->where)
    derive_random_sizes(model);
  refuse_keys(family, spec, KEY_VOCAB_SIZE, KEY_VOCAB_SIZE);
  if (lone && model->layers != 1)
    fail_on_key(spec, KEY_NUM_LAYERS, "the architecture attention is one layer");
  if (stated->bidirectional && model->causal)
    fail_on_key(spec, KEY_CAUSAL, "attention is bidirectional in %s", stated->where);
  if (!lone && !model->causal && !stated->bidirectional)
    fail_on_key(spec, KEY_CAUSAL, "a language model is always causal");
  if (takes_key(family, KEY_VOCAB_SIZE))
    model->vocabulary = resolve_size(spec, stated, KEY_VOCAB_SIZE, family->random_vocabulary);
  model->multipliers = family->multipliers;
  if (family->scales_embedding)
    model->multipliers.embedding = sqrtf((float)model->width);
  resolve_context(model, spec, stated);
}

/* The frequencies are rounded to float32 at each step, as transformers and JAX round them. */
static struct rope make_rope(const struct attention *heads, double theta) {
  struct rope rope = {heads->rotated, heads->span, 1, allocate(heads->rotated / 2, sizeof(float))};
  for (size_t i = 0; i < rope.size / 2; i++)
    rope.frequencies[i] = 1 / (float)pow(theta, (double)((float)(2 * i) / (float)rope.span));
  return rope;
}

size_t add_ropes(struct model *model, double theta, unsigned mixers) {
  size_t first = model->rope_count;
  for (struct layer *layer = model->layer; layer < model->layer + model->layers; layer++) {
    if (!(mixers >> layer->mixer & 1))
      continue;
    for (layer->rope = first; layer->rope < model->rope_count &&
                              (model->ropes[layer->rope].size != layer->attention.rotated ||
                               model->ropes[layer->rope].span != layer->attention.span);)
      layer->rope++;
    if (layer->rope == model->rope_count)
      PUSH(model->ropes, model->rope_count) = make_rope(&layer->attention, theta);
  }
  return first;
}
