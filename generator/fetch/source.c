/* Opens a model's files by name, on disk or on the hub. Each file is remembered, because the hashes
 * of all of them decide whether an earlier build or calibration can be reused. */
#include "source.h"

#include "../spec/weights_name.h"

/* If the repository holds GGUF files, selects the one that the name stands for. */
static void resolve_gguf(struct source *source) {
  const char *name = choose_gguf(source->repository);
  if (!name)
    return;
  source->repository->file = name;
  source->label = hub_label(source->repository, name);
}

struct source *open_source(const struct spec *spec, enum key key, const char *path) {
  struct source *source = KEEP((struct source){.label = path});
  if (starts_with(path, "hf:")) {
    source->repository = parse_repository(path);
    if (!source->repository)
      fail_on_key(
          spec, key,
          "a name on the hub is hf:OWNER/NAME[/FILE][@REVISION], or hf:OWNER/NAME:TAG[@REVISION]");
    if (key == KEY_ADAPTER && source->repository->tag)
      fail_on_key(spec, key,
                  "a tag chooses a GGUF file, and an adapter is a folder that PEFT saved");
    if (key == KEY_WEIGHTS && !source->repository->file)
      resolve_gguf(source);
    path = source->repository->file;
    source->folder = ".";
    if (path && !strchr(base_name(path), '.'))
      path = source->repository->file =
          join_path(path, key == KEY_ADAPTER ? ADAPTER_CONFIG : "config.json");
  } else if (is_folder(path)) {
    source->folder = path;
    path = NULL;
  } else if (!path_exists(path)) {
    fail_on_key(spec, key, "there is no file or folder %s", path);
  }
  if (path) {
    source->folder = folder_of(path);
    source->weights = stands_for_folder(path) ? NULL : base_name(path);
  }
  return source;
}

struct file *optional_file(struct source *source, const char *name) {
  const char *path = join_path(source->folder, name);
  struct file *file = NULL;
  if (source->sealed)
    return NULL;
  if (source->repository)
    file = hub_file(source->repository, path);
  else if (path_exists(path))
    file = open_file(path);
  if (file)
    PUSH(source->opened, source->opened_count) = file;
  return file;
}

struct file *required_file(struct source *source, const char *name) {
  struct file *file = optional_file(source, name);
  if (!file)
    fail("%s: the file %s is missing", source->label, name);
  return file;
}

const char *source_identity(const struct source *source) {
  struct ng_buffer lines = {0};
  for (size_t i = 0; i < source->opened_count; i++)
    append(&lines,
           format("%s %s\n", base_name(source->opened[i]->path), file_sha256(source->opened[i])));
  return finish(&lines);
}

void check_sha256(const struct spec *spec, const struct source *source, struct file *weights) {
  const struct setting *wanted = &spec->settings[KEY_SHA256];
  if (!wanted->given || !source->pinned)
    return;
  if (!weights)
    fail_on_key(spec, KEY_SHA256, "sha256 is for one file, and these weights are in shards");
  if (!equal(lower_case(wanted->text), file_sha256(weights)))
    fail_on_key(spec, KEY_SHA256, "the SHA-256 of %s is %s", weights->path, file_sha256(weights));
}
