/* The vocabulary as the tree of bytes that a grammar walks. */
#ifndef TRIE_H
#define TRIE_H

#include "../../runtime/model/language.h"

/* Its nodes, depth first. */
const struct ng_trie_node *make_trie(const struct ng_tokenizer *tokenizer, size_t *count);

#endif
