/* Reads the steps of a tokenizer.json that surround its BPE model: the normalizer, the
 * pre-tokenizer, the post-processor and the decoder. */
#ifndef PIPELINE_H
#define PIPELINE_H

#include "../../model/vocabulary.h"
#include "../../support/json_file.h"

/* Returns the regular expression of the `Split` pre-tokenizer that means this scheme, or NULL if
 * the scheme uses no `Split`. */
const char *split_pattern(enum ng_scheme scheme);

/* Sets the tokenizer's scheme, normalisation, character classes and BOS from tokenizer.json's
 * `root`, or ends the build if a step is not supported. `scheme` must already be
 * NG_SCHEME_PIECES for a SentencePiece model. `vocabulary` is the model's vocabulary size. */
void import_pipeline(struct ng_tokenizer *tokenizer, struct node root, size_t vocabulary);

#endif
