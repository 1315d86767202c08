/* What the importers share. */
#ifndef IMPORT_H
#define IMPORT_H

#include "../model/model.h"
#include "../model/vocabulary.h"
#include "../support/json_file.h"
#include "huggingface/safetensors.h"

#define ADAPTER_ADVICE                                                                             \
  "an adapter is not applied, so the fine-tune would be left out; merge it with PEFT's "           \
  "merge_and_unload(), and give a folder that has the merged model alone"

/* What the weights say of their shape, by the spec's key for it; 0 where they say nothing. */
struct stated {
  const char *where;
  size_t sizes[KEY_COUNT];
  double rope_theta;
  bool local[512]; /* by layer, if there is a sliding window */
};

/* shape.c: settles the model's shape from the weights and the spec, which must agree. */
void settle_shape(struct model *model, const struct spec *spec, const struct stated *stated);

/* shape.c: one size. With `absent` 0, the key is required unless the weights state it. */
size_t settle(const struct spec *spec, const struct stated *stated, enum key key, size_t absent);

/* shape.c: adds a set of RoPE's frequencies, and returns them to be scaled. */
float *add_rope(struct model *model, double theta);

/* architecture.c: finds each tensor of the architecture in `archive`; with NULL, makes it up. */
void bind_tensors(struct model *model, struct archive *archive, uint64_t seed);

/* architecture.c: a tensor's name and shape, with random values. NULL if the model has none. */
struct tensor *describe_tensor(const struct model *model, enum role role, size_t layer);

/* import_needle.c: a .cact archive, or with `file` NULL a Needle model that has random weights. */
void import_needle(struct model *model, const struct spec *spec, struct file *file);

/* import_pieces.c: the SentencePiece tokenizer in an archive, and one of bytes alone. */
struct ng_tokenizer *import_pieces(const char *where, const uint8_t *bytes, size_t size,
                                   size_t limit);
struct ng_tokenizer *byte_tokenizer(size_t limit);

/* ladder.c: keeps so many of Needle 3's layers. */
void take_rung(struct model *model, size_t depth);

/* import_config.c: the architecture and the shape, from config.json. */
void import_config(struct model *model, const struct spec *spec, struct node config);

/* import_checkpoint.c: a Hugging Face checkpoint. */
void import_checkpoint(struct model *model, const struct spec *spec, struct source *source,
                       const struct file *config);

/* import_tokenizer.c: the tables of tokenizer.json; `settings` is tokenizer_config.json. Added
 * tokens that the model has no embedding for are left out, so that their text stays text, and are
 * listed in `unembedded`. */
struct ng_tokenizer *import_tokenizer(const struct file *file, struct node settings,
                                      size_t vocabulary, struct tokens *unembedded);

/* import_pipeline.c: what tokenizer.json says of all but its vocabulary. */
void import_pipeline(struct ng_tokenizer *tokenizer, struct node root, size_t vocabulary);

/* unicode.c: these fill in the tokenizer's character classes, and its tables for NFC. */
void classify_characters(struct ng_tokenizer *tokenizer);
void tabulate_nfc(struct ng_tokenizer *tokenizer);

/* import_chat.c: the chat's form, from the spec or the checkpoint's template; NULL for none. */
const struct ng_chat_form *import_chat(const struct spec *spec, struct source *source,
                                       struct node settings);

#endif
