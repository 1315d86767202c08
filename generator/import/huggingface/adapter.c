/* Makes sure that an adapter is applied exactly once, or else that there is an error. A folder that
 * has both an adapter and a checkpoint counts as the adapter, since nothing shows whether that
 * checkpoint has it merged in already. */
#include "adapter.h"

#include "../../spec/weights_name.h"
#include "../../support/file.h"

#include <string.h>

static struct adapter *read_adapter(struct source *source) {
  struct adapter_config config = read_adapter_config(required_file(source, ADAPTER_CONFIG));
  return KEEP((struct adapter){.source = source, .config = config});
}

/* An adapter from QLoRA names the bitsandbytes copy that it was trained on, and is merged into the
 * model that the copy was made from. By Unsloth's convention that has the same name without the
 * suffix; its models/mapper.py lists the exceptions. Returns NULL for any other base. */
static const char *unquantised(const char *name) {
  static const char *const suffixes[] = {"-unsloth-bnb-4bit", "-bnb-4bit", "-bnb-8bit"};
  static const char *const exceptions[][2] = {
      {"unsloth/codellama-13b", "codellama/CodeLlama-13b-hf"},
      {"unsloth/mistral-7b-instruct-v0.1", "mistralai/Mistral-7B-Instruct-v0.1"},
      {"unsloth/openthinker-7b", "open-thoughts/OpenThinker-7B"},
      {"unsloth/solar-10.7b", "upstage/SOLAR-10.7B-v1.0"}};
  const char *plain = NULL;
  for (size_t i = 0; !plain && i < COUNT(suffixes); i++)
    if (ends_with(lower_case(name), suffixes[i]))
      plain = copy(name, strlen(name) - strlen(suffixes[i]));
  for (size_t i = 0; plain && i < COUNT(exceptions); i++)
    if (equal(lower_case(plain), exceptions[i][0]))
      return exceptions[i][1];
  return plain;
}

/* Returns the path or hub name of an adapter's base. As in PEFT, a local folder comes before a name
 * on the hub. An adapter that is itself from the hub may not name a local folder. */
static const char *find_base(const struct adapter *adapter) {
  struct node node = member(adapter->config.root, "base_model_name_or_path");
  struct node revision = member(adapter->config.root, "revision");
  const char *name = node.value ? json_text(node) : "";
  const char *const paths[] = {expand_home(name), join_path(adapter->source->folder, name)};
  if (!adapter->source->repository)
    watch_relative(paths[0]);
  for (size_t i = 0; *name && !adapter->source->repository && i < COUNT(paths); i++)
    if (is_folder(paths[i]) && !starts_with(paths[i], "hf:"))
      return paths[i];
  const char *advice = "write a spec with the base as 'weights' and this as 'adapter'";
  if (!lacks_hub_prefix(name) || strpbrk(name, "@:"))
    fail_on_node(node, "base_model_name_or_path is neither a folder here nor OWNER/NAME; %s",
                 advice);
  const char *original = unquantised(name);
  if (original) { /* the revision is one of the quantised repository, and so does not apply */
    notify("the adapter's base, %s, is quantised; using the 16-bit hf:%s", name, original);
    return format("hf:%s", original);
  }
  if (revision.value && !*json_text(revision))
    revision.value = NULL; /* an empty one stands for none */
  const char *base = format("hf:%s@%s", name, revision.value ? json_text(revision) : "main");
  if (!parse_repository(base))
    fail_on_node(revision, "revision must be a branch, a tag or a commit");
  return revision.value ? base : format("hf:%s", name);
}

static bool holds_whole_model(const struct source *source) {
  const char *name = source->weights;
  return name && (ends_with(lower_case(name), ".cact") || is_gguf(source->label));
}

/* Fails if an adapter other than `adapter`, which may be NULL, lies beside these weights and would
 * be ignored. */
static void refuse_another(struct source *source, const struct adapter *adapter) {
  struct file *file = holds_whole_model(source) ? NULL : optional_file(source, ADAPTER_CONFIG);
  if (file &&
      !(adapter && equal(file_sha256(file), file_sha256((struct file *)adapter->config.root.file))))
    fail("%s: the " ADAPTER_CONFIG " beside these weights would be left out; give its folder as "
         "'adapter', or move it away",
         source->label);
}

static struct source *open_named(const struct spec *spec) {
  const char *written = spec->settings[KEY_ADAPTER].text;
  const char *path = locate(written, spec_path(spec, KEY_ADAPTER));
  if (!starts_with(path, "hf:") && !path_exists(path) && lacks_hub_prefix(written))
    fail_on_key(spec, KEY_ADAPTER, "there is no folder %s; for an adapter on the hub, write hf:%s",
                path, written);
  struct source *source = open_source(spec, KEY_ADAPTER, path);
  if (source->weights)
    fail_on_key(spec, KEY_ADAPTER, "adapter must be a folder that PEFT saved, or hf:OWNER/NAME");
  return source;
}

struct origins open_origins(const struct spec *spec) {
  struct origins origins = {.base = open_source(spec, KEY_WEIGHTS, spec->weights)};
  origins.base->pinned = true;
  if (spec->settings[KEY_ADAPTER].given) {
    origins.adapter = read_adapter(open_named(spec));
  } else if (!origins.base->weights) {
    if (!optional_file(origins.base, ADAPTER_CONFIG))
      return origins;
    origins.adapter = read_adapter(origins.base);
    origins.base = open_source(spec, KEY_WEIGHTS, find_base(origins.adapter));
  }
  refuse_another(origins.base, origins.adapter);
  return origins;
}
