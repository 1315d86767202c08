/* Selects a GGUF file of a repository by its tag. As in llama.cpp and Ollama, a tag is a part of
 * the file's name, usually its quantisation, and letter case does not matter. Those tools take the
 * first file that fits. Here it is an error if two different models fit, since either might be the
 * wrong one. */
#include "hub.h"

#include "../spec/weights_name.h"

#include <string.h>

static const char *const checkpoint_files[] = {"model.safetensors", "model.safetensors.index.json",
                                               ADAPTER_CONFIG};

static const char *const default_tags[] = {"q4_k_m", "q8_0", ""};

/* Returns where "-00001-of-00003.gguf" or the like starts, or NULL if the file is not a part. */
static const char *part_suffix(const char *name) {
  size_t size = strlen(name), suffix = strlen("-00001-of-00003.gguf");
  const char *start = size > suffix ? name + size - suffix : "";
  return *start == '-' && starts_with(start + strlen("-00001"), "-of-") ? start : NULL;
}

/* Whether the file is a model, or the first part of one. A repository may also have a vision
 * projector, an importance matrix or a draft model. */
static bool is_model(const char *path) {
  static const char *const others[] = {"imatrix", "mtp-", "dflash-", "eagle3-"};
  const char *name = lower_case(base_name(path)), *part = part_suffix(name);
  for (size_t i = 0; i < COUNT(others); i++)
    if (starts_with(name, others[i]))
      return false;
  return ends_with(name, ".gguf") && !strstr(name, "mmproj") && !ends_with(name, "imatrix.gguf") &&
         (!part || starts_with(part, "-00001-"));
}

/* A tag must match whole words of the name, so that F16 is not found in BF16, nor Q4_K in Q4_K_M.
 * The empty tag matches every file. */
static bool has_tag(const char *path, const char *tag) {
  const char *name = lower_case(path);
  for (const char *at = name; *tag && (at = strstr(at, tag)); at++)
    if ((at == name || strchr("-._/", at[-1])) && strchr("-./", at[strlen(tag)]))
      return true;
  return !*tag;
}

/* Returns the part of a file's name that identifies the model and its quantisation. A repository
 * may have the same quantisation whole, in parts, and in Unsloth's dynamic variant, which has UD-
 * before the tag. All of those have the same stem. */
static const char *stem_of(const char *path) {
  const char *name = lower_case(base_name(path)), *part = part_suffix(name);
  return replace_all(copy(name, strlen(name) - strlen(part ? part : ".gguf")), "-ud-", "-");
}

static _Noreturn void fail_with_list(const struct repository *repository, struct names models,
                                     const char *cause) {
  struct ng_buffer lines = {0};
  for (size_t i = 0; i < models.count; i++)
    append(&lines, format("\n  hf:%s/%s", repository->name, models.items[i]));
  fail("hf:%s: %s; give a tag after a colon, or one of these:%s", repository->name, cause,
       finish(&lines));
}

/* Returns the file with this tag, or NULL if there is none. Among files with the same stem it takes
 * the shortest name, which is the plain file's. */
static const char *find_tagged(const struct repository *repository, struct names models,
                               const char *tag) {
  const char *best = NULL;
  for (size_t i = 0; i < models.count; i++) {
    const char *name = models.items[i];
    size_t length = strlen(name);
    if (!has_tag(name, tag))
      continue;
    if (best && !equal(stem_of(name), stem_of(best)))
      fail_with_list(repository, models,
                     *tag ? format("more than one GGUF file has the tag %s", tag)
                          : "no GGUF file has the tag Q4_K_M or Q8_0");
    if (!best || length < strlen(best))
      best = name;
  }
  return best;
}

static bool holds_checkpoint(struct names files) {
  for (size_t i = 0; i < files.count; i++)
    for (size_t j = 0; j < COUNT(checkpoint_files); j++)
      if (equal(files.items[i], checkpoint_files[j]))
        return true;
  return false;
}

const char *choose_gguf(struct repository *repository) {
  const char *tag = repository->tag, *name = NULL;
  if (!tag && !hub_may_lack(repository, checkpoint_files, COUNT(checkpoint_files)))
    return NULL;
  struct listing listing = hub_listing(repository);
  struct names files = listing.files, models = {0};
  for (size_t i = 0; i < files.count; i++)
    if (is_model(files.items[i]))
      add_name(&models, files.items[i]);
  if (!tag && (!models.count || holds_checkpoint(files)))
    return NULL;
  if (!models.count)
    fail("hf:%s: the tag %s is for choosing a GGUF file, but %s", repository->name, tag,
         listing.error ? format("the files cannot be listed: %s", listing.error)
                       : "the repository has none");
  if (tag && !equal(lower_case(tag), "latest"))
    name = find_tagged(repository, models, lower_case(tag));
  else
    for (size_t i = 0; !name && i < COUNT(default_tags); i++)
      name = find_tagged(repository, models, default_tags[i]);
  if (!name)
    fail_with_list(
        repository, models,
        format("no GGUF file %shas the tag %s", listing.error ? "in the cache " : "", tag));
  if (listing.error)
    notify("hf:%s: its files cannot be listed (%s); of those in the cache, using %s",
           repository->name, listing.error, name);
  return name;
}
