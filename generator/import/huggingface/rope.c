/* Scales RoPE's frequencies for a longer context as transformers does: linearly, as Llama 3, or by
 * YaRN. */
#include "huggingface.h"

#include <math.h>

enum { YARN_BETA_FAST = 32, YARN_BETA_SLOW = 1 };

/* Older files have `rope_scaling`, newer ones `rope_parameters`, which may go by layer type. */
struct node rope_parameters(struct node config) {
  struct node rope = member(config, "rope_scaling");
  if (!rope.value)
    rope = member(config, "rope_parameters");
  return member(rope, "full_attention").value ? member(rope, "full_attention") : rope;
}

struct node sliding_rope_parameters(struct node config) {
  return member(member(config, "rope_parameters"), "sliding_attention");
}

/* Llama 3 divides the low frequencies by `factor`, keeps the high ones, and interpolates
 * between. */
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

/* YaRN also divides the low frequencies, but interpolates by a frequency's index. Returns its
 * factor for queries and keys. */
static double scale_as_yarn(struct node rope, double theta, double context, float *frequencies,
                            size_t count) {
  double factor = json_real(member(rope, "factor"), 1, 1e6), ends[2];
  context = real_or(member(rope, "original_max_position_embeddings"), 1, 1e12, context);
  if (member(rope, "mscale").value || !json_flag(member(rope, "truncate"), true))
    fail_on_node(rope, "mscale and truncate change the mathematics, and are not supported");
  for (int slow = 0; slow < 2; slow++) {
    double turns = real_or(member(rope, slow ? "beta_slow" : "beta_fast"), 1e-6, 1e6,
                           slow ? YARN_BETA_SLOW : YARN_BETA_FAST);
    ends[slow] = (double)count * log(context / (turns * 2 * M_PI)) / log(theta);
  }
  double low = fmax(floor(ends[0]), 0), high = fmin(ceil(ends[1]), 2 * (double)count - 1);
  for (size_t i = 0; i < count; i++) {
    double slowed = fmin(fmax(((double)i - low) / (high == low ? 0.001 : high - low), 0), 1);
    frequencies[i] = (float)(frequencies[i] * (1 - slowed + slowed / factor));
  }
  return real_or(member(rope, "attention_factor"), 1e-3, 1e3, 1 + 0.1 * log(factor));
}

static struct node type_of(struct node rope) {
  return member(rope, member(rope, "rope_type").value ? "rope_type" : "type");
}

/* Reads how much of a head rotates in the layers with full attention. LFM3 was released with the
 * type "default", but its own code and llama.cpp rotate it proportionally, as does the config that
 * transformers has for it. */
static struct partial_rope read_partial_rope(struct node config, const struct family *family) {
  struct partial_rope partial = family->partial_rope;
  struct node rope = rope_parameters(config), type = type_of(rope);
  struct node share =
      member(member(rope, "partial_rotary_factor").value ? rope : config, "partial_rotary_factor");
  if (partial.proportional && !rope.value)
    return partial;
  partial.share = real_or(share, 1e-3, 1, partial.proportional ? 1 : partial.share);
  bool implied =
      family == &families[ARCHITECTURE_LFM3] && (!type.value || ng_json_is(type.value, "default"));
  if (partial.proportional && partial.share < 1 && !implied &&
      !ng_json_is(type.value, "proportional"))
    fail_on_node(share, "partial_rotary_factor needs the RoPE type proportional for %s",
                 family->config.model_type);
  return partial;
}

static void scale_rope(const struct model *model, struct rope *set, struct node rope, double theta,
                       double context) {
  float *frequencies = set->frequencies;
  size_t count = set->size / 2;
  struct node type = type_of(rope);
  if (ng_json_is(type.value, "llama3")) {
    scale_as_llama3(rope, frequencies, count);
  } else if (ng_json_is(type.value, "linear")) {
    for (size_t i = 0; i < count; i++)
      frequencies[i] /= (float)json_real(member(rope, "factor"), 1, 1e6);
  } else if (ng_json_is(type.value, "proportional") && model->family->partial_rope.proportional) {
    for (size_t i = 0; i < count; i++)
      frequencies[i] /= (float)real_or(member(rope, "factor"), 1, 1e6, 1);
  } else if (ng_json_is(type.value, "yarn")) {
    set->gain = (float)scale_as_yarn(rope, theta, context, frequencies, count);
  } else if (type.value && !ng_json_is(type.value, "default") &&
             !ng_json_is(type.value, "dynamic")) {
    /* Dynamic scaling starts past max_position_embeddings, which max_seq_len never is. */
    fail_on_node(
        type, "the RoPE type %.40s is not supported; default, dynamic, linear, llama3 and yarn are",
        json_text(type));
  }
}

void read_ropes(struct model *model, struct node config, double context) {
  double theta = model->family->config.sliding_theta;
  unsigned apart = theta ? 1U << MIXER_SLIDING_ATTENTION : 0;
  if (model->family->partial_rope.share)
    rotate_partly(model, read_partial_rope(config, model->family));
  for (size_t i = add_ropes(model, model->rope_theta, ~apart); i < model->rope_count; i++)
    scale_rope(model, &model->ropes[i], rope_parameters(config), model->rope_theta, context);
  if (!apart)
    return;
  struct node rope = sliding_rope_parameters(config);
  theta = real_or(member(config, "rope_local_base_freq"), 1, 1e12, theta);
  theta = real_or(member(rope, "rope_theta"), 1, 1e12, theta);
  for (size_t i = add_ropes(model, theta, apart); i < model->rope_count; i++)
    scale_rope(model, &model->ropes[i], rope, theta, context);
}
