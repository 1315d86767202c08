/* Stored tensors by name, whatever format holds them. A reader lists its entries and supplies
 * `attach`; after that, `read_row` gives a tensor's rows as floats. */
#ifndef TENSOR_SOURCE_H
#define TENSOR_SOURCE_H

#include "tensor.h"

enum { MAX_RANK = 8 };

struct entry {
  const char *name;
  size_t rank, shape[MAX_RANK];
  const struct file *file;
  const void *storage; /* the reader's own record of where and how it is stored */
  bool taken;
  bool is_fp8;
  const struct scales *scales; /* of an FP8 tensor, once they are found; else NULL */
};

struct tensor_source {
  const char *path;      /* of the file or the index */
  struct entry *entries; /* by name */
  size_t count;
  const char *const *names; /* by role, if they are not the family's; else NULL */
  /* Fails if the entry's number format cannot be read. */
  void (*check)(const struct entry *entry);
  /* Points `tensor`, which has the entry's shape, at its values. */
  void (*attach)(const struct entry *entry, struct tensor *tensor);
};

/* For after entries are added or renamed. */
void sort_entries(struct tensor_source *source);

/* The same, and fails on a name that is there twice. */
void sort_unique_entries(struct tensor_source *source);

/* NULL if there is none. */
struct entry *find_entry(const struct tensor_source *source, const char *name);

/* Gives `tensor` the entry's values, if the entry has its shape, and marks the entry as taken. */
void take_entry(const struct tensor_source *source, struct entry *entry, struct tensor *tensor);

#endif
