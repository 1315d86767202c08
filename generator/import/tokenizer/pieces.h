/* Builds SentencePiece BPE tokenizers: the one stored in a Needle archive (.cact), and a minimal
 * one for models with random weights. A "piece" is SentencePiece's word for a token. */
#ifndef PIECES_H
#define PIECES_H

#include "../../model/vocabulary.h"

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

#endif
