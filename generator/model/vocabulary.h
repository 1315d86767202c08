/* Gathers a tokenizer's tokens and merges, whatever file they are from, and lays them out as the
 * runtime's tables. */
#ifndef VOCABULARY_H
#define VOCABULARY_H

#include "../../runtime/model/language.h"
#include "../../runtime/tokenizer/tokenizer.h"
#include "../support/base.h"

enum { MAX_TOKEN_BYTES = 1024 };

struct token {
  const char *bytes;
  size_t size;
  int32_t id;
  uint32_t flags; /* the NG_ADDED_ flags of an added token */
};

struct tokens {
  struct token *items;
  size_t count;
};

/* One BPE merge: the left token, and what it merges with. */
struct pair {
  int32_t left;
  struct ng_merge merge;
};

struct vocabulary {
  size_t count;        /* one more than the highest id */
  struct token *by_id; /* what each id decodes to */
  struct tokens added;
  struct pair *pairs;
  size_t pair_count;
  int32_t byte_ids[256];
};

/* Sorts tokens by their bytes, as find_token() needs. */
void sort_tokens(struct tokens *tokens);

/* Returns the id of the token with these bytes, or -1. */
int32_t find_token(const struct tokens *tokens, const char *bytes, size_t size);

/* SentencePiece writes a space as this. */
#define SPACE_MARK "\xE2\x96\x81"

/* Returns a copy of the token in which each SPACE_MARK is a space. */
struct token with_spaces(struct token token);

/* Makes the tokenizer a SentencePiece-style one, whose merges start from whole characters and not
 * from bytes. `written` is the sorted tokens, with their SPACE_MARKs still in them. */
void use_characters(struct ng_tokenizer *tokenizer, const struct tokens *written);

/* Returns a tokenizer with the vocabulary's spellings, added tokens and merges, as flat tables. */
struct ng_tokenizer *lay_out_tokenizer(struct vocabulary *vocabulary);

/* trie.c lays out the vocabulary as a trie of bytes, which constrained decoding walks to find the
 * allowed tokens. */

/* Returns the nodes in depth-first order, and sets `count` to their number. Special tokens are left
 * out. */
const struct ng_trie_node *make_trie(const struct ng_tokenizer *tokenizer, size_t *count);

#endif
