/* A file is a 64-bit length, that much JSON, and the tensors' bytes with no gap between them. */
#include "safetensors.h"

#include "../../support/json_file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define INDEX "model.safetensors.index.json"

static const struct {
  const char *name;
  size_t bytes;
} elements[] = {[ELEMENT_FLOAT32] = {"F32", 4},
                [ELEMENT_FLOAT16] = {"F16", 2},
                [ELEMENT_BFLOAT16] = {"BF16", 2}};

static int by_name(const void *a, const void *b) {
  return strcmp(((const struct entry *)a)->name, ((const struct entry *)b)->name);
}

static int by_place(const void *left, const void *right) {
  const struct entry *a = left, *b = right;
  return a->first != b->first ? (a->first > b->first) - (a->first < b->first)
                              : (a->end > b->end) - (a->end < b->end);
}

static struct entry read_entry(struct node node, size_t start) {
  struct entry entry = {node.name, json_text(member(node, "dtype")), .file = node.file};
  for (struct node size = first_child(member(node, "shape"), NG_JSON_ARRAY); size.value;
       size = next_sibling(size)) {
    if (entry.rank == MAX_RANK)
      fail_on_node(size, "tensor %s has more than %d dimensions", entry.name, MAX_RANK);
    entry.shape[entry.rank++] = json_whole(size, 0, SIZE_MAX);
  }
  struct node first = first_child(member(node, "data_offsets"), NG_JSON_ARRAY);
  entry.first = start + json_whole(first, 0, SIZE_MAX / 2);
  entry.end = start + json_whole(next_sibling(first), entry.first - start, SIZE_MAX / 2);
  return entry;
}

static void check_coverage(const struct file *file, struct entry *entries, size_t count,
                           size_t at) {
  qsort(entries, count, sizeof *entries, by_place);
  for (const struct entry *entry = entries; entry < entries + count; at = entry++->end) {
    if (entry->end > file->size)
      fail("%s: tensor %s: the file is cut: it has %zu bytes, and the tensor ends at %zu",
           file->path, entry->name, file->size, entry->end);
    if (entry->first != at)
      fail("%s: tensor %s: its bytes %s those before them", file->path, entry->name,
           entry->first < at ? "overlap" : "leave a gap after");
  }
  if (at != file->size)
    fail("%s: byte %zu: %zu bytes follow the last tensor", file->path, at, file->size - at);
}

static void read_file(struct archive *archive, const struct file *file) {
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
  size_t before = archive->count, start = sizeof length + length;
  for (struct node node = first_child(read_json_part(file, sizeof length, length), NG_JSON_OBJECT);
       node.value; node = next_sibling(node))
    if (!equal(node.name, "__metadata__"))
      PUSH(archive->entries, archive->count) = read_entry(node, start);
  if (archive->count == before)
    fail("%s: the file has no tensors", file->path);
  check_coverage(file, archive->entries + before, archive->count - before, start);
}

static void read_shards(struct archive *archive, struct source *source, const struct file *index) {
  const char **shards = NULL;
  size_t count = 0;
  struct node map = member(read_json(index), "weight_map");
  for (struct node node = first_child(map, NG_JSON_OBJECT); node.value; node = next_sibling(node)) {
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
    read_file(archive, shard);
  }
  if (!count)
    fail_on_node(map, "weight_map names no shard");
}

static size_t element_of(const struct entry *entry) {
  size_t element = 0;
  while (element < COUNT(elements) && !equal(elements[element].name, entry->dtype))
    element++;
  return element;
}

/* Whether a stored head is the embedding again depends on their values. Of weights that stay on the
 * hub, the first few decide. */
static void sample_ends(const struct archive *archive) {
  enum { SAMPLE_VALUES = 1024 };
  for (const struct entry *entry = archive->entries; entry < archive->entries + archive->count;
       entry++)
    if (element_of(entry) < COUNT(elements) &&
        (strstr(entry->name, "lm_head.") || strstr(entry->name, "embed_tokens.")))
      need_bytes(entry->file, entry->first, SAMPLE_VALUES * elements[element_of(entry)].bytes);
}

struct archive *open_safetensors(const struct spec *spec, struct source *source) {
  struct archive *archive = allocate(1, sizeof *archive);
  struct file *file = source->weights ? required_file(source, source->weights)
                                      : optional_file(source, "model.safetensors");
  if (file) {
    read_file(archive, file);
    check_sha256(spec, file);
  } else if ((file = optional_file(source, INDEX))) {
    if (spec->settings[KEY_SHA256].given)
      fail_on_key(spec, KEY_SHA256, "sha256 is for one file, and these weights are in shards");
    read_shards(archive, source, file);
  } else {
    fail("%s: there is neither model.safetensors nor " INDEX
         "; for PyTorch's .bin, load the model in "
         "transformers, call save_pretrained(FOLDER), and give that folder",
         source->label);
  }
  archive->path = file->path;
  qsort(archive->entries, archive->count, sizeof *archive->entries, by_name);
  for (size_t i = 1; i < archive->count; i++)
    if (equal(archive->entries[i - 1].name, archive->entries[i].name))
      fail("%s: tensor %s: it is stored twice", archive->path, archive->entries[i].name);
  sample_ends(archive);
  return archive;
}

struct entry *find_entry(const struct archive *archive, const char *name) {
  return bsearch(&(struct entry){.name = name}, archive->entries, archive->count,
                 sizeof *archive->entries, by_name);
}

static const char *shape_text(const size_t *shape, size_t rank) {
  const char *text = "";
  for (size_t i = 0; i < rank; i++)
    text = format("%s%s%zu", text, i ? ", " : "", shape[i]);
  return text;
}

void take_entry(struct entry *entry, size_t rank, struct tensor *tensor) {
  const char *place = format("%s: tensor %s", entry->file->path, entry->name);
  size_t element = element_of(entry), shape[] = {tensor->rows, tensor->columns, tensor->rows};
  const size_t *wanted = shape + (rank == 1 || tensor->transposed);
  if (element == COUNT(elements))
    fail("%s: its dtype is %.20s; F32, F16 and BF16 are supported", place, entry->dtype);
  if (entry->rank != rank || memcmp(entry->shape, wanted, rank * sizeof *wanted) != 0)
    fail("%s: its shape is [%s], but the model's sizes make it [%s]", place,
         shape_text(entry->shape, entry->rank), shape_text(wanted, rank));
  size_t bytes = tensor->rows * tensor->columns * elements[element].bytes;
  if (bytes != entry->end - entry->first)
    fail("%s: its shape and dtype need %zu bytes, but its offsets give %zu", place, bytes,
         entry->end - entry->first);
  entry->taken = true;
  tensor->name = entry->name;
  tensor->element = (enum element)element;
  tensor->file = entry->file;
  tensor->data = (const uint8_t *)entry->file->data + entry->first;
}
