/* Gathers a tokenizer's tokens and merges, whatever file they are from, and lays them out as the
 * runtime's tables. */
#ifndef VOCABULARY_H
#define VOCABULARY_H

#include "../../runtime/tokenizer/tokenizer.h"
#include "../support/base.h"

enum { MAX_TOKEN_BYTES = 1024 };

struct token {
  const char *bytes;
  size_t size;
  int32_t id;
  uint32_t flags; /* of an added token */
};

struct tokens {
  struct token *items;
  size_t count;
};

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

/* By their bytes, which find_token needs. */
void sort_tokens(struct tokens *tokens);

/* The id with these bytes, or -1. */
int32_t find_token(const struct tokens *tokens, const char *bytes, size_t size);

/* SentencePiece writes a space as this. */
#define SPACE_MARK "\xE2\x96\x81"

struct token with_spaces(struct token token);

/* Makes it a tokenizer of pieces: those of one character, as written, are what merges start from.
 */
void use_characters(struct ng_tokenizer *tokenizer, const struct tokens *written);

struct ng_tokenizer *lay_out_tokenizer(struct vocabulary *vocabulary);

#endif
