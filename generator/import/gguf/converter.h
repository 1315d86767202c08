/* What geometry.c and families.c share, as they restate a GGUF file's metadata as a config.json. */
#ifndef CONVERTER_H
#define CONVERTER_H

#include "gguf.h"

struct converter {
  struct node metadata, config;
  struct tensor_source *tensors;
  const char *prefix; /* the architecture's name */
  size_t layers, width, heads, head_dim;
  size_t draft_layers; /* those that follow `layers`, and that only guess the next tokens */
  struct names *asked; /* the keys that have been looked up */
};

/* keys.c reads single keys. */

/* Looks up a key under the architecture's name, and notes that it is a known one. */
struct node own_key(const struct converter *converter, const char *key);
bool was_asked(const struct converter *converter, const char *key);

struct renaming {
  const char *gguf, *json;
};

/* Copies to `object` those of the keys that the file has. */
void rename_keys(const struct converter *converter, struct node object, const struct renaming *keys,
                 size_t count);

/* Adds a number to the config. An error about it will point at `place`. */
void put_number(const struct converter *converter, const char *key, struct node place,
                double number);

/* These copy a number to the config, or put `absent` there if the file lacks it. With `absent` 0,
 * the key is required. A size is checked against the limit of the spec's `key`, and is returned. */
size_t convert_size(const struct converter *converter, const char *gguf, const char *json,
                    enum key key, size_t absent);
void convert_real(const struct converter *converter, const char *gguf, const char *json,
                  double absent);

/* families.c reads the keys that only some families have. */

struct gguf_family {
  const char *name; /* general.architecture; NULL if no file has this family's own */
  /* Adds to the config, once the sizes that all families have are in it. It may be NULL. */
  void (*convert)(const struct converter *converter);
  const char *other_name; /* that of its files with bidirectional attention, or NULL */
  bool has_draft_layers;
  bool reads_mlp_width; /* since that differs between its layers */
};

extern const struct gguf_family gguf_families[ARCHITECTURE_COUNT];

#endif
