/* A set of stored tensors that are looked up by name, whatever format holds them. A format's reader
 * (safetensors or GGUF) lists the entries and supplies `check` and `attach`. bind.c then takes an
 * entry for each tensor that the model needs. */
#ifndef TENSOR_SOURCE_H
#define TENSOR_SOURCE_H

#include "tensor.h"

enum { MAX_RANK = 8 };

struct entry {
  const char *name;
  size_t rank, shape[MAX_RANK];
  const struct file *file;
  size_t first, bytes; /* its range in the file; `bytes` is 0 for a GGUF type that is unsupported */
  const void *type;    /* the reader's own description of its number format */
  /* Whether the entry has been used, or is known to be harmless to ignore. */
  bool taken;
  bool is_fp8;
  const struct scales *scales; /* of an FP8 tensor, once they are found; else NULL */
  const struct fold *fold;     /* the rotation with which its rows are stored, or NULL */
};

struct tensor_source {
  const char *path;      /* of the file or the index */
  struct entry *entries; /* sorted by name */
  size_t count;
  const char *const *names; /* the tensors' names by role, or NULL to use the family's */
  /* Fails if the entry's number format cannot be read. */
  void (*check)(const struct entry *entry);
  /* Points `tensor`, which has the entry's shape, at its values. */
  void (*attach)(const struct entry *entry, struct tensor *tensor);
};

/* Sorts the entries by name. Call it after adding or renaming any, since find_entry() needs the
 * order. */
void sort_entries(struct tensor_source *source);

/* Sorts the entries, and fails if there are none or if a name occurs twice. */
void sort_unique_entries(struct tensor_source *source);

/* Sorts the entries of one file by their position in it, so that a reader can check their ranges.
 */
void sort_by_position(struct entry *entries, size_t count);

/* Returns the entry with this name, or NULL. */
struct entry *find_entry(const struct tensor_source *source, const char *name);

/* Points `tensor` at the entry's values, and marks the entry as taken. It fails if their shapes
 * differ. */
void take_entry(const struct tensor_source *source, struct entry *entry, struct tensor *tensor);

#endif
