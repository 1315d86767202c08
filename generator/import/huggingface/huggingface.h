/* Imports a Hugging Face checkpoint. This header has a part for each file that does so, and
 * adapter.h has those that apply a LoRA adapter. */
#ifndef HUGGINGFACE_H
#define HUGGINGFACE_H

#include "../../fetch/source.h"
#include "../../model/family.h"
#include "../../model/model.h"
#include "../../model/shape.h"
#include "../../model/tensor_source.h"
#include "../../support/json_file.h"

/* config.c reads a Hugging Face checkpoint's config.json. */

/* Sets the model's family, sizes, RoPE and other constants from the whole config.json, and checks
 * them against the spec. */
void import_config(struct model *model, const struct spec *spec, struct node whole);

/* Returns the language model's part of a multimodal model's config, or else the whole config. */
struct node text_config(struct node whole, const struct family *family);

/* family_keys.c reads the keys of config.json that only one family has. */

/* Returns the MLP's width if the family has rules of its own for that, and otherwise 0. */
size_t read_own_mlp_width(struct node config, const struct family *family);

/* Changes the sizes of single layers in `stated`, which is complete otherwise, and says whether
 * attention is bidirectional. */
void state_own_sizes(struct node config, const struct family *family, struct stated *stated);

/* Fills in the rest, once the model's sizes are resolved. */
void read_own_keys(struct model *model, struct node config);

/* layer_types.c reads the settings of config.json that differ from layer to layer. */

/* Fills in the sliding window, and which layers slide or have no attention. `stated` must have the
 * number of layers already. */
void read_layer_types(struct node config, const struct family *family, struct stated *stated);

/* Reads a JSON list that has a size from 1 to `most` for each layer, and fails on any other. */
const size_t *read_sizes_by_layer(struct node list, size_t layers, size_t most);

/* Whether this layer has no RoPE, as every fourth of SmolLM3 has none. */
bool lacks_rope(struct node config, const struct family *family, size_t layer);

/* rope.c reads RoPE's settings from config.json. */

/* Returns the object with RoPE's settings for the layers that have full attention. */
struct node rope_parameters(struct node config);

/* Returns the object with RoPE's settings for sliding-window layers, if they have their own. */
struct node sliding_rope_parameters(struct node config);

/* Gives the model its RoPE frequencies, with any scaling. Its layers' sizes must be known.
 * `context` is the length that it was trained for. */
void read_ropes(struct model *model, struct node config, double context);

/* safetensors.c lists the tensors of a safetensors file, or of the shards that an index names. */

/* Reads the headers of the source's safetensors files, and returns their tensors by name. It fails
 * unless each file's tensors fill it exactly. */
struct tensor_source *open_safetensors(const struct spec *spec, struct source *source);

/* Adds the tensors of one more file, with `prefix` before each name. */
void add_safetensors(struct tensor_source *stored, const struct file *file, const char *prefix);

/* What the names of a draft layer's tensors start with. */
#define DRAFT_LAYER_PREFIX "mtp."

/* unwrap.c cleans the names of tensors that were saved while a trainer or an adapter wrapped the
 * model. */

/* Renames the entries as the unwrapped model has them, and marks as taken those that text never
 * passes through. It fails on a LoRA factor, which would otherwise be ignored. */
void unwrap(struct tensor_source *stored, const struct family *family);

/* Renames an adapter's entries, so that each starts with the name of a module of the unwrapped
 * model. */
void unwrap_adapter(struct tensor_source *stored);

/* quantised.c deals with checkpoints whose weights were quantised before they were saved. FP8 is
 * decoded. The other methods are recognised, so that an error can say what to use instead. */

/* Fails if this config.json describes a quantisation other than FP8. */
void check_quantisation(struct node config);

/* Gives each FP8 tensor its scales, and marks those as taken. The scales of activations and of the
 * cache are marked too: they only say how another engine rounds as it computes. */
void pair_scales(struct tensor_source *stored, struct node config);

/* lone_layer.c imports one attention layer with no model around it, from a safetensors file. */

/* Takes the layer's sizes from its tensors' shapes, checks them against the spec, and binds the
 * tensors. */
void import_lone_layer(struct model *model, const struct spec *spec, struct tensor_source *stored);

/* checkpoint.c imports the files beside a checkpoint's weights that concern text: the tokenizer,
 * its settings, and generation_config.json. */

/* The parsed text files of a checkpoint or an adapter, or their equivalents from a GGUF file. Any
 * may be absent. */
struct text_files {
  struct source *source;
  /* For an adapter, its base's files, which supply whatever it lacks; else NULL. */
  const struct text_files *beneath;
  struct node tokenizer, settings, generation; /* `settings` is tokenizer_config.json */
  /* Adds to the tokenizer those of the chat's special tokens that it takes for ordinary tokens, and
   * returns whether there were any. NULL where the tokenizer's own list is to be trusted. */
  bool (*add_special_tokens)(struct node tokenizer, const struct ng_chat_format *chat);
};

/* Reads the source's text files. `beneath` becomes the field of that name. */
struct text_files read_text_files(struct source *source, const struct text_files *beneath);

/* Gives the model its tokenizer and, unless it is an embedding model, its chat format, stop tokens
 * and sampling defaults. The size of its vocabulary must be final. */
void import_text(struct model *model, const struct spec *spec, struct node config,
                 struct text_files files);

/* modules.c reads the files that sentence-transformers saves beside a checkpoint. */

/* If they describe an embedding model, fills in the model's `embedder`, and lowers its default
 * context to the length at which they cut a text. */
void import_modules(struct model *model, const struct spec *spec, struct text_files files);

/* Adds the weights of the model's Dense modules to those of its checkpoint. */
void add_dense_weights(const struct model *model, struct source *source,
                       struct tensor_source *stored);

#endif
