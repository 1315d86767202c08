/* The import stage: finds out what kind of weights the spec names, and calls their importer. */
#include "import.h"

#include "../../runtime/prompt/tools.h"
#include "../../runtime/support/utf8.h"

#include <string.h>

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
  if (model->architecture >= ARCHITECTURE_NEEDLE2)
    import_needle(model, spec, NULL);
  else
    settle_shape(model, spec, &(struct stated){0});
  bind_tensors(model, NULL, spec_number(spec, KEY_SEED, 0));
}

/* NULL for a lone attention layer. */
static const struct file *find_config(const struct model *model, const struct spec *spec,
                                      struct source *source) {
  bool stated = spec->settings[KEY_ARCHITECTURE].given;
  if (stated && model->architecture == ARCHITECTURE_ATTENTION)
    return NULL;
  const struct file *config = optional_file(source, "config.json");
  if (optional_file(source, "adapter_config.json"))
    fail("%s: adapter_config.json: " ADAPTER_ADVICE, source->label);
  if (!config && (stated || !source->weights))
    fail("%s: the file config.json is missing. Give a checkpoint as transformers saves it, which "
         "GGUF is not, or name a .cact file",
         source->label);
  return config;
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
  const struct file *config = find_config(model, spec, source);
  if (config)
    import_checkpoint(model, spec, source, config);
  else
    import_attention(model, spec, source);
}

/* The file that a key names, as text; or NULL. */
static const struct file *open_text(const struct model *model, const struct spec *spec,
                                    enum key key) {
  if (!spec->settings[key].given)
    return NULL;
  if (!model->tokenizer || !(model->generation || (key == KEY_SYSTEM && model->chat)))
    fail_on_key(spec, key, "%s is for a Needle model%s", key_rules[key].name,
                key == KEY_SYSTEM ? " or a chat model" : " with a tokenizer");
  const struct file *file = open_file(spec_path(spec, key));
  if (file->size > 4 << 20)
    fail("%s: longer than the limit of 4 MiB", file->path);
  size_t valid =
      smaller(ng_utf8_valid(file->data, file->size), strlen(copy(file->data, file->size)));
  if (valid < file->size)
    fail_at(file, valid, "this is not UTF-8 text (is it UTF-16?)");
  return file;
}

static void import_prefix(struct model *model, const struct spec *spec) {
  const struct file *tools = open_text(model, spec, KEY_TOOLS),
                    *system = open_text(model, spec, KEY_SYSTEM);
  struct ng_toolset set = {0};
  if (tools && !ng_read_tools(&set, tools->data, tools->size, model->generation == 3))
    fail_at(tools, set.arena.place, "%s", set.arena.error);
  ng_arena_free(&set.arena);
  model->tools = tools ? ng_tidy_text(copy(tools->data, tools->size)) : NULL;
  model->system = system ? ng_tidy_text(copy(system->data, system->size)) : NULL;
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
  if (!model->ropes && model->rope_theta)
    add_rope(model, model->rope_theta);
  if (spec->settings[KEY_CHAT].given && !model->chat)
    fail_on_key(spec, KEY_CHAT, "chat is for a Hugging Face checkpoint with a tokenizer");
  import_prefix(model, spec);
  return model;
}
