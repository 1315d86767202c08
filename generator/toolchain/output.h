/* The output folder. A build happens in a folder of its own, and its files move into place only
 * once all are made, so a failure leaves the earlier build whole. */
#ifndef OUTPUT_H
#define OUTPUT_H

#include "../support/file.h"

struct record {
  const char *sha256;
  const char *path;   /* within the output folder */
  const char *staged; /* where a new file is until it is published */
};

struct records {
  struct record *items;
  size_t count;
};

struct output_folder {
  const char *path;
  const char *stage; /* empty, to build in; removed at exit */
  const char *stamp; /* of the earlier build */
  bool cached;       /* whether it is in the cache, where any file may be replaced */
  int lock;
  struct records earlier, new;
};

/* Waits for any other needlegen that is building there. */
struct output_folder *open_output(const char *path, bool cached);
void close_output(const struct output_folder *output);

/* Whether the earlier build has this stamp, and all its files are as they were written. */
bool is_current(const struct output_folder *output, const char *stamp);

/* Announces a file, and fails if one that needlegen did not write is in its place. */
const char *declare_file(struct output_folder *output, const char *path, const char *staged);

/* Moves the claimed files into place, and removes the earlier build's other files. */
void publish(struct output_folder *output, const char *stamp);

#endif
