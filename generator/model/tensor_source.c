/* Finds entries by name, and checks their shapes against the model's. */
#include "tensor_source.h"

#include <stdlib.h>
#include <string.h>

static int by_name(const void *a, const void *b) {
  return strcmp(((const struct entry *)a)->name, ((const struct entry *)b)->name);
}

void sort_entries(struct tensor_source *source) {
  qsort(source->entries, source->count, sizeof *source->entries, by_name);
}

void sort_unique_entries(struct tensor_source *source) {
  if (!source->count)
    fail("%s: the file has no tensors", source->path);
  sort_entries(source);
  for (size_t i = 1; i < source->count; i++)
    if (equal(source->entries[i - 1].name, source->entries[i].name))
      fail("%s: tensor %s: it is stored twice", source->path, source->entries[i].name);
}

static int by_position(const void *left, const void *right) {
  const struct entry *a = left, *b = right;
  if (a->first != b->first)
    return (a->first > b->first) - (a->first < b->first);
  return (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

void sort_by_position(struct entry *entries, size_t count) {
  qsort(entries, count, sizeof *entries, by_position);
}

struct entry *find_entry(const struct tensor_source *source, const char *name) {
  return bsearch(&(struct entry){.name = name}, source->entries, source->count,
                 sizeof *source->entries, by_name);
}

static const char *shape_text(const size_t *shape, size_t rank) {
  const char *text = "";
  for (size_t i = 0; i < rank; i++)
    text = format("%s%s%zu", text, i ? ", " : "", shape[i]);
  return text;
}

void take_entry(const struct tensor_source *source, struct entry *entry, struct tensor *tensor) {
  size_t rank = tensor->use == USE_MATRIX || tensor->rows > 1 ? 2 : 1;
  size_t wanted[3] = {tensor->rows, tensor->columns};
  if (rank == 1 || tensor->transposed) {
    wanted[0] = tensor->columns;
    wanted[1] = tensor->rows;
  }
  if (tensor->use != USE_MATRIX && rank == 2 && entry->rank == 3) { /* PyTorch's Conv1d */
    wanted[rank++] = wanted[1];
    wanted[1] = 1;
  }
  source->check(entry);
  if (entry->rank != rank || memcmp(entry->shape, wanted, rank * sizeof *wanted) != 0)
    fail("%s: tensor %s: its shape is [%s], but the model's sizes make it [%s]", entry->file->path,
         entry->name, shape_text(entry->shape, entry->rank), shape_text(wanted, rank));
  entry->taken = true;
  tensor->name = entry->name;
  tensor->file = entry->file;
  tensor->scales = entry->scales;
  tensor->fold = entry->fold;
  source->attach(entry, tensor);
}
