/* Goes through the model's tensors, and looks in the adapter for whatever replaces each or adds to
 * it. This only builds a description (`struct merge`). read_row() computes the products later, a
 * row at a time. */
#include "adapter.h"

#include "../../spec/weights_name.h"
#include "huggingface.h"

#include <string.h>

#define TOKEN_ROWS "token_adapter.trainable_tokens_delta"

struct merger {
  const struct family *family;
  const struct adapter_config *config;
  struct tensor_source *stored;
};

/* The PyTorch module that holds a tensor. For example, "layers.0.mlp.up_proj" holds the parameter
 * "weight". */
struct module {
  const struct merger *merger;
  enum role role;
  const char *name, *parameter;
};

/* An adapter saves a whole tensor for one of two reasons: it is the base's FROZEN one, which may
 * have been resized for training, or it is a TRAINED copy. */
enum whole { FROZEN, TRAINED };

static bool has_entries_under(const struct tensor_source *stored, const char *module) {
  const char *start = format("%s.", module);
  size_t low = 0;
  for (size_t high = stored->count; low < high;) {
    size_t middle = low + (high - low) / 2;
    if (strcmp(stored->entries[middle].name, start) < 0)
      low = middle + 1;
    else
      high = middle;
  }
  return low < stored->count && starts_with(stored->entries[low].name, start);
}

/* Finds the adapter's name for a role's module. Its prefix depends on the class that held the
 * model, and on the release of transformers. */
static struct module find_module(const struct merger *merger, enum role role, size_t layer) {
  static const char *const prefixes[] = {"model.", "model.language_model.", "language_model.model.",
                                         "language_model."};
  char *name = replace_all(merger->family->names[role], "#", format("%zu", layer));
  char *dot = strrchr(name, '.');
  *dot = 0;
  for (size_t i = 0; i < COUNT(prefixes); i++)
    if (has_entries_under(merger->stored, format("%s%s", prefixes[i], name)))
      return (struct module){merger, role, format("%s%s", prefixes[i], name), dot + 1};
  return (struct module){merger, role, name, dot + 1};
}

static struct entry *find_part(struct module module, const char *part) {
  return find_entry(module.merger->stored, format("%s.%s", module.name, part));
}

static struct tensor *take(struct module module, struct entry *entry, struct tensor like) {
  struct tensor *tensor = KEEP((struct tensor){.rows = like.rows,
                                               .columns = like.columns,
                                               .use = like.use,
                                               .addend = like.addend,
                                               .transposed = like.transposed});
  take_entry(module.merger->stored, entry, tensor);
  return tensor;
}

static struct tensor *take_part(struct module module, const char *part, struct tensor like) {
  struct entry *entry = find_part(module, part);
  if (!entry)
    fail("%s: tensor %s.%s is missing", module.merger->stored->path, module.name, part);
  return take(module, entry, like);
}

static struct tensor matrix_of(size_t rows, size_t columns, bool transposed) {
  return (struct tensor){
      .rows = rows, .columns = columns, .use = USE_MATRIX, .transposed = transposed};
}

static float *take_vector(struct module module, const char *part, size_t size) {
  struct tensor like = {.rows = 1, .columns = size, .use = USE_VALUES};
  return all_values(take_part(module, part, like));
}

/* Returns the adapter's whole copy of the module's tensor, or NULL. PEFT may save one under several
 * names. */
static struct entry *find_whole(struct module module, enum whole kind) {
  static const struct {
    const char *path;
    enum whole kind;
  } paths[] = {{"modules_to_save.", TRAINED},
               {"modules_to_save.default.", TRAINED},
               {"original_module.", FROZEN},
               {"base_layer.", FROZEN},
               {"token_adapter.base_layer.", FROZEN}};
  struct entry *found = NULL;
  if (saves_module(module.merger->config, module.name) == (kind == TRAINED))
    found = find_part(module, module.parameter);
  for (size_t i = 0; i < COUNT(paths); i++) {
    struct entry *entry = find_part(module, format("%s%s", paths[i].path, module.parameter));
    if (!entry || paths[i].kind != kind)
      continue;
    entry->taken = true;
    found = found ? found : entry;
  }
  return found;
}

static const struct tensor *replace(struct module module, const struct tensor *base,
                                    enum whole kind) {
  struct entry *entry = find_whole(module, kind);
  struct tensor like = *base;
  bool resizable = module.role == ROLE_EMBEDDING || module.role == ROLE_HEAD;
  if (entry && resizable && entry->shape[0] && entry->shape[0] <= key_rules[KEY_VOCAB_SIZE].most)
    like.rows = entry->shape[0];
  return entry ? take(module, entry, like) : base;
}

/* DoRA sets the lengths of an embedding's columns, where for other matrices it sets those of the
 * rows. This turns the `lengths` into factors, in place. */
static const float *find_column_factors(const struct tensor *tensor, float *lengths) {
  float *row = allocate(tensor->columns, sizeof *row);
  double *squares = allocate(tensor->columns, sizeof *squares);
  for (size_t index = 0; index < tensor->rows; index++) {
    read_row(tensor, index, row);
    for (size_t i = 0; i < tensor->columns; i++)
      squares[i] += (double)row[i] * row[i];
  }
  for (size_t i = 0; i < tensor->columns; i++)
    lengths[i] = factor_to_length(lengths[i], squares[i]);
  return lengths;
}

static void take_factors(struct module module, const struct tensor *base, struct merge *merge) {
  const struct adapter_config *config = module.merger->config;
  size_t rank = lora_rank(config, module.name);
  struct entry *down = find_part(module, "lora_A.weight");
  const struct entry *first = down ? down : find_part(module, "lora_embedding_A");
  const char *key = excluding_key(config, module.name);
  if (key)
    fail(
        "%s: tensor %s: it is not used, since %s in %s leaves its module out; correct that key, or "
        "remove the tensor",
        first->file->path, first->name, key, config->root.file->path);
  if (first->shape[0] != rank)
    fail("%s: tensor %s: its rank is %zu, but %s makes it %zu", first->file->path, first->name,
         first->shape[0], config->root.file->path, rank);
  merge->scale = lora_scale(config, module.name);
  if (down) {
    merge->down = take(module, down, matrix_of(rank, base->columns, false));
    merge->up = take_part(module, "lora_B.weight", matrix_of(base->rows, rank, false));
    return;
  }
  merge->up = take_part(module, "lora_embedding_A", matrix_of(base->rows, rank, true));
  const struct tensor *columns =
      take_part(module, "lora_embedding_B", matrix_of(rank, base->columns, true));
  need_start(columns);
  merge->down = with_values(columns, rank, base->columns, all_values(columns));
}

static const struct tensor *add_product(struct module module, const struct tensor *base) {
  bool linear = find_part(module, "lora_A.weight");
  if (base->use != USE_MATRIX || !(linear || find_part(module, "lora_embedding_A")))
    return base;
  struct merge merge = {.base = base};
  take_factors(module, base, &merge);
  if (module.merger->config->dora) {
    const char *part = "lora_magnitude_vector.weight";
    float *lengths = take_vector(module, find_part(module, part) ? part : "lora_magnitude_vector",
                                 linear ? base->rows : base->columns);
    if (linear)
      merge.row_lengths = lengths;
    else
      merge.column_factors = find_column_factors(merged(merge, base->rows), lengths);
  }
  return merged(merge, base->rows);
}

static const struct tensor *add_bias(struct module module, const struct tensor *base) {
  if (!equal(module.parameter, "bias") || !find_part(module, "lora_B.bias") ||
      module.merger->config->dora)
    return base;
  float *values = all_values(base), scale = lora_scale(module.merger->config, module.name);
  const float *added = take_vector(module, "lora_B.bias", base->columns);
  for (size_t i = 0; i < base->columns; i++)
    values[i] += scale * added[i];
  return with_values(base, 1, base->columns, values);
}

static const struct tensor *adapt(struct module module, const struct tensor *base) {
  base = replace(module, replace(module, base, FROZEN), TRAINED);
  return add_bias(module, add_product(module, base));
}

/* Applies trainable_tokens_delta. Despite their name, its rows replace the base's. They may also
 * follow the base's last row. */
static const struct tensor *replace_tokens(struct module module, const struct tensor *base) {
  struct entry *entry = find_part(module, TOKEN_ROWS);
  struct node list = trained_tokens(module.merger->config, module.name);
  if (!entry || !list.value)
    return base;
  size_t rows = base->rows, count = 0, most = key_rules[KEY_VOCAB_SIZE].most;
  EACH_NODE(id, list, NG_JSON_ARRAY)
    rows = larger(rows, json_whole(id, 0, most - 1) + 1);
  uint32_t *sources = allocate(rows, sizeof *sources);
  EACH_NODE(id, list, NG_JSON_ARRAY)
    sources[json_whole(id, 0, most - 1)] = (uint32_t)++count;
  for (size_t row = base->rows; row < rows; row++)
    if (!sources[row])
      fail_on_node(list,
                   "token %zu is neither among these nor in the base; save the adapter with "
                   "save_embedding_layers=True",
                   row);
  const struct tensor *new_rows = take(module, entry, matrix_of(count, base->columns, false));
  return merged((struct merge){base, .new_rows = new_rows, .row_sources = sources}, rows);
}

/* Returns the module whose trained token rows the LM head takes: its own, or if tied the
 * embedding's. */
static struct module tokens_of_head(const struct model *model, struct module input,
                                    struct module output) {
  struct entry *own = find_part(output, TOKEN_ROWS);
  if (own && trained_tokens(output.merger->config, output.name).value)
    return output;
  if (!model->tied && model->source->sealed && find_part(input, TOKEN_ROWS))
    fail("%s: the adapter has trainable_token_indices, and this file does not say whether its head "
         "was tied to them; give the base as a checkpoint",
         model->source->label);
  if (own && model->tied)
    own->taken = true; /* it only repeats the embedding's */
  return model->tied ? input : output;
}

/* Adapts the embedding and the LM head, which may untie them. A tied head shares the embedding's
 * stored rows and its trained tokens. It does not share a LoRA product, nor a trained copy unless
 * the adapter has ensure_weight_tying. */
static void adapt_ends(struct model *model, const struct merger *merger) {
  struct module input = find_module(merger, ROLE_EMBEDDING, 0);
  struct module output = find_module(merger, ROLE_HEAD, 0);
  const struct tensor *base = model->own[ROLE_EMBEDDING];
  const struct tensor *head = replace(output, model->tied ? base : model->own[ROLE_HEAD], FROZEN);
  const struct tensor *embedding = replace(input, model->tied ? head : base, FROZEN);
  if (model->tied && head == base)
    head = embedding;
  embedding = replace(input, embedding, TRAINED);
  if (model->tied && json_flag(member(merger->config->root, "ensure_weight_tying"), false))
    head = embedding;
  head = replace(output, head, TRAINED);
  head = add_product(output, replace_tokens(tokens_of_head(model, input, output), head));
  embedding = add_product(input, replace_tokens(input, embedding));
  if (head->rows != embedding->rows)
    fail("%s: the embedding has %zu rows and the head %zu; save the adapter with "
         "save_embedding_layers=True",
         merger->stored->path, embedding->rows, head->rows);
  model->vocabulary = embedding->rows;
  model->tied = model->tied && (head == embedding || same_values(head, embedding));
  model->own[ROLE_EMBEDDING] = embedding;
  model->own[ROLE_HEAD] = model->tied ? NULL : head;
}

static void refuse_unused(const struct tensor_source *stored, const struct family *family) {
  for (const struct entry *entry = stored->entries; entry < stored->entries + stored->count;
       entry++) {
    if (entry->taken)
      continue;
    if (ends_with(entry->name, ".lora_B.bias"))
      fail("%s: tensor %s: lora_bias is supported only without DoRA, on a module that has a bias",
           stored->path, entry->name);
    fail("%s: tensor %s: this %s model has no use for it with these settings; is the adapter for "
         "another base?",
         stored->path, entry->name, family_name(family));
  }
}

static struct tensor_source *open_tensors(const struct spec *spec, struct source *source) {
  source->weights = ADAPTER_WEIGHTS;
  if (!optional_file(source, ADAPTER_WEIGHTS))
    fail("%s: the file " ADAPTER_WEIGHTS " is missing; for PyTorch's .bin, load the adapter in "
         "PEFT, call save_pretrained(FOLDER), and give that folder",
         source->label);
  struct tensor_source *stored = open_safetensors(spec, source);
  unwrap_adapter(stored);
  return stored;
}

void merge_adapter(struct model *model, const struct spec *spec, const struct adapter *adapter) {
  struct merger merger = {model->family, &adapter->config, open_tensors(spec, adapter->source)};
  adapt_ends(model, &merger);
  const struct tensor *table = model->own[ROLE_PER_LAYER_EMBEDDING];
  if (table && table->rows < model->vocabulary)
    fail("%s: the adapter adds tokens, which have no per-layer embeddings; merge it with "
         "merge_and_unload()",
         adapter->source->label);
  static const enum role own[] = {ROLE_FINAL_NORM, ROLE_PER_LAYER_PROJECTION, ROLE_PER_LAYER_NORM};
  for (size_t i = 0; i < COUNT(own); i++)
    if (model->own[own[i]])
      model->own[own[i]] = adapt(find_module(&merger, own[i], 0), model->own[own[i]]);
  for (size_t layer = 0; layer < model->layers; layer++)
    for (enum role role = ROLE_FIRST_OF_LAYER; role < ROLE_COUNT; role++)
      if (model->layer[layer].of[role])
        model->layer[layer].of[role] =
            adapt(find_module(&merger, role, layer), model->layer[layer].of[role]);
  refuse_unused(merger.stored, model->family);
}
