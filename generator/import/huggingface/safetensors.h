/* The tensors of a safetensors file, or of the shards that an index names. */
#ifndef SAFETENSORS_H
#define SAFETENSORS_H

#include "../../fetch/source.h"
#include "../../model/tensor.h"

enum { MAX_RANK = 8 };

struct entry {
  const char *name;
  const char *dtype;
  size_t rank, shape[MAX_RANK];
  const struct file *file;
  size_t first, end; /* bytes of the file */
  bool taken;
};

struct archive {
  const char *path;      /* of the file or the index */
  struct entry *entries; /* by name */
  size_t count;
};

/* Checks that each file's tensors fill it exactly. */
struct archive *open_safetensors(const struct spec *spec, struct source *source);

/* NULL if there is none. */
struct entry *find_entry(const struct archive *archive, const char *name);

/* Fills in where `tensor` is stored, if the entry has its shape, and marks the entry as taken. */
void take_entry(struct entry *entry, size_t rank, struct tensor *tensor);

#endif
