/* Finds out what kind each layer is. Newer configs list that in layer_types. For older ones, each
 * family has a rule of its own, which follows its class in transformers. */
#include "huggingface.h"

enum {
  DEFAULT_PATTERN = 6,
  DEFAULT_INTERVAL = 4,
  DEFAULT_MAX_WINDOW_LAYERS = 28
}; /* those of transformers */

/* Returns the sliding window, or 0 if the model has none. */
static size_t read_sliding_window(struct node config, const struct config_rules *rules) {
  size_t window = size_or(config, "sliding_window", 1 << 30, rules->sliding_window);
  struct node node = member(config, "sliding_window");
  if (rules->sliding == SLIDING_PATTERN || rules->sliding == SLIDING_ALL)
    return window;
  if (rules->sliding != SLIDING_NEVER)
    return json_flag(member(config, "use_sliding_window"), false) ? window : 0;
  if (node.value)
    fail_on_node(node, "sliding_window is not supported for %s", rules->model_type);
  return 0;
}

/* Returns the first item of a list, and fails unless the list has one for each layer or is
 * absent. */
static struct node first_by_layer(struct node list, size_t layers) {
  struct node first = first_child(list, NG_JSON_ARRAY);
  if (list.value && list.value->size != layers)
    fail_on_node(list, "%s must have one item for each of %zu layers", list.name, layers);
  return first;
}

/* Despite its name, no_rope_layers has 1 for a layer with RoPE. It may list more than there are. */
bool lacks_rope(struct node config, const struct family *family, size_t layer) {
  if (!family->unrotated_period)
    return false;
  struct node list = member(config, "no_rope_layers"), item = first_child(list, NG_JSON_ARRAY);
  struct node period = member(config, "no_rope_layer_interval");
  if (!list.value)
    return (layer + 1) % whole_or(period, 1, 1 << 20, family->unrotated_period) == 0;
  if (list.value->size <= layer)
    fail_on_node(list, "no_rope_layers has no item for layer %zu", layer);
  while (layer--)
    item = next_sibling(item);
  return has_type(item, NG_JSON_BOOLEAN) ? !json_flag(item, true) : !json_whole(item, 0, 1);
}

static bool slides_by_rule(struct node config, const struct family *family, size_t layer) {
  switch (family->config.sliding) {
  case SLIDING_UNROTATED:
    return lacks_rope(config, family, layer);
  case SLIDING_UPPER_LAYERS:
    return layer >= size_or(config, "max_window_layers", 1 << 20, DEFAULT_MAX_WINDOW_LAYERS);
  case SLIDING_PATTERN:
    return (layer + 1) %
           larger(size_or(config, "sliding_window_pattern", MAX_LAYERS, DEFAULT_PATTERN), 1);
  default:
    return family->config.sliding == SLIDING_ALL;
  }
}

static bool attends_by_rule(struct node config, const struct family *family, size_t layer) {
  if (family->other_mixer == MIXER_DELTA_NET)
    return (layer + 1) % whole_or(member(config, "full_attention_interval"), 1, MAX_LAYERS,
                                  DEFAULT_INTERVAL) ==
           0;
  struct node list = member(config, "full_attn_idxs");
  EACH_NODE(item, list, NG_JSON_ARRAY)
    if (json_whole(item, 0, MAX_LAYERS) == layer)
      return true;
  return !list.value;
}

const size_t *read_sizes_by_layer(struct node list, size_t layers, size_t most) {
  size_t *sizes = allocate(layers, sizeof *sizes);
  struct node item = first_by_layer(list, layers);
  for (size_t i = 0; i < layers; i++, item = next_sibling(item))
    sizes[i] = json_whole(item, 1, most);
  return sizes;
}

void read_layer_types(struct node config, const struct family *family, struct stated *stated) {
  size_t layers = stated->sizes[KEY_NUM_LAYERS];
  size_t window = stated->sizes[KEY_SLIDING_WINDOW] = read_sliding_window(config, &family->config);
  struct node type = first_by_layer(member(config, "layer_types"), layers);
  const char *other = family->other_mixer == MIXER_DELTA_NET ? "linear_attention" : "conv";
  bool slides = family->config.sliding != SLIDING_NEVER;
  if (!type.value && family->other_mixer && slides)
    fail_on_node(config, "layer_types is missing");
  for (size_t i = 0; i < layers; i++, type = next_sibling(type)) {
    if (!type.value && family->other_mixer)
      stated->lacks_attention[i] = !attends_by_rule(config, family, i);
    else if (!type.value)
      stated->sliding[i] = slides_by_rule(config, family, i);
    else if (family->other_mixer && equal(json_text(type), other))
      stated->lacks_attention[i] = true;
    else if (window && equal(json_text(type), "sliding_attention"))
      stated->sliding[i] = true;
    else if (!equal(json_text(type), "full_attention"))
      fail_on_node(type, "layer_types must be full_attention%s%s",
                   family->other_mixer ? format(", or %s", other) : "",
                   slides || !family->other_mixer ? ", or sliding_attention with a sliding_window"
                                                  : "");
  }
}
