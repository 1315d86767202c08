/* Reads safetensors as a source of tensors. A file is a 64-bit length, that much JSON, and the
 * tensors' bytes with no gap between them. */
#include "huggingface.h"

#include <inttypes.h>
#include <string.h>

#define INDEX "model.safetensors.index.json"

static const char *const elements[] = {
    [ELEMENT_FLOAT32] = "F32",  [ELEMENT_FLOAT16] = "F16",  [ELEMENT_BFLOAT16] = "BF16",
    [ELEMENT_E4M3] = "F8_E4M3", [ELEMENT_E5M2] = "F8_E5M2", [ELEMENT_E8M0] = "F8_E8M0"};

static struct entry read_entry(struct node node, size_t start) {
  struct entry entry = {node.name, .file = node.file};
  entry.type = json_text(member(node, "dtype"));
  entry.is_fp8 = starts_with(entry.type, "F8_");
  EACH_NODE(size, member(node, "shape"), NG_JSON_ARRAY) {
    if (entry.rank == MAX_RANK)
      fail_on_node(size, "tensor %s has more than %d dimensions", entry.name, MAX_RANK);
    entry.shape[entry.rank++] = json_whole(size, 0, SIZE_MAX);
  }
  struct node first = first_child(member(node, "data_offsets"), NG_JSON_ARRAY);
  size_t offset = json_whole(first, 0, SIZE_MAX / 2);
  entry.first = start + offset;
  entry.bytes = json_whole(next_sibling(first), offset, SIZE_MAX / 2) - offset;
  return entry;
}

static void check_coverage(const struct file *file, struct entry *entries, size_t count,
                           size_t at) {
  sort_by_position(entries, count);
  for (const struct entry *entry = entries; entry < entries + count; entry++) {
    size_t end = entry->first + entry->bytes;
    if (end > file->size)
      fail("%s: tensor %s: the file is cut: it has %zu bytes, and the tensor ends at %zu",
           file->path, entry->name, file->size, end);
    if (entry->first != at)
      fail("%s: tensor %s: its bytes %s those before them", file->path, entry->name,
           entry->first < at ? "overlap" : "leave a gap after");
    at = end;
  }
  if (at != file->size)
    fail("%s: byte %zu: %zu bytes follow the last tensor", file->path, at, file->size - at);
}

static void read_file(struct tensor_source *stored, const struct file *file) {
  uint64_t length = 0;
  if (file->size < sizeof length + 2)
    fail("%s: the file is cut: it has %zu bytes, too few for a header", file->path, file->size);
  need_bytes(file, 0, sizeof length + 1);
  if (starts_with(copy(file->data, sizeof length), "version "))
    fail("%s: this is a Git LFS pointer, not the weights: run 'git lfs pull'", file->path);
  if (file->data[sizeof length] != '{')
    fail("%s: byte 8: not a safetensors file, whose header starts with '{'", file->path);
  memcpy(&length, file->data, sizeof length);
  if (length > file->size - sizeof length)
    fail("%s: the file is cut: it has %zu bytes, and its header claims %" PRIu64, file->path,
         file->size, length);
  need_bytes(file, 0, sizeof length + smaller(length, MAX_JSON_BYTES));
  size_t before = stored->count, start = sizeof length + length;
  EACH_NODE(node, read_json_range(file, sizeof length, length), NG_JSON_OBJECT)
    if (!equal(node.name, "__metadata__"))
      PUSH(stored->entries, stored->count) = read_entry(node, start);
  if (stored->count == before)
    fail("%s: the file has no tensors", file->path);
  check_coverage(file, stored->entries + before, stored->count - before, start);
}

static void read_shards(struct tensor_source *stored, struct source *source,
                        const struct file *index) {
  const char **shards = NULL;
  size_t count = 0;
  struct node map = member(read_json(index), "weight_map");
  EACH_NODE(node, map, NG_JSON_OBJECT) {
    const char *name = json_text(node);
    size_t known = count;
    while (known && !equal(shards[known - 1], name))
      known--;
    if (known)
      continue;
    if (!is_plain_path(name))
      fail_on_node(node, "a shard must be a file of the checkpoint, with a plain name");
    const struct file *shard = optional_file(source, name);
    if (!shard)
      fail_on_node(node, "the shard %s is missing", name);
    PUSH(shards, count) = name;
    read_file(stored, shard);
  }
  if (!count)
    fail_on_node(map, "weight_map names no shard");
}

static size_t element_of(const struct entry *entry) {
  size_t element = 0;
  while (element < COUNT(elements) && !equal(elements[element], entry->type))
    element++;
  return element;
}

static void check_dtype(const struct entry *entry) {
  if (element_of(entry) == COUNT(elements))
    fail("%s: tensor %s: its dtype is %.20s; F32, F16, BF16, F8_E4M3 and F8_E5M2 are supported",
         entry->file->path, entry->name, (const char *)entry->type);
}

static void attach(const struct entry *entry, struct tensor *tensor) {
  tensor->element = (enum element)element_of(entry);
  size_t bytes = tensor->rows * tensor->columns * element_bytes(tensor->element);
  if (bytes != entry->bytes)
    fail("%s: tensor %s: its shape and dtype need %zu bytes, but its offsets give %zu",
         entry->file->path, entry->name, bytes, entry->bytes);
  tensor->data = (const uint8_t *)entry->file->data + entry->first;
}

struct tensor_source *open_safetensors(const struct spec *spec, struct source *source) {
  struct tensor_source *stored = allocate(1, sizeof *stored);
  struct file *file = source->weights ? required_file(source, source->weights)
                                      : optional_file(source, "model.safetensors");
  if (file) {
    read_file(stored, file);
    check_sha256(spec, source, file);
  } else if ((file = optional_file(source, INDEX))) {
    check_sha256(spec, source, NULL);
    read_shards(stored, source, file);
  } else {
    fail("%s: there is neither model.safetensors nor " INDEX
         "; for PyTorch's .bin, load the model in "
         "transformers, call save_pretrained(FOLDER), and give that folder",
         source->label);
  }
  stored->path = file->path;
  stored->check = check_dtype;
  stored->attach = attach;
  sort_unique_entries(stored);
  return stored;
}

void add_safetensors(struct tensor_source *stored, const struct file *file, const char *prefix) {
  size_t first = stored->count;
  read_file(stored, file);
  for (size_t i = first; i < stored->count; i++)
    stored->entries[i].name = format("%s%s", prefix, stored->entries[i].name);
  sort_unique_entries(stored);
}
