/* Reads an embedding model as sentence-transformers saves it. modules.json lists the steps from a
 * text to its vector, and each step has its settings in a folder of its own. A setting that would
 * change the vector and is not supported is an error, and is never ignored. */
#include "huggingface.h"

#include <float.h>

#define ORDER "Transformer, Pooling, up to two Dense, and Normalize"

enum { FIRST_DENSE = 2 }; /* its place among the modules */

/* The library has moved its classes from one package to another between releases. */
static bool is_module(struct node module, const char *class) {
  const char *type = module.value ? json_text(member(module, "type")) : "";
  return starts_with(type, "sentence_transformers.") && ends_with(type, format(".%s", class));
}

static struct node read_settings(struct source *source, struct node module) {
  struct node path = member(module, "path");
  if (!is_plain_path(json_text(path)))
    fail_on_node(path, "a module must be in a folder of the checkpoint, with a plain name");
  return read_json(required_file(source, join_path(json_text(path), "config.json")));
}

/* Older releases have a flag for each mode, of which those that are set are concatenated. */
static enum pooling read_pooling(struct node settings) {
  struct node mode = member(settings, "pooling_mode");
  refuse_unless(member(settings, "include_prompt"), "true");
  refuse_unless(mode, "mean lasttoken");
  if (mode.value)
    return ng_json_is(mode.value, "mean") ? POOLING_MEAN : POOLING_LAST_TOKEN;
  bool last = json_flag(member(settings, "pooling_mode_lasttoken"), false);
  const char *chosen = last ? "pooling_mode_lasttoken" : "pooling_mode_mean_tokens";
  EACH_NODE(flag, settings, NG_JSON_OBJECT)
    if (starts_with(flag.name, "pooling_mode_") && !equal(flag.name, chosen))
      refuse_unless(member(settings, flag.name), "false");
  return last ? POOLING_LAST_TOKEN : POOLING_MEAN;
}

/* Returns out_features. sentence-transformers defaults to a bias and a tanh, so a file that leaves
 * out either key is refused. */
static size_t read_dense(struct node settings) {
  struct node bias = member(settings, "bias"), activation = member(settings, "activation_function");
  if (json_flag(bias, true))
    fail_on_node(bias, "a Dense module with a bias is not supported");
  if (!activation.value || !ends_with(json_text(activation), ".Identity"))
    fail_on_node(activation, "a Dense module's activation_function must be torch.nn.Identity");
  refuse_unless(member(settings, "use_residual"), "false");
  refuse_unless(member(settings, "module_input_name"), "sentence_embedding");
  refuse_unless(member(settings, "module_output_name"), "sentence_embedding");
  return json_whole(member(settings, "out_features"), 1, key_rules[KEY_INTERMEDIATE_SIZE].most);
}

static const char *dense_folder(size_t index) {
  return format("%zu_Dense", FIRST_DENSE + index);
}

static void read_modules(struct embedder *embedder, struct source *source, struct node module) {
  if (!is_module(module, "Transformer") || !is_module(next_sibling(module), "Pooling"))
    fail_on_node(module, "the modules must be " ORDER ", in that order");
  module = next_sibling(module);
  embedder->pooling = read_pooling(read_settings(source, module));
  module = next_sibling(module);
  for (size_t i = 0; i < MAX_DENSE && is_module(module, "Dense"); i++) {
    if (!equal(json_text(member(module, "path")), dense_folder(i)))
      fail_on_node(module, "this module's path must be %s", dense_folder(i));
    embedder->dense[i] = read_dense(read_settings(source, module));
    module = next_sibling(module);
  }
  embedder->normalises = is_module(module, "Normalize");
  if (embedder->normalises)
    module = next_sibling(module);
  if (module.value)
    fail_on_node(module, "the module %.80s is not supported here; the modules must be " ORDER,
                 json_text(member(module, "type")));
}

static void read_prompts(struct embedder *embedder, struct node settings) {
  struct node prompts = member(settings, "prompts"),
              usual = member(settings, "default_prompt_name");
  refuse_unless(member(settings, "truncate_dim"), "");
  EACH_NODE(prompt, prompts, NG_JSON_OBJECT) {
    add_name(&embedder->prompt_names, prompt.name);
    add_name(&embedder->prompts, has_type(prompt, NG_JSON_NULL) ? "" : json_text(prompt));
    if (ng_json_is(usual.value, prompt.name))
      embedder->default_prompt = embedder->prompts.items[embedder->prompts.count - 1];
  }
  if (usual.value && !embedder->default_prompt)
    fail_on_node(usual, "default_prompt_name must be one of the prompts");
}

/* Reads the settings of the Transformer module, and returns the most tokens of a text. Newer
 * releases save that with the tokenizer. */
static double read_length(struct node settings, struct node tokenizer_settings) {
  struct node message = member(member(settings, "modality_config"), "message"),
              length = member(settings, "max_seq_length");
  if (message.value)
    fail_on_node(message, "a model that embeds a text in its chat template is not supported");
  refuse_unless(member(settings, "do_lower_case"), "false");
  refuse_unless(member(settings, "query_length"), "");
  refuse_unless(member(settings, "document_length"), "");
  return real_or(length.value ? length : member(tokenizer_settings, "model_max_length"), 1, DBL_MAX,
                 DBL_MAX);
}

void import_modules(struct model *model, const struct spec *spec, struct text_files files) {
  struct source *source = files.source;
  struct node modules = read_json(optional_file(source, "modules.json"));
  bool pools = false; /* A reranker has modules too, but is a language model. */
  EACH_NODE(module, modules, NG_JSON_ARRAY)
    pools |= is_module(module, "Pooling");
  if (!pools)
    return;
  read_modules(&model->embedder, source, first_child(modules, NG_JSON_ARRAY));
  read_prompts(&model->embedder,
               read_json(optional_file(source, "config_sentence_transformers.json")));
  double length =
      read_length(read_json(optional_file(source, "sentence_bert_config.json")), files.settings);
  if (!spec->settings[KEY_MAX_SEQ_LEN].given && length < (double)model->context)
    model->context = (size_t)length;
}

void add_dense_weights(const struct model *model, struct source *source,
                       struct tensor_source *stored) {
  for (size_t i = 0; i < MAX_DENSE && model->embedder.dense[i]; i++)
    add_safetensors(stored, required_file(source, join_path(dense_folder(i), "model.safetensors")),
                    format("%s/", dense_folder(i)));
}
