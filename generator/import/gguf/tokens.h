/* Translates a GGUF file's tokenizer, chat templates, stop tokens and sampling defaults into the
 * JSON files of a Hugging Face checkpoint, so that the same code imports both. */
#ifndef TOKENS_H
#define TOKENS_H

#include "../huggingface/checkpoint.h"

/* Returns the equivalents of tokenizer.json, tokenizer_config.json and generation_config.json.
 * All three are absent if the file has no tokenizer. */
struct text_files gguf_text_files(struct node metadata, struct source *source);

#endif
