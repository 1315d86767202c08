/* Checks an adapter's settings. The saved tensors show which modules it changes, so the settings
 * that select modules serve only as a cross-check. What matters is each module's scale, and any
 * setting that would make W + scale * B A the wrong result. */
#include "adapter.h"

#include "../../../runtime/grammar/pattern.h"
#include "../../../runtime/support/names.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { PEFT_DEFAULT = 8, MAX_LORA_RANK = 1 << 14, MAX_PATTERNS = 4096 };

#define READ_KEYS                                                                                  \
  "alpha_pattern base_model_name_or_path ensure_weight_tying init_lora_weights lora_alpha "        \
  "modules_to_save peft_type r rank_pattern revision trainable_token_indices use_dora use_rslora"

/* These choose modules, show in the tensors, or matter only to training. PEFT itself ignores
 * fan_in_fan_out but for GPT-2's kind of layer, which none of our families has. */
#define HARMLESS_KEYS                                                                              \
  "auto_mapping bias eva_config exclude_modules fan_in_fan_out inference_mode layers_pattern "     \
  "layers_to_transform lora_bias lora_dropout megatron_core modules_to_tie peft_version "          \
  "qalora_group_size runtime_config target_modules target_modules_to_tie task_type"

/* Unsloth records how it trained under keys with this prefix. PEFT drops them as it loads the
 * file. */
#define UNSLOTH_KEYS "unsloth_"

/* The values of init_lora_weights that are supported. The others also change the base's weights, in
 * a way that is not saved. */
#define HARMLESS_STARTS "true false gaussian eva orthogonal"

struct module_pattern {
  const struct ng_dfa *automaton;
  struct node value;
};

static bool is_unset(const struct ng_json *value) {
  if (value->type == NG_JSON_NULL || ng_json_is_false(value))
    return true;
  return value->type != NG_JSON_NUMBER && !value->size;
}

static void refuse_others(struct node root) {
  struct node type = member(root, "peft_type"), start = member(root, "init_lora_weights");
  if (!type.value && (member(root, "lora_parameters").value ||
                      member(root, "fine_tune_type").value || member(root, "lora_layers").value))
    fail_on_node(root,
                 "this adapter is MLX's, and only PEFT's are read; merge it with mlx_lm.fuse, "
                 "unquantised, and give the checkpoint that this writes");
  if (!equal(lower_case(json_text(type)), "lora"))
    fail_on_node(type, "the peft_type %.40s is not supported; LORA is", json_text(type));
  if (start.value && !has_type(start, NG_JSON_BOOLEAN) &&
      !ng_is_listed(lower_case(json_text(start)), HARMLESS_STARTS))
    fail_on_node(start,
                 "init_lora_weights: %.40s changes the mathematics, and is not supported; PEFT's "
                 "merge_and_unload() makes a checkpoint of such an adapter",
                 json_text(start));
  EACH_NODE(node, root, NG_JSON_OBJECT)
    if (!is_unset(node.value) && !starts_with(node.name, UNSLOTH_KEYS) &&
        !ng_is_listed(node.name, READ_KEYS " " HARMLESS_KEYS))
      fail_on_node(node,
                   "%.60s may change the mathematics, and is not supported; PEFT's "
                   "merge_and_unload() makes a checkpoint of such an adapter",
                   node.name);
}

static const struct ng_dfa *try_compile(struct ng_arena *arena, const char *text) {
  struct ng_nfa patterns = {0};
  ng_add_pattern(arena, &patterns, text, strlen(text), false, NULL);
  return ng_make_dfa(arena, &patterns, 0);
}

/* A string that chooses modules must match the whole of a name. Returns NULL for a list, and for a
 * regular expression that is beyond our syntax or limits. */
static const struct ng_dfa *compile_choice(struct node choice) {
  if (!has_type(choice, NG_JSON_STRING) || !*json_text(choice))
    return NULL;
  return try_compile(allocate(1, sizeof(struct ng_arena)), format("^(?:%s)$", json_text(choice)));
}

/* As PEFT has it, a key must match the end of a name, from its start or from after a dot. */
static const struct ng_dfa *compile(struct ng_arena *arena, struct node item) {
  const struct ng_dfa *automaton = try_compile(arena, format("^(?:.*\\.)?(?:%s)$", item.name));
  if (!automaton)
    fail_on_node(item, "%s", arena->error);
  return automaton;
}

static struct patterned read_patterned(struct node usual, struct node map) {
  struct patterned patterned = {.usual = usual};
  struct ng_arena *arena = allocate(1, sizeof *arena);
  EACH_NODE(item, map, NG_JSON_OBJECT) {
    if (patterned.count == MAX_PATTERNS)
      fail_on_node(map, "%s has more than the limit of %d patterns", map.name, MAX_PATTERNS);
    PUSH(patterned.patterns, patterned.count) = (struct module_pattern){compile(arena, item), item};
  }
  return patterned;
}

static bool matches(const struct ng_dfa *automaton, const char *name) {
  uint16_t state = 0;
  for (; *name && state != NG_UNREACHABLE; name++)
    state = ng_dfa_step(automaton, state, (struct ng_code_range){(uint8_t)*name, (uint8_t)*name},
                        (struct ng_lengths){0, NG_UNREACHABLE});
  return state != NG_UNREACHABLE && !automaton->distance[state];
}

static struct node value_for(const struct patterned *patterned, const char *module) {
  for (size_t i = 0; i < patterned->count; i++)
    if (matches(patterned->patterns[i].automaton, module))
      return patterned->patterns[i].value;
  return patterned->usual;
}

struct adapter_config read_adapter_config(const struct file *file) {
  struct node root = read_json(file);
  refuse_others(root);
  return (struct adapter_config){
      root,
      read_patterned(member(root, "r"), member(root, "rank_pattern")),
      read_patterned(member(root, "lora_alpha"), member(root, "alpha_pattern")),
      json_flag(member(root, "use_rslora"), false),
      json_flag(member(root, "use_dora"), false),
      compile_choice(member(root, "target_modules")),
      compile_choice(member(root, "exclude_modules"))};
}

size_t lora_rank(const struct adapter_config *config, const char *module) {
  return whole_or(value_for(&config->rank, module), 1, MAX_LORA_RANK, PEFT_DEFAULT);
}

float lora_scale(const struct adapter_config *config, const char *module) {
  struct node alpha = value_for(&config->alpha, module);
  double rank = (double)lora_rank(config, module);
  return (float)(real_or(alpha, -1e9, 1e9, PEFT_DEFAULT) / (config->rslora ? sqrt(rank) : rank));
}

/* Whether a list has the module's whole name or, if `by_end`, what follows one of its dots. */
static bool lists(struct node list, const char *module, bool by_end) {
  if (!has_type(list, NG_JSON_ARRAY))
    return false;
  EACH_NODE(item, list, NG_JSON_ARRAY)
    if (by_end ? ends_with(module, format(".%s", json_text(item))) : equal(module, json_text(item)))
      return true;
  return false;
}

static bool is_layer_left_out(struct node root, size_t layer) {
  struct node layers = member(root, "layers_to_transform"), name = member(root, "layers_pattern");
  if (name.value && !is_unset(name.value) && !ng_json_is(name.value, "layers") &&
      !(lists(name, "layers", false) && name.value->size == 1))
    return false;
  if (has_type(layers, NG_JSON_NUMBER))
    return json_real(layers, -1e9, 1e9) != (double)layer;
  if (!has_type(layers, NG_JSON_ARRAY))
    return false;
  EACH_NODE(item, layers, NG_JSON_ARRAY)
    if (json_real(item, -1e9, 1e9) == (double)layer)
      return false;
  return layers.value->size > 0;
}

/* This follows PEFT's check_target_module_exists(). It leaves alone the modules of a multimodal
 * model, which PEFT may rename, and an embedding or head that PEFT may add for the sake of a tie.
 */
const char *excluding_key(const struct adapter_config *config, const char *module) {
  static const char layers[] = "model.layers.";
  struct node root = config->root, targets = member(root, "target_modules");
  struct node excluded = member(root, "exclude_modules");
  bool in_layer = starts_with(module, layers);
  if (!in_layer && (!ng_is_listed(module, "model.embed_tokens lm_head") ||
                    json_flag(member(root, "ensure_weight_tying"), false)))
    return NULL;
  if ((config->exclusions && matches(config->exclusions, module)) ||
      lists(excluded, module, false) || lists(excluded, module, true))
    return "exclude_modules";
  if (has_type(targets, NG_JSON_STRING) && equal(lower_case(json_text(targets)), "all-linear"))
    return in_layer ? NULL : "target_modules";
  if (config->targets)
    return matches(config->targets, module) ? NULL : "target_modules";
  if (!has_type(targets, NG_JSON_ARRAY) || !targets.value->size || lists(targets, module, false))
    return NULL;
  if (!lists(targets, module, true))
    return "target_modules";
  return in_layer && is_layer_left_out(root, strtoul(module + strlen(layers), NULL, 10))
             ? "layers_to_transform"
             : NULL;
}

bool saves_module(const struct adapter_config *config, const char *module) {
  EACH_NODE(item, member(config->root, "modules_to_save"), NG_JSON_ARRAY)
    if (ends_with(module, json_text(item)))
      return true;
  return false;
}

struct node trained_tokens(const struct adapter_config *config, const char *module) {
  struct node tokens = member(config->root, "trainable_token_indices");
  if (!has_type(tokens, NG_JSON_OBJECT))
    return tokens;
  struct node item = first_child(tokens, NG_JSON_OBJECT);
  while (item.value && !ends_with(module, item.name))
    item = next_sibling(item);
  return item;
}
