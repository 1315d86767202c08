/* Sorts tokens and merges into the flat tables that the runtime searches in place, in the blob. */
#include "vocabulary.h"

#include "../../runtime/support/utf8.h"

#include <stdlib.h>
#include <string.h>

static int by_bytes(const void *left, const void *right) {
  const struct token *a = left, *b = right;
  int order = memcmp(a->bytes, b->bytes, smaller(a->size, b->size));
  return order ? order : (a->size > b->size) - (a->size < b->size);
}

void sort_tokens(struct tokens *tokens) {
  if (tokens->count)
    qsort(tokens->items, tokens->count, sizeof *tokens->items, by_bytes);
}

int32_t find_token(const struct tokens *tokens, const char *bytes, size_t size) {
  const struct token key = {.bytes = bytes, .size = size};
  const struct token *found =
      tokens->count ? bsearch(&key, tokens->items, tokens->count, sizeof key, by_bytes) : NULL;
  return found ? found->id : -1;
}

/* If a pair is listed twice, the later one sorts first, since that is the one that `tokenizers`
 * keeps. */
static int by_pair(const void *left, const void *right) {
  const struct pair *a = left, *b = right;
  if (a->left != b->left)
    return a->left - b->left;
  if (a->merge.right != b->merge.right)
    return a->merge.right - b->merge.right;
  return (a->merge.rank < b->merge.rank) - (a->merge.rank > b->merge.rank);
}

static void lay_out_merges(struct vocabulary *vocabulary, struct ng_tokenizer *tokenizer) {
  struct pair *pairs = vocabulary->pairs;
  struct ng_merge *merges = allocate(vocabulary->pair_count, sizeof *merges);
  uint32_t *start = allocate(vocabulary->count + 1, sizeof *start), kept = 0;
  if (pairs)
    qsort(pairs, vocabulary->pair_count, sizeof *pairs, by_pair);
  for (size_t id = 0, i = 0; id < vocabulary->count; start[++id] = kept)
    for (; pairs && i < vocabulary->pair_count && (size_t)pairs[i].left == id; i++)
      if (kept == start[id] || merges[kept - 1].right != pairs[i].merge.right)
        merges[kept++] = pairs[i].merge;
  tokenizer->merges = merges;
  tokenizer->merge_start = start;
}

struct ng_tokenizer *lay_out_tokenizer(struct vocabulary *vocabulary) {
  struct ng_tokenizer *tokenizer = allocate(1, sizeof *tokenizer);
  struct ng_buffer spellings = {0};
  uint32_t *start = allocate(vocabulary->count + 1, sizeof *start);
  for (size_t id = 0; id < vocabulary->count; id++) {
    append_bytes(&spellings, vocabulary->by_id[id].bytes, vocabulary->by_id[id].size);
    start[id + 1] = (uint32_t)spellings.size;
    tokenizer->longest = larger(tokenizer->longest, vocabulary->by_id[id].size);
  }
  sort_tokens(&vocabulary->added);
  struct ng_added *added = allocate(vocabulary->added.count, sizeof *added);
  for (size_t i = 0; i < vocabulary->added.count; i++) {
    const struct token *token = &vocabulary->added.items[i];
    added[i] =
        (struct ng_added){token->id, token->flags, (uint32_t)spellings.size, (uint32_t)token->size};
    append_bytes(&spellings, token->bytes, token->size);
  }
  tokenizer->spelling_bytes = spellings.size;
  tokenizer->count = vocabulary->count;
  tokenizer->spellings = finish(&spellings);
  tokenizer->spelling_start = start;
  tokenizer->byte_ids = vocabulary->byte_ids;
  tokenizer->added = added;
  tokenizer->added_count = vocabulary->added.count;
  lay_out_merges(vocabulary, tokenizer);
  return tokenizer;
}

struct token with_spaces(struct token token) {
  char *bytes = allocate(token.size, 1);
  size_t size = 0, mark = strlen(SPACE_MARK);
  for (size_t at = 0; at < token.size; at++) {
    bool space = token.size - at >= mark && memcmp(token.bytes + at, SPACE_MARK, mark) == 0;
    bytes[size++] = (char)(space ? ' ' : token.bytes[at]);
    at += space ? mark - 1 : 0;
  }
  return (struct token){bytes, size, token.id, token.flags};
}

void use_characters(struct ng_tokenizer *tokenizer, const struct tokens *written) {
  struct ng_character_id *characters = NULL;
  size_t count = 0;
  int32_t space = find_token(written, SPACE_MARK, strlen(SPACE_MARK));
  for (size_t i = 0; i <= written->count; i++) { /* UTF-8 sorts as its code points do */
    const struct token *token = i < written->count ? &written->items[i] : NULL;
    struct ng_character first =
        token ? ng_utf8_decode(token->bytes, token->size) : (struct ng_character){INT32_MAX, 0};
    if (space >= 0 && first.code >= ' ') {
      PUSH(characters, count) = (struct ng_character_id){' ', space};
      space = -1;
    }
    if (token && first.size == token->size && first.code != ' ')
      PUSH(characters, count) = (struct ng_character_id){first.code, token->id};
  }
  tokenizer->scheme = NG_SCHEME_PIECES;
  tokenizer->characters = characters;
  tokenizer->character_count = count;
}
