/* What the importers share. */
#ifndef IMPORT_H
#define IMPORT_H

#include "json_file.h"
#include "model.h"
#include "safetensors.h"

/* What the weights say of their shape, by the spec's key for it; 0 where they say nothing. */
struct stated {
  const char *where;
  size_t sizes[KEY_COUNT];
  double rope_theta;
};

/* shape.c: settles the model's shape from the weights and the spec, which must agree. */
void settle_shape(struct model *model, const struct spec *spec, const struct stated *stated);

/* shape.c: RoPE's frequencies before any scaling, or NULL without RoPE. */
float *rope_frequencies(const struct model *model);

/* architecture.c: finds each tensor of the architecture in `archive`; with NULL, makes it up. */
void bind_tensors(struct model *model, struct archive *archive, uint64_t seed);

/* import_checkpoint.c: a Hugging Face checkpoint. */
void import_checkpoint(struct model *model, const struct spec *spec, struct source *source,
                       const struct file *config);

/* import_tokenizer.c: the tables of tokenizer.json. */
struct ng_tokenizer *import_tokenizer(const struct file *file, size_t vocabulary);

/* unicode.c: fills in the tokenizer's character classes. */
void classify_characters(struct ng_tokenizer *tokenizer);

/* import_chat.c: the chat strings, from the spec or the checkpoint's template; NULL for none. */
const char **import_chat(const struct spec *spec, struct source *source, struct node settings);

#endif
