/* Imports tokenizers. This header has a part for each file of the folder. */
#ifndef IMPORT_TOKENIZER_H
#define IMPORT_TOKENIZER_H

#include "../../model/vocabulary.h"
#include "../../support/json_file.h"

/* tokenizer_json.c imports a Hugging Face tokenizer.json as the tables of the runtime's tokenizer.
 * A GGUF file's tokenizer comes here too, after gguf/tokens.c has translated it. */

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

/* pipeline.c reads the steps of a tokenizer.json that surround its BPE model: the normalizer, the
 * pre-tokenizer, the post-processor and the decoder. */

/* Returns the regular expression of the `Split` pre-tokenizer that means this scheme, or NULL if
 * the scheme uses no `Split`. */
const char *split_pattern(enum ng_scheme scheme);

/* Sets the tokenizer's scheme, normalisation, character classes, BOS and EOS from tokenizer.json's
 * `root`, or ends the build if a step is not supported. `scheme` must already be
 * NG_SCHEME_PIECES for a SentencePiece model. `vocabulary` is the model's vocabulary size. */
void import_pipeline(struct ng_tokenizer *tokenizer, struct node root, size_t vocabulary);

/* pieces.c builds SentencePiece BPE tokenizers: the one stored in a Needle archive (.cact), and a
 * minimal one for models with random weights. A "piece" is SentencePiece's word for a token. */

/* Reads the tokenizer that an archive stores in `bytes`. `limit` is the model's vocabulary size,
 * which the pieces must fit. `where` names the file in errors. */
struct ng_tokenizer *import_pieces(const char *where, const uint8_t *bytes, size_t size,
                                   size_t limit);

/* Derives BPE merges from SentencePiece's scores: adds a merge for every two tokens that
 * together spell a third, ranked by the third's score, highest first. `written` must be sorted,
 * and `scores` is indexed by id. */
void merge_by_scores(struct vocabulary *vocabulary, const struct tokens *written,
                     const float *scores);

/* Returns a tokenizer with only the 256 bytes and Needle's special tokens, or NULL if those do
 * not fit a vocabulary of `limit` tokens. */
struct ng_tokenizer *byte_tokenizer(size_t limit);

/* unicode.c builds the Unicode tables that the runtime's tokenizer needs, so that a generated
 * program depends on no Unicode library. */

/* Fills in `classes`, the ng_class of every code point. The tokenizer's scheme must be set
 * first. */
void classify_characters(struct ng_tokenizer *tokenizer);

/* Fills in `nfc`, the tables for normalisation. */
void tabulate_nfc(struct ng_tokenizer *tokenizer);

#endif
