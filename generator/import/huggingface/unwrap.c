/* Strips from each name what the wrappers of training put in it. */
#include "huggingface.h"

#include <string.h>

/* torch.compile, FSDP and activation checkpointing put these wherever they wrap a module. LFM3's
 * gate was released under one name, and transformers gives it another. */
static const char *without_wrappers(const char *name) {
  static const char *const wrappers[] = {"._orig_mod.", "._fsdp_wrapped_module.",
                                         "._checkpoint_wrapped_module."};
  name = format(".%s", name);
  for (size_t i = 0; i < COUNT(wrappers); i++)
    while (strstr(name, wrappers[i]))
      name = replace_all(name, wrappers[i], ".");
  return replace_all(name, ".self_attn.gate_proj.", ".self_attn.g_proj.") + 1;
}

/* Returns the prefix that a trainer put before every name, such as "module.", or "". */
static const char *outer_prefix(const struct tensor_source *stored, const struct family *family) {
  /* A first layer may have no q, and a lone layer has no norm. */
  enum role role = family->names[ROLE_ATTENTION_NORM] ? ROLE_ATTENTION_NORM : ROLE_Q;
  const char *known = replace_all(family->names[role], "#", "0"), *prefix = NULL;
  for (size_t i = 0; i < stored->count; i++) {
    const char *name = stored->entries[i].name;
    if (!stored->entries[i].taken && ends_with(name, known) &&
        (!prefix || strlen(name) - strlen(known) < strlen(prefix)))
      prefix = copy(name, strlen(name) - strlen(known));
  }
  if (prefix && ends_with(format(".%s", prefix), format(".%s", family->prefix)))
    return copy(prefix, strlen(prefix) - strlen(family->prefix));
  return or_empty(prefix);
}

/* Text never passes through these parts of a multimodal model. Qwen3.5's draft layer changes no
 * logit either, so it is no error if some of its tensors go unused. */
static void pass_over_other_parts(struct tensor_source *stored) {
  static const char *const parts[] = {".vision_tower.",        ".multi_modal_projector.",
                                      ".audio_tower.",         ".embed_vision.",
                                      ".embed_audio.",         ".visual.",
                                      ("." DRAFT_LAYER_PREFIX)};
  for (struct entry *entry = stored->entries; entry < stored->entries + stored->count; entry++)
    for (size_t i = 0; i < COUNT(parts); i++)
      entry->taken |= strstr(format(".%s", entry->name), parts[i]) != NULL;
}

void unwrap(struct tensor_source *stored, const struct family *family) {
  for (struct entry *entry = stored->entries; entry < stored->entries + stored->count; entry++) {
    if (strstr(entry->name, ".lora_"))
      fail(
          "%s: tensor %s: an adapter is applied only from the folder that PEFT's save_pretrained() "
          "writes, with its adapter_config.json; or merge it with merge_and_unload()",
          entry->file->path, entry->name);
    entry->name = without_wrappers(entry->name);
  }
  pass_over_other_parts(stored);
  const char *prefix = outer_prefix(stored, family);
  for (size_t i = 0; i < stored->count; i++)
    if (starts_with(stored->entries[i].name, prefix))
      stored->entries[i].name += strlen(prefix);
  sort_entries(stored);
}

void unwrap_adapter(struct tensor_source *stored) {
  static const char prefix[] = "base_model.model.";
  for (struct entry *entry = stored->entries; entry < stored->entries + stored->count; entry++) {
    entry->name = without_wrappers(entry->name);
    if (starts_with(entry->name, prefix))
      entry->name += strlen(prefix);
  }
  pass_over_other_parts(stored);
  sort_unique_entries(stored);
}
