/* The last step of encoding: BPE on one word. The word starts as a linked list with a symbol for
 * each byte, or for SentencePiece each character. A heap holds the adjacent pairs that can
 * merge, lowest rank first and then leftmost. The cost is O(n log n), which matters because
 * SentencePiece treats a whole text as one word. */
#include "../support/heap.h"
#include "../support/utf8.h"
#include "tokenizer.h"

struct symbol {
  int32_t id;             /* -1 once merged into its left neighbour */
  int32_t previous, next; /* -1 at the ends */
};

/* Returns the merge of the symbol at `at` with its right neighbour, or NULL. */
static const struct ng_merge *find_merge(const struct ng_tokenizer *tokenizer,
                                         const struct symbol *symbols, int32_t at) {
  if (at < 0 || symbols[at].id < 0 || symbols[at].next < 0)
    return NULL;
  int32_t left = symbols[at].id, right = symbols[symbols[at].next].id;
  uint32_t low = tokenizer->merge_start[left], high = tokenizer->merge_start[left + 1];
  while (low < high) {
    uint32_t middle = low + (high - low) / 2;
    if (tokenizer->merges[middle].right == right)
      return &tokenizer->merges[middle];
    if (tokenizer->merges[middle].right < right)
      low = middle + 1;
    else
      high = middle;
  }
  return NULL;
}

static void push_pair(const struct ng_tokenizer *tokenizer, const struct symbol *symbols,
                      int32_t at, struct ng_heap *pairs) {
  const struct ng_merge *merge = find_merge(tokenizer, symbols, at);
  if (merge)
    ng_heap_push(pairs, (uint64_t)merge->rank << 32 | (uint32_t)at);
}

static int32_t find_character(const struct ng_tokenizer *tokenizer, int32_t code) {
  for (size_t low = 0, high = tokenizer->character_count; low < high;) {
    size_t middle = low + (high - low) / 2;
    if (tokenizer->characters[middle].code == code)
      return tokenizer->characters[middle].id;
    if (tokenizer->characters[middle].code < code)
      low = middle + 1;
    else
      high = middle;
  }
  return -1;
}

void ng_encode_word(const struct ng_tokenizer *tokenizer, const char *text, size_t size,
                    struct ng_buffer *scratch, struct ng_buffer *ids) {
  /* Each merge pops one pair and pushes at most two, so the heap never holds over 2 * size. */
  if (!ng_buffer_reserve(scratch, size * (2 * sizeof(uint64_t) + sizeof(struct symbol))))
    return;
  struct ng_heap pairs = {scratch->data, 0};
  struct symbol *symbols = (struct symbol *)(pairs.keys + 2 * size);
  int32_t count = 0;
  for (size_t i = 0; i < size; i++) {
    struct ng_character character = ng_utf8_decode(text + i, size - i);
    int32_t id = find_character(tokenizer, character.code);
    if (id >= 0)
      i += character.size - 1;
    else
      id = tokenizer->byte_ids[(uint8_t)text[i]];
    if (id < 0)
      continue; /* as `tokenizers` does where there is no unknown token */
    symbols[count] = (struct symbol){id, count - 1, count + 1};
    count++;
  }
  if (!count)
    return;
  symbols[count - 1].next = -1;
  for (int32_t at = 0; at < count; at++)
    push_pair(tokenizer, symbols, at, &pairs);
  while (pairs.count) {
    uint64_t pair = ng_heap_pop(&pairs);
    int32_t at = (int32_t)(pair & UINT32_MAX);
    const struct ng_merge *merge = find_merge(tokenizer, symbols, at);
    if (!merge || merge->rank != pair >> 32)
      continue; /* one of the two has merged since */
    struct symbol *left = &symbols[at], *right = &symbols[left->next];
    left->id = merge->result;
    left->next = right->next;
    right->id = -1;
    if (left->next >= 0)
      symbols[left->next].previous = at;
    push_pair(tokenizer, symbols, left->previous, &pairs);
    push_pair(tokenizer, symbols, at, &pairs);
  }
  for (int32_t at = 0; at >= 0; at = symbols[at].next)
    ng_buffer_append(ids, &symbols[at].id, sizeof symbols[at].id);
}
