/* The file from which an interrupted run resumes. It has the run's stamp and progress, the
 * adapter's values and momenta, the best values so far, and a hash of all that. It is
 * needlegen's own scratch data: one that is damaged, or is from other inputs, is ignored. */
#include "training.h"

#include "random.h"

#include <string.h>

enum { PARTS = 4 };

struct range {
  void *bytes;
  size_t size;
};

/* The momenta follow the values in memory. */
static void list_parts(const struct training *training, struct range parts[PARTS]) {
  size_t bytes = training->network->size * sizeof(float);
  parts[0] = (struct range){(void *)training->stamp, strlen(training->stamp)};
  parts[1] = (struct range){(void *)&training->progress, sizeof training->progress};
  parts[2] = (struct range){training->network->adapter.values, 2 * bytes};
  parts[3] = (struct range){training->best, bytes};
}

void save_checkpoint(const struct training *training) {
  struct range parts[PARTS];
  const char *path = format("%s.new", training->checkpoint);
  FILE *stream = create_file(path);
  uint64_t hash = 0;
  list_parts(training, parts);
  for (size_t i = 0; i < PARTS; i++) {
    write_bytes(stream, path, parts[i].bytes, parts[i].size);
    hash = ng_hash(hash, parts[i].bytes, parts[i].size);
  }
  write_bytes(stream, path, &hash, sizeof hash);
  close_file(stream, path);
  move_file(path, training->checkpoint);
}

bool load_checkpoint(struct training *training) {
  struct range parts[PARTS];
  if (!path_exists(training->checkpoint))
    return false;
  const struct file *file = open_file(training->checkpoint);
  uint64_t hash = 0;
  size_t at = 0;
  list_parts(training, parts);
  for (size_t i = 0; i < PARTS && parts[i].size <= file->size - at; at += parts[i++].size)
    hash = ng_hash(hash, file->data + at, parts[i].size);
  bool whole = file->size == at + sizeof hash && at > parts[0].size &&
               !memcmp(file->data + at, &hash, sizeof hash) &&
               !memcmp(file->data, parts[0].bytes, parts[0].size);
  at = parts[0].size;
  for (size_t i = 1; whole && i < PARTS; at += parts[i++].size)
    memcpy(parts[i].bytes, file->data + at, parts[i].size);
  release_pages(file);
  return whole;
}
