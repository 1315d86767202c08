/* Builds the vocabulary's trie as a flat array. Each node holds the size of its subtree, so that
 * when a grammar rejects a byte, the walk can skip every token that starts that way. */
#include "vocabulary.h"

struct trie {
  struct ng_trie_node *nodes;
  size_t count;
};

/* Adds the nodes for sorted tokens that share `depth` bytes and are all longer than that. A second
 * token with the same spelling gets a leaf of its own, beside the first. */
static void add_nodes(struct trie *trie, const struct token *token, const struct token *end,
                      size_t depth) {
  while (token < end) {
    uint8_t byte = (uint8_t)token->bytes[depth];
    size_t at = trie->count;
    PUSH(trie->nodes, trie->count) =
        (struct ng_trie_node){0, token->size == depth + 1 ? token++->id : -1};
    const struct token *last = token;
    while (last < end && last->size > depth + 1 && (uint8_t)last->bytes[depth] == byte)
      last++;
    add_nodes(trie, token, last, depth + 1);
    trie->nodes[at].size_and_byte = (uint32_t)(trie->count - at) << 8 | byte;
    token = last;
  }
}

const struct ng_trie_node *make_trie(const struct ng_tokenizer *tokenizer, size_t *count) {
  bool *control = allocate(tokenizer->count, sizeof *control);
  struct tokens tokens = {0};
  struct trie trie = {0};
  for (size_t i = 0; i < tokenizer->added_count; i++)
    control[tokenizer->added[i].id] = tokenizer->added[i].flags & NG_ADDED_CONTROL;
  for (int32_t id = 0; (size_t)id < tokenizer->count; id++) {
    struct token token = {.id = id};
    token.bytes = ng_spelling(tokenizer, id, &token.size);
    if (token.size && !control[id])
      PUSH(tokens.items, tokens.count) = token;
  }
  sort_tokens(&tokens);
  if (tokens.count)
    add_nodes(&trie, tokens.items, tokens.items + tokens.count, 0);
  if (trie.count >> 24)
    fail("the vocabulary has %zu distinct prefixes, past the limit of 16 million", trie.count);
  *count = trie.count;
  return trie.nodes;
}
