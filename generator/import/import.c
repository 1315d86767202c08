/* The import stage, which turns the weights that a spec names into a `struct model`. It finds out
 * whether they are random, a Hugging Face checkpoint, a GGUF file, a Needle archive or a lone
 * attention layer, and calls the importer for that kind. */
#include "import.h"

#include "../model/shape.h"
#include "../spec/weights_name.h"
#include "gguf/gguf.h"
#include "huggingface/adapter.h"
#include "huggingface/huggingface.h"
#include "needle/needle.h"

static void import_random(struct model *model, const struct spec *spec) {
  if (!spec->settings[KEY_ARCHITECTURE].given)
    fail_on_key(spec, KEY_WEIGHTS, "random weights need the key 'architecture'");
  if (spec->settings[KEY_SHA256].given)
    fail_on_key(spec, KEY_SHA256, "random weights have no file to check");
  if (spec->settings[KEY_ADAPTER].given)
    fail_on_key(spec, KEY_ADAPTER, "random weights take no adapter");
  model->tied = true;
  if (model->family->kind == FAMILY_NEEDLE)
    import_needle(model, spec, NULL);
  else
    resolve_shape(model, spec, &(struct stated){0});
  bind_random_tensors(model, spec_number(spec, KEY_SEED, 0));
}

/* Returns the checkpoint's config.json, or NULL if the weights are a lone attention layer. */
static const struct file *find_config(const struct model *model, const struct spec *spec,
                                      struct source *source) {
  bool stated = spec->settings[KEY_ARCHITECTURE].given;
  if (stated && model->family->kind == FAMILY_LONE_LAYER)
    return NULL;
  const struct file *config = optional_file(source, "config.json");
  if (!config && (stated || !source->weights))
    fail("%s: the file config.json is missing. Give a checkpoint as transformers saves it, or name "
         "a .gguf or .cact file, as in hf:OWNER/NAME/FILE.gguf",
         source->label);
  return config;
}

static struct tensor_source *bind_checkpoint(struct model *model, const struct spec *spec,
                                             struct source *source, struct node config) {
  struct tensor_source *stored = open_safetensors(spec, source);
  unwrap(stored, model->family);
  add_dense_weights(model, source, stored);
  pair_scales(stored, config);
  bind_tensors(model, stored);
  return stored;
}

static void check_embedder(const struct model *model, const struct spec *spec,
                           struct origins origins) {
  if (!model->causal && !embeds(model))
    fail("%s: a model with bidirectional attention can only embed, and nothing says how this one "
         "pools its tokens; its checkpoint needs the modules.json of sentence-transformers",
         origins.base->label);
  if (embeds(model) && origins.adapter)
    fail_on_key(spec, spec->settings[KEY_ADAPTER].given ? KEY_ADAPTER : KEY_WEIGHTS,
                "an embedding model takes no adapter; merge it with merge_and_unload()");
  static const enum key of_answers[] = {KEY_CHAT, KEY_TOOLS, KEY_SYSTEM, KEY_MIN_CONFIDENCE};
  for (size_t i = 0; embeds(model) && i < COUNT(of_answers); i++)
    if (spec->settings[of_answers[i]].given)
      fail_on_key(spec, of_answers[i], "an embedding model cannot chat, so it has no %s",
                  key_rules[of_answers[i]].name);
}

static void apply_adapter(struct model *model, const struct spec *spec, struct origins origins,
                          struct node config, struct text_files files) {
  struct source *source = origins.base;
  merge_adapter(model, spec, origins.adapter);
  import_text(model, spec, config, read_text_files(origins.adapter->source, &files));
  model->has_adapter = true;
  const struct file *learnt = optional_file(origins.adapter->source, ADAPTER_TOOLS);
  if (learnt && model->chat)
    use_learnt_tools(model, learnt);
  for (size_t i = 0; i < origins.adapter->source->opened_count; i++)
    PUSH(source->opened, source->opened_count) = origins.adapter->source->opened[i];
}

/* Imports a checkpoint or, if `gguf` is not NULL, a GGUF file. The weights come after the
 * tokenizer, so that an error in a small file is reported before a long download. With an adapter
 * the order is reversed, since its tensors may change the size of the vocabulary. */
static void import_chat_model(struct model *model, const struct spec *spec, struct origins origins,
                              struct node config, struct gguf *gguf) {
  struct source *source = origins.base;
  import_config(model, spec, config);
  if (gguf && model->family->embeds)
    read_gguf_embedder(model, gguf);
  struct text_files files =
      gguf ? gguf_text_files(gguf->metadata, source, embeds(model)) : read_text_files(source, NULL);
  if (!gguf && model->family->embeds)
    import_modules(model, spec, files);
  check_embedder(model, spec, origins);
  if (!origins.adapter)
    import_text(model, spec, config, files);
  struct tensor_source *stored =
      gguf ? &gguf->tensors : bind_checkpoint(model, spec, source, config);
  if (gguf)
    bind_gguf(model, stored);
  if (origins.adapter)
    apply_adapter(model, spec, origins, config, files);
  if (!spec->settings[KEY_DRAFT].given)
    model->draft = import_draft_layer(model, stored, gguf);
}

static void import_files(struct model *model, const struct spec *spec) {
  if (spec->settings[KEY_SEED].given)
    fail_on_key(spec, KEY_SEED, "seed goes with 'weights: random'");
  struct origins origins = open_origins(spec);
  struct source *source = origins.base;
  model->source = source;
  if (source->weights && is_gguf(source->label)) {
    struct gguf *gguf = open_gguf(spec, source);
    correct_ollama(gguf);
    import_chat_model(model, spec, origins, gguf_config(gguf, spec), gguf);
    return;
  }
  bool archive = source->weights && ends_with(lower_case(source->weights), ".cact");
  const struct file *config = archive ? NULL : find_config(model, spec, source);
  if (config)
    import_chat_model(model, spec, origins, read_json(config), NULL);
  else if (origins.adapter)
    fail_on_key(spec, KEY_ADAPTER, "an adapter is for a checkpoint or a GGUF file");
  else if (archive)
    import_needle(model, spec, required_file(source, source->weights));
  else
    import_lone_layer(model, spec, open_safetensors(spec, source));
}

struct model *import_model(const struct spec *spec) {
  struct model *model = allocate(1, sizeof *model);
  const struct family *asked =
      &families[spec_number(spec, KEY_ARCHITECTURE, ARCHITECTURE_ATTENTION)];
  model->family = asked;
  model->norm_epsilon = 1e-6F;
  model->sink_end = -1;
  if (spec->weights)
    import_files(model, spec);
  else
    import_random(model, spec);
  if (spec->settings[KEY_ARCHITECTURE].given && model->family != asked)
    fail_on_key(spec, KEY_ARCHITECTURE, "the weights are of the architecture %s",
                family_name(model->family));
  if (!model->rope_count && model->rope_theta)
    add_ropes(model, model->rope_theta, ~0U);
  if (spec->settings[KEY_CHAT].given && !model->chat)
    fail_on_key(spec, KEY_CHAT,
                "chat is for a Hugging Face checkpoint or a GGUF file, with a tokenizer");
  import_prefix(model, spec);
  if (spec->draft)
    model->draft = import_draft(model, spec);
  return model;
}
