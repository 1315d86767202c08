/* A model's shape, from what its weights state and what the spec asks for. */
#include "../import/import.h"

#include <math.h>

enum { DEFAULT_CONTEXT = 2048, MOST_DEFAULT_CONTEXT = 8192 };

size_t settle(const struct spec *spec, const struct stated *stated, enum key key, size_t absent) {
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

static void refuse(const struct model *model, const struct spec *spec, enum key key) {
  if (spec->settings[key].given)
    fail_on_key(spec, key, "the architecture %s has no %s",
                key_rules[KEY_ARCHITECTURE].choices[model->architecture], key_rules[key].name);
}

static void settle_heads(struct model *model, const struct spec *spec,
                         const struct stated *stated) {
  model->heads = settle(spec, stated, KEY_NUM_HEADS, 0);
  model->kv_heads = settle(spec, stated, KEY_NUM_KV_HEADS, model->heads);
  if (model->heads % model->kv_heads)
    fail_on_shape(spec, stated, KEY_NUM_KV_HEADS,
                  format("num_heads (%zu) must be a multiple of num_kv_heads (%zu)", model->heads,
                         model->kv_heads));
  size_t head_dim = spec_number(spec, KEY_HEAD_DIM, stated->sizes[KEY_HEAD_DIM]);
  size_t attn_dim =
      settle(spec, stated, KEY_ATTN_DIM, head_dim ? head_dim * model->heads : model->width);
  if (attn_dim % model->heads)
    fail_on_shape(spec, stated, KEY_NUM_HEADS,
                  format("attn_dim (%zu; by default d_model) must be a multiple of num_heads (%zu)",
                         attn_dim, model->heads));
  model->head_dim = settle(spec, stated, KEY_HEAD_DIM, attn_dim / model->heads);
  model->value_dim = settle(spec, stated, KEY_V_HEAD_DIM, model->head_dim);
  if (spec_number(spec, KEY_QK_HEAD_DIM, model->head_dim) != model->head_dim)
    fail_on_key(spec, KEY_QK_HEAD_DIM, "qk_head_dim and head_dim are one size");
  if (model->head_dim * model->heads != attn_dim)
    fail_on_shape(spec, stated, KEY_ATTN_DIM,
                  format("attn_dim (%zu) must be num_heads (%zu) times head_dim (%zu)", attn_dim,
                         model->heads, model->head_dim));
}

static void settle_rope(struct model *model, const struct spec *spec, const struct stated *stated,
                        double absent) {
  const struct setting *theta = &spec->settings[KEY_ROPE_THETA];
  if (theta->given && stated->rope_theta && (float)theta->real != (float)stated->rope_theta)
    fail_on_key(spec, KEY_ROPE_THETA, "rope_theta is %g here, but %g in %s", theta->real,
                stated->rope_theta, stated->where);
  model->rope_theta = stated->rope_theta ? stated->rope_theta : theta->given ? theta->real : absent;
  if (model->rope_theta && model->head_dim % 2)
    fail_on_shape(spec, stated, KEY_ROPE_THETA,
                  format("RoPE needs an even head_dim, not %zu", model->head_dim));
}

static void settle_band(struct model *model, const struct spec *spec, const struct stated *stated) {
  uint64_t global = spec_number(spec, KEY_GLOBAL_LAYERS, 0), stated_global = 0;
  size_t band =
      stated->where ? stated->sizes[KEY_SLIDING_WINDOW] : spec_number(spec, KEY_SLIDING_WINDOW, 0);
  model->layer = allocate(model->layers, sizeof *model->layer);
  for (size_t i = 0; i < model->layers; i++) {
    model->layer[i].local =
        band && (stated->where ? stated->local[i] : i >= 64 || !(global >> i & 1));
    model->band = model->layer[i].local ? band : model->band;
    stated_global |= i < 64 ? (uint64_t)!model->layer[i].local << i : 0;
  }
  if (spec_number(spec, KEY_SLIDING_WINDOW, band) != band)
    fail_on_key(spec, KEY_SLIDING_WINDOW, "sliding_window is %zu in %s", band, stated->where);
  if (spec_number(spec, KEY_GLOBAL_LAYERS, stated_global) != stated_global)
    fail_on_key(spec, KEY_GLOBAL_LAYERS,
                "global_layers must be the weights' own, or with random ones be under num_layers "
                "and go with sliding_window");
}

void settle_shape(struct model *model, const struct spec *spec, const struct stated *stated) {
  model->width = settle(spec, stated, KEY_D_MODEL, 0);
  settle_heads(model, spec, stated);
  bool lone = model->architecture == ARCHITECTURE_ATTENTION;
  bool needle = model->architecture >= ARCHITECTURE_NEEDLE2;
  for (enum key key = lone || model->architecture == ARCHITECTURE_NEEDLE2 ? KEY_SLIDING_WINDOW
                                                                          : KEY_QK_HEAD_DIM;
       model->architecture != ARCHITECTURE_NEEDLE3 && key <= KEY_QKV_CONV_TAPS; key++)
    refuse(model, spec, key);
  settle_rope(model, spec, stated, lone ? 0 : needle ? 100000 : 10000);
  for (enum key key = KEY_MHC_LANES; !needle && key <= KEY_MAX_PREFIX; key++)
    refuse(model, spec, key);
  if (lone || needle)
    refuse(model, spec, KEY_INTERMEDIATE_SIZE);
  model->causal = spec_number(spec, KEY_CAUSAL, !lone);
  model->layers = settle(spec, stated, KEY_NUM_LAYERS, lone);
  settle_band(model, spec, stated);
  model->score_scale = 1 / sqrtf((float)model->head_dim);
  model->gelu = model->architecture == ARCHITECTURE_GEMMA3;
  model->embedding_scale = model->gelu || needle ? sqrtf((float)model->width) : 0;
  if (lone) {
    refuse(model, spec, KEY_VOCAB_SIZE);
    if (model->layers != 1)
      fail_on_key(spec, KEY_NUM_LAYERS, "the architecture attention is one layer");
  } else {
    if (!model->causal)
      fail_on_key(spec, KEY_CAUSAL, "a language model is always causal");
    model->vocabulary = settle(spec, stated, KEY_VOCAB_SIZE, needle ? 8192 : 0);
    model->hidden = needle ? 0 : settle(spec, stated, KEY_INTERMEDIATE_SIZE, 4 * model->width);
  }
  size_t trained = stated->sizes[KEY_MAX_SEQ_LEN];
  model->context = spec_number(spec, KEY_MAX_SEQ_LEN,
                               trained ? smaller(trained, MOST_DEFAULT_CONTEXT) : DEFAULT_CONTEXT);
  if (trained && model->context > trained)
    fail_on_key(spec, KEY_MAX_SEQ_LEN, "max_seq_len is past the model's %zu in %s", trained,
                stated->where);
}

/* Rounded to float32 at each step, as the references do. */
float *add_rope(struct model *model, double theta) {
  size_t count = model->head_dim / 2;
  float *frequencies =
      model->frequencies ? (float *)model->frequencies : allocate(2 * count, sizeof *frequencies);
  model->frequencies = frequencies;
  frequencies += count * model->ropes++;
  for (size_t i = 0; i < count; i++) {
    float exponent = (float)(2 * i) / (float)model->head_dim;
    frequencies[i] = 1 / (float)pow(theta, (double)exponent);
  }
  return frequencies;
}
