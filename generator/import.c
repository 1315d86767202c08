/* The import stage: finds out what kind of weights the spec names, and calls their importer. */
#include "import.h"

static size_t stored_size(const struct archive *archive, const char *name, size_t rank,
                          size_t dimension) {
  const struct entry *entry = find_entry(archive, name);
  if (!entry)
    fail("%s: tensor %s is missing. A lone attention layer has it; any other checkpoint needs "
         "its config.json beside it",
         archive->path, name);
  if (entry->rank != rank || !entry->shape[dimension])
    fail("%s: tensor %s: it must have %zu dimensions, none empty", archive->path, name, rank);
  return entry->shape[dimension];
}

/* A lone layer has no config: its tensors' shapes say everything. */
static void import_attention(struct model *model, const struct spec *spec, struct source *source) {
  struct archive *archive = open_safetensors(spec, source);
  struct stated stated = {.where = archive->path};
  size_t *sizes = stated.sizes;
  sizes[KEY_D_MODEL] = stored_size(archive, "q_proj.kernel", 2, 0);
  sizes[KEY_ATTN_DIM] = stored_size(archive, "q_proj.kernel", 2, 1);
  sizes[KEY_HEAD_DIM] = stored_size(archive, "q_norm.scale", 1, 0);
  sizes[KEY_NUM_HEADS] = larger(sizes[KEY_ATTN_DIM] / sizes[KEY_HEAD_DIM], 1);
  sizes[KEY_NUM_KV_HEADS] =
      larger(stored_size(archive, "k_proj.kernel", 2, 1) / sizes[KEY_HEAD_DIM], 1);
  settle_shape(model, spec, &stated);
  bind_tensors(model, archive, 0);
}

static void import_random(struct model *model, const struct spec *spec) {
  if (!spec->settings[KEY_ARCHITECTURE].given)
    fail_on_key(spec, KEY_WEIGHTS, "random weights need the key 'architecture'");
  if (spec->settings[KEY_SHA256].given)
    fail_on_key(spec, KEY_SHA256, "random weights have no file to check");
  model->tied = true;
  if (model->architecture == ARCHITECTURE_NEEDLE2)
    import_needle(model, spec, NULL);
  else
    settle_shape(model, spec, &(struct stated){0});
  bind_tensors(model, NULL, spec_number(spec, KEY_SEED, 0));
}

static void import_files(struct model *model, const struct spec *spec) {
  if (spec->settings[KEY_SEED].given)
    fail_on_key(spec, KEY_SEED, "seed goes with 'weights: random'");
  struct source *source = open_source(spec);
  model->source = source;
  if (source->weights && ends_with(lower_case(source->weights), ".cact")) {
    import_needle(model, spec, required_file(source, source->weights));
    return;
  }
  const struct file *config = NULL;
  if (model->architecture != ARCHITECTURE_ATTENTION)
    config = required_file(source, "config.json");
  else if (!spec->settings[KEY_ARCHITECTURE].given)
    config = (source->weights ? optional_file : required_file)(source, "config.json");
  if (config)
    import_checkpoint(model, spec, source, config);
  else
    import_attention(model, spec, source);
}

struct model *import_model(const struct spec *spec) {
  struct model *model = allocate(1, sizeof *model);
  model->architecture = spec_number(spec, KEY_ARCHITECTURE, ARCHITECTURE_ATTENTION);
  model->norm_epsilon = 1e-6F;
  model->sink_end = -1;
  (spec->weights ? import_files : import_random)(model, spec);
  if (model->architecture != spec_number(spec, KEY_ARCHITECTURE, model->architecture))
    fail_on_key(spec, KEY_ARCHITECTURE, "the weights are of the architecture %s",
                key_rules[KEY_ARCHITECTURE].choices[model->architecture]);
  if (!model->frequencies)
    model->frequencies = rope_frequencies(model);
  if (spec->settings[KEY_CHAT].given && !model->chat)
    fail_on_key(spec, KEY_CHAT, "chat is for a Hugging Face checkpoint with a tokenizer");
  return model;
}
