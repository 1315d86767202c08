/* The vocabulary as a trie of bytes, which constrained decoding walks to find the allowed
 * tokens. */
#ifndef TRIE_H
#define TRIE_H

#include "../../runtime/model/language.h"

/* Returns the nodes in depth-first order, and sets `count` to their number. Special tokens are left
 * out. */
const struct ng_trie_node *make_trie(const struct ng_tokenizer *tokenizer, size_t *count);

#endif
