/* Imports a GGUF file. This header has a part for each file of the folder. */
#ifndef GGUF_H
#define GGUF_H

#include "../../../runtime/prompt/chat_format.h"
#include "../../fetch/source.h"
#include "../../model/model.h"
#include "../../model/tensor_source.h"
#include "../../support/json_file.h"
#include "../huggingface/huggingface.h"

/* container.c reads the GGUF container format, whatever model it holds: the metadata, and where
 * each tensor lies. A model that is split over several files is read as one. The other files of
 * this folder interpret the contents. */

struct gguf {
  /* The key-value pairs, as a JSON object. An error about a value gives its byte offset in the
   * file. */
  struct node metadata;
  struct tensor_source tensors; /* under their GGUF names, such as blk.0.ffn_gate.weight */
};

/* Reads the header of the source's GGUF file, and of its other parts if it is split. Ends the
 * build if a header is malformed, or if a tensor lies outside its file or overlaps another. */
struct gguf *open_gguf(const struct spec *spec, struct source *source);

/* folds.c reads the keys by which Ternary Bonsai 2 says that its matrices are stored rotated. */

/* Gives each such tensor's entry its `fold`. */
void mark_folded(struct gguf *gguf);

/* metadata.c has helpers for building JSON trees. A GGUF file is imported by translating its
 * metadata into the config.json and tokenizer.json of a Hugging Face checkpoint, so that one
 * importer serves both. Each value that is made here has an `origin`, the GGUF value that it came
 * from, and an error about it points to that byte of the file. */

/* Parses a printf-formatted JSON text, which must be valid. */
struct node made_json(struct node origin, const char *pattern, ...) PRINTF(2);

/* Makes a scalar with this text, which needs no quotes or escapes and is not copied. With NULL
 * for the text, it makes an empty array or object. */
struct node made_value(struct node origin, enum ng_json_type type, const char *text);

/* Inserts a shallow copy of `value` as the first child of `parent`, and returns the copy. `key`
 * is NULL if the parent is an array. If `value` is absent, it does nothing and returns NULL. */
struct ng_json *put(struct node parent, const char *key, struct node value);

/* ollama.c corrects GGUF files from Ollama's own converter, whose metadata differs from what
 * llama.cpp's converter writes for the same model. */

/* If the file is one of Ollama's Gemma 3, LFM2 or Llama 3 files, rewrites its metadata as
 * llama.cpp's converter would have written it. The tensors of a vision tower are marked as
 * taken, so that they are not reported as unused. Other files are left unchanged. */
void correct_ollama(struct gguf *gguf);

/* geometry.c reads a GGUF file's architecture and sizes, with the files of converter.h. */

/* Returns the config.json of the checkpoint that the file was converted from, as far as it tells.
 */
struct node gguf_config(struct gguf *gguf, const struct spec *spec);

/* tokens.c translates a GGUF file's tokenizer, chat templates, stop tokens and sampling defaults
 * into the JSON files of a Hugging Face checkpoint, so that the same code imports both. */

/* Returns the equivalents of tokenizer.json, tokenizer_config.json and generation_config.json.
 * All three are absent if the file has no tokenizer. A text gets the file's EOS only if it is
 * `to_embed`. */
struct text_files gguf_text_files(struct node metadata, struct source *source, bool to_embed);

/* special_tokens.c recovers special tokens that a GGUF file types as normal or unused.
 *
 * Some exporters lose the types of a model's added tokens. A token such as <start_of_turn> would
 * then be encoded as ordinary text, and <end_of_turn> would not end an answer. tokens.c lists
 * the candidates by their spelling. Once the chat format is learnt, those that it uses are made
 * special. */

/* The key under which the translated tokenizer.json lists the candidates, laid out like the
 * items of "added_tokens". */
#define POSSIBLE_SPECIAL_TOKENS "possible_markers"

/* Whether a token is spelled like <start_of_turn> or [INST]. */
bool looks_special(const char *text);

/* Adds to "added_tokens" each candidate that the chat format writes. Returns whether there was
 * any, in which case the tokenizer must be imported again. */
bool add_chat_special_tokens(struct node tokenizer, const struct ng_chat_format *chat);

/* weights.c binds a GGUF file's tensors. */

/* Returns the `count` numbers by which the file divides RoPE's frequencies, or NULL if it has none.
 */
const float *read_rope_divisors(struct tensor_source *stored, size_t count);

/* If the file is of an embedding model, fills in the model's `embedder`. */
void read_gguf_embedder(struct model *model, const struct gguf *gguf);

/* Gives the tensors to a model whose shape is settled, as they were before they were converted. */
void bind_gguf(struct model *model, struct tensor_source *stored);

/* After that, returns the file's draft layer as bind_draft_layer does. */
struct model *bind_gguf_draft(const struct model *model, const struct tensor_source *stored);

#endif
