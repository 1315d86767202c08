/* The ways in which people name weights: a path, hf:OWNER/NAME, or an address copied from the hub's
 * site. What cannot be read gets an error that says what to write instead. */
#include "weights_name.h"

#include <string.h>

#define FROM_PYTORCH                                                                               \
  "PyTorch's pickled weights are not read; load the model in transformers, call "                  \
  "save_pretrained(FOLDER), which writes model.safetensors, and give that folder"
#define FROM_ONNX                                                                                  \
  "ONNX is not read; give the safetensors checkpoint that it was made from, as a folder or as "    \
  "hf:OWNER/NAME"

/* The known formats, the most useful first. A format with `advice` cannot be read. */
static const struct format {
  const char *extension, *advice;
} formats[] = {{".safetensors", NULL}, {".cact", NULL},        {".gguf", NULL},
               {".onnx", FROM_ONNX},   {".bin", FROM_PYTORCH}, {".pt", FROM_PYTORCH},
               {".pth", FROM_PYTORCH}, {".ckpt", FROM_PYTORCH}};

static const struct format *format_of(const char *path) {
  for (size_t i = 0; i < COUNT(formats); i++)
    if (ends_with(lower_case(path), formats[i].extension))
      return &formats[i];
  return NULL;
}

bool is_weights_file(const char *path) {
  return format_of(path);
}

bool stands_for_folder(const char *path) {
  const char *name = base_name(path), *count = strstr(name, "-of-");
  bool shard = count && strspn(count + strlen("-of-"), "0123456789") == strlen("00002") &&
               starts_with(name, "model-") && ends_with(name, ".safetensors") &&
               !strstr(name, "-of-00001");
  return shard || equal(name, "config.json") || equal(name, ADAPTER_CONFIG) ||
         equal(name, ADAPTER_WEIGHTS) || equal(name, "model.safetensors.index.json");
}

/* If the text begins with `start`, moves past that and returns true. */
static bool skip(char **text, const char *start) {
  if (!starts_with(*text, start))
    return false;
  *text += strlen(start);
  return true;
}

/* Returns the text up to the next slash, and moves past both. */
static char *take_segment(char **text) {
  char *segment = copy(*text, strcspn(*text, "/"));
  *text += strlen(segment);
  skip(text, "/");
  return segment;
}

/* A revision is one segment of the path, except that a pull request's is refs/pr/NUMBER. */
static const char *take_revision(char **text) {
  if (skip(text, "refs/pr/"))
    return format("refs/pr/%s", take_segment(text));
  return replace_all(replace_all(take_segment(text), "%2F", "/"), "%2f", "/");
}

static const char *hub_name(const char *repository, const char *file, const char *revision) {
  return format("hf:%s%s%s%s%s", repository, *file ? "/" : "", file, *revision ? "@" : "",
                revision);
}

/* Converts the path of a page on the hub's site:
 * OWNER/NAME[/tree|blob|resolve|raw/REVISION[/PATH]]. */
static const char *from_page(char *path) {
  const char *owner = take_segment(&path),
             *repository = format("%s/%s", owner, take_segment(&path));
  bool tree = skip(&path, "tree/");
  if (!tree && !skip(&path, "blob/") && !skip(&path, "resolve/") && !skip(&path, "raw/"))
    return hub_name(repository, path, "");
  const char *revision = take_revision(&path);
  return hub_name(repository, tree && *path ? join_path(path, "config.json") : path, revision);
}

/* Converts what follows hf:// in one of huggingface_hub's URIs: OWNER/NAME[@REVISION][/PATH]. */
static const char *from_uri(char *path) {
  skip(&path, "models/");
  char *at = strchr(path, '@');
  if (!at)
    return hub_name(path, "", "");
  *at++ = 0;
  const char *revision = take_revision(&at);
  return hub_name(path, at, revision);
}

const char *on_hub(const char *text) {
  char *rest = copy(text, strcspn(text, "?#"));
  while (ends_with(rest, "/"))
    rest[strlen(rest) - 1] = 0;
  if (skip(&rest, "hf://"))
    return from_uri(rest);
  if (starts_with(rest, "hf:"))
    return text;
  if (!skip(&rest, "https://"))
    skip(&rest, "http://");
  skip(&rest, "www.");
  if (skip(&rest, "huggingface.co/") || skip(&rest, "hf.co/"))
    return from_page(rest);
  return NULL;
}

const char *locate(const char *written, const char *path) {
  const char *name = on_hub(written);
  return name && (starts_with(written, "hf:") || !path_exists(path)) ? name : path;
}

bool lacks_hub_prefix(const char *text) {
  const char *slash = strchr(text, '/');
  return slash && slash == strrchr(text, '/') && !is_weights_file(text) &&
         !ends_with(lower_case(text), ".yaml") && !ends_with(lower_case(text), ".yml") &&
         is_plain_path(copy(text, (size_t)(slash - text) + strcspn(slash, "@:")));
}

/* Recognises a safetensors file by its contents, so that one named model.bin is still read. */
static bool is_safetensors(const char *path) {
  if (starts_with(path, "hf:"))
    return false;
  const struct file *file = open_file(path);
  return file->size > sizeof(uint64_t) && file->data[sizeof(uint64_t)] == '{';
}

bool is_gguf(const char *path) {
  if (starts_with(path, "hf:"))
    return ends_with(lower_case(copy(path, strcspn(path, "@"))), ".gguf");
  if (!path_exists(path) || is_folder(path))
    return false;
  const struct file *file = open_file(path);
  return (file->size >= 4 && memcmp(file->data, "GGUF", 4) == 0) ||
         (ends_with(lower_case(path), ".gguf") && !is_safetensors(path));
}

static void check_file(const struct spec *spec, const char *path) {
  const struct format *kind = format_of(path);
  if (kind && kind->advice && !is_safetensors(path) && !is_gguf(path))
    fail_on_key(spec, KEY_WEIGHTS, "%s: %s", base_name(path), kind->advice);
  if (ends_with(lower_case(path), ".yaml") || ends_with(lower_case(path), ".yml"))
    fail_on_key(spec, KEY_WEIGHTS, "%s is a spec; give the weights that it names", base_name(path));
}

/* Returns the name of the folder's first file in the most useful format, or NULL if it has no
 * weights. */
static const char *find_weights(const char *folder) {
  struct names names = list_folder(folder);
  const char *best = NULL;
  for (size_t i = 0; i < names.count; i++) {
    const char *name = names.items[i];
    bool weights = format_of(name) && !starts_with(name, "training_args");
    if (weights && (!best || format_of(name) < format_of(best)))
      best = name;
  }
  return best;
}

static void check_folder(const struct spec *spec, const char *folder) {
  static const char *const known[] = {"model.safetensors", "model.safetensors.index.json",
                                      ADAPTER_CONFIG};
  for (size_t i = 0; i < COUNT(known); i++)
    if (path_exists(join_path(folder, known[i])))
      return;
  const char *name = find_weights(folder);
  if (!name || stands_for_folder(name))
    return; /* the importer says which file is missing */
  check_file(spec, join_path(folder, name));
  fail_on_key(spec, KEY_WEIGHTS, "the folder has no model.safetensors; name the file, as in %s",
              join_path(folder, name));
}

void check_weights(const struct spec *spec, const char *written) {
  const char *path = spec->weights;
  if (starts_with(path, "hf:"))
    check_file(spec, copy(path, strcspn(path, "@")));
  else if (is_folder(path))
    check_folder(spec, path);
  else if (path_exists(path))
    check_file(spec, path);
  else if (strstr(written, "://"))
    fail_on_key(spec, KEY_WEIGHTS,
                "only the Hugging Face hub is downloaded from: write hf:OWNER/NAME, with "
                "HF_ENDPOINT set for a mirror, or download the weights and give their path");
  else if (lacks_hub_prefix(written))
    fail_on_key(spec, KEY_WEIGHTS,
                "there is no file or folder %s; for a model on the hub, write hf:%s", path,
                written);
}
