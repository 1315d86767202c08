/* The place that a model's files come from, which is a folder on disk or a repository on the hub.
 * Importers open files by name through a source, and need not know which of the two it is. */
#ifndef SOURCE_H
#define SOURCE_H

#include "../spec/spec.h"
#include "hub.h"

struct source {
  const char *label;             /* the path or the hf: name, for messages */
  const char *folder;            /* on disk, or within the repository */
  struct repository *repository; /* NULL on disk */
  const char *weights;           /* the file that the spec names, or NULL for a whole checkpoint */
  bool pinned;                   /* whether the spec's `sha256` applies to these weights */
  /* If set, the open files hold the whole model, and any other file counts as absent. */
  bool sealed;
  struct file **opened; /* every file that has been opened, in order */
  size_t opened_count;
};

/* Opens the source for a path or an hf: name, which the spec gives under `key`. Errors point at
 * that key. */
struct source *open_source(const struct spec *spec, enum key key, const char *path);

/* These open a file of the source, downloading it if necessary. If there is no such file,
 * optional_file returns NULL and required_file fails. */
struct file *optional_file(struct source *source, const char *name);
struct file *required_file(struct source *source, const char *name);

/* Returns a line with the name and the SHA-256 of each file that has been opened. Sources with
 * equal identities give the same model, wherever their files are. */
const char *source_identity(const struct source *source);

/* Fails if the spec has a `sha256` for this source that `weights` does not match. Pass NULL for
 * weights that are in several shards, which no single hash can check. */
void check_sha256(const struct spec *spec, const struct source *source, struct file *weights);

#endif
