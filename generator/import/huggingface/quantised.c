/* Every writer of FP8 stores a matrix of 8-bit floats beside a smaller matrix of scales, each of
 * which multiplies one block of it. A block may be a tile, a row or the whole matrix. The scales
 * are called weight_scale or, in DeepSeek's and Qwen's files, weight_scale_inv; they multiply
 * either way.
 */
#include "huggingface.h"

#include "../../../runtime/support/names.h"

#include <string.h>

#define INSTEAD "give the unquantised checkpoint that it was made from, or a GGUF file of the model"

static const char *method_name(const char *method) {
  static const char *const names[][2] = {
      {"gptq", "GPTQ"}, {"awq", "AWQ"}, {"hqq", "HQQ"}, {"exl2", "EXL2"}, {"exl3", "EXL3"}};
  for (size_t i = 0; i < COUNT(names); i++)
    if (equal(method, names[i][0]))
      return names[i][1];
  return method;
}

static struct node first_group(struct node settings) {
  return first_child(member(settings, "config_groups"), NG_JSON_OBJECT);
}

/* compressed-tensors has a scheme for each group of modules, and may also rotate their inputs. */
static bool has_only_fp8(struct node settings) {
  struct node transforms = member(settings, "transform_config");
  if (transforms.value && transforms.value->size)
    return false;
  for (struct node group = first_group(settings); group.value; group = next_sibling(group)) {
    struct node weights = member(group, "weights");
    if (weights.value && !(ng_json_is(member(weights, "type").value, "float") &&
                           json_whole(member(weights, "num_bits"), 1, 64) == 8))
      return false;
  }
  return true;
}

static bool is_fp8(struct node settings, const char *method) {
  if (equal(method, "compressed-tensors"))
    return has_only_fp8(settings);
  if (equal(method, "modelopt"))
    return ng_json_is(member(settings, "quant_algo").value, "FP8");
  return ng_is_listed(method, "fp8 fbgemm_fp8");
}

void check_quantisation(struct node config) {
  struct node settings = member(config, "quantization_config"),
              mlx = member(config, "quantization");
  if (has_type(mlx, NG_JSON_OBJECT) && member(mlx, "bits").value)
    fail_on_node(mlx, "quantization: weights that MLX has quantised are not read; " INSTEAD);
  if (!settings.value)
    return;
  struct node named = member(settings, "quant_method");
  const char *method = named.value ? lower_case(json_text(named)) : "an unnamed method";
  if (!is_fp8(settings, method))
    fail_on_node(settings,
                 "quantization_config: of quantised weights only plain FP8 is read, and these are "
                 "from %.40s; " INSTEAD,
                 method_name(method));
}

/* Returns the rows (axis 0) or columns of a block as the settings give them, or 0 if they do not.
 */
static size_t stated_block(struct node settings, size_t axis) {
  struct node list = member(settings, "weight_block_size");
  if (!list.value)
    list = member(member(first_group(settings), "weights"), "block_structure");
  struct node size = first_child(list, NG_JSON_ARRAY);
  return list.value ? json_whole(axis ? next_sibling(size) : size, 1, INT32_MAX) : 0;
}

/* The last block may be cut short, and then only the settings tell the size of the others. */
static size_t block_size(const struct entry *scales, size_t weights, size_t count, size_t stated) {
  if (stated && weights && (weights - 1) / stated + 1 == count)
    return stated;
  if (!weights || weights % count)
    fail("%s: tensor %s: its %zu scales do not divide %zu weights into blocks", scales->file->path,
         scales->name, count, weights);
  return weights / count;
}

static const struct scales *read_scales(const struct tensor_source *stored, struct entry *entry,
                                        const struct entry *weights, struct node settings) {
  struct tensor *tensor =
      KEEP((struct tensor){entry->name, entry->rank ? entry->shape[0] : 1,
                           entry->rank > 1 ? entry->shape[1] : 1, .file = entry->file});
  if (weights->rank != 2 || entry->rank > 2 || !tensor->rows || !tensor->columns)
    fail("%s: tensor %s: it must hold the scales of a matrix, in at most two dimensions",
         entry->file->path, entry->name);
  struct scales *scales = KEEP((struct scales){
      tensor, block_size(entry, weights->shape[0], tensor->rows, stated_block(settings, 0)),
      block_size(entry, weights->shape[1], tensor->columns, stated_block(settings, 1))});
  stored->check(entry);
  stored->attach(entry, tensor);
  entry->taken = true;
  return scales;
}

static bool scales_activations(const char *name) {
  const char *last = strrchr(name, '.');
  return last && ng_is_listed(last + 1, "activation_scale input_scale input_scale_ub output_scale "
                                        "k_scale kv_scale prob_scale q_scale v_scale");
}

void pair_scales(struct tensor_source *stored, struct node config) {
  struct node settings = member(config, "quantization_config");
  if (!settings.value)
    settings = member(member(config, "text_config"), "quantization_config");
  bool any = false;
  for (struct entry *entry = stored->entries; entry < stored->entries + stored->count; entry++) {
    /* The first releases of these methods kept their settings outside config.json. */
    if (ends_with(entry->name, ".qweight"))
      fail("%s: tensor %s: weights from GPTQ or AWQ are not read; " INSTEAD, entry->file->path,
           entry->name);
    if ((entry->taken && !strstr(entry->name, DRAFT_LAYER_PREFIX)) || !entry->is_fp8 ||
        !ends_with(entry->name, ".weight"))
      continue;
    any = true;
    struct entry *scales = find_entry(stored, format("%s_scale_inv", entry->name));
    if (!scales)
      scales = find_entry(stored, format("%s_scale", entry->name));
    if (scales)
      entry->scales = read_scales(stored, scales, entry, settings);
    else if (settings.value) /* without any, the weights were just cast to FP8 */
      fail("%s: tensor %s_scale is missing, and so is %s_scale_inv", stored->path, entry->name,
           entry->name);
  }
  for (size_t i = 0; (any || settings.value) && i < stored->count; i++)
    stored->entries[i].taken |= scales_activations(stored->entries[i].name);
}
