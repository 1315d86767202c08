/* Imports a Hugging Face tokenizer.json as the tables of the runtime's tokenizer. A GGUF file's
 * tokenizer comes here too, after gguf/tokens.h has translated it. */
#ifndef TOKENIZER_JSON_H
#define TOKENIZER_JSON_H

#include "../../model/vocabulary.h"
#include "../../support/json_file.h"

/* Returns the tokenizer, or ends the build if it is not supported. `root` is tokenizer.json and
 * `settings` is tokenizer_config.json.
 *
 * `limit` is the model's vocabulary size. An added token whose id is not below it has no
 * embedding, so it is left out and its text is encoded as ordinary text. Such tokens are listed
 * in `unembedded`.
 *
 * Instead of "merges", the BPE model may have "scores": SentencePiece's, by id. That key is
 * needlegen's own, for GGUF files. */
struct ng_tokenizer *import_tokenizer(struct node root, struct node settings, size_t limit,
                                      struct tokens *unembedded);

#endif
