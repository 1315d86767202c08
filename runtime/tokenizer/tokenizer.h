/* The BPE tokenizer. It turns text into the ids that Hugging Face's `tokenizers` would give,
 * using constant tables that the generator lays out in the weights blob. There are three steps:
 *
 *   1. tokenizer.c splits the text at added tokens, such as <|im_start|>, and normalises the rest.
 *   2. words.c pre-tokenizes what lies between them into "words", which no merge crosses.
 *   3. merge.c applies the BPE merges to each word.
 *
 * Text comes as passages, each of which says whether special tokens are recognised in it. That
 * is how a chat template's <|im_end|> becomes one token while the same characters from a user
 * stay text. A token's "spelling" is the bytes that it decodes to. */
#ifndef NG_TOKENIZER_H
#define NG_TOKENIZER_H

#include "../support/buffer.h"

/* How text is pre-tokenized. All but one are byte-level BPE, each with its own regular
 * expression, which words.c lists. */
enum ng_scheme {
  NG_SCHEME_GPT2,
  NG_SCHEME_QWEN2,
  NG_SCHEME_LLAMA3,
  NG_SCHEME_TEKKEN,
  /* SentencePiece BPE. The text is not split into words, merging starts from characters, and a
   * character that is not in the vocabulary falls back to byte tokens. */
  NG_SCHEME_PIECES,
  NG_SCHEME_QWEN35
};

/* Where SentencePiece puts a space before text. Added tokens split a text into segments, and the
 * space goes before none of them, before all, before each that does not start with a space, or
 * before the text's first if that does not start with a space. */
enum ng_prepend {
  NG_PREPEND_NONE,
  NG_PREPEND_ALL,
  NG_PREPEND_IF_LACKING,
  NG_PREPEND_FIRST_IF_LACKING
};

/* Tables for Unicode normalisation (NFC), each sorted for binary search. Hangul is composed by
 * arithmetic and has no entries. */
struct ng_nfc {
  const struct ng_decomposition { int32_t code, parts[4]; /* 0 after the last */ } * decompositions;
  const struct ng_composition { int32_t first, second, result; } * compositions;
  const uint32_t *marks; /* code << 8 | combining class */
  size_t decomposition_count, composition_count, mark_count;
};

/* A node of the trie of all the tokens that ordinary text can spell. Nodes are stored in
 * depth-first order, so a node's first child follows it, and adding its subtree's size skips to
 * its sibling. */
struct ng_trie_node {
  uint32_t size_and_byte; /* (nodes in the subtree, including this one) << 8 | this node's byte */
  int32_t id;             /* the token that ends at this node, or -1 */
};

/* A Unicode code point, and the token that is that one character. */
struct ng_character_id {
  int32_t code, id;
};

/* The classes of characters that the pre-tokenizers' regular expressions distinguish. */
enum ng_class {
  NG_CLASS_OTHER,
  NG_CLASS_LETTER,
  NG_CLASS_NUMBER,
  NG_CLASS_SPACE,
  /* Only Tekken's tables use these three. There, NG_CLASS_LETTER is a letter without case. */
  NG_CLASS_UPPER,
  NG_CLASS_LOWER,
  NG_CLASS_MARK
};
enum { NG_CLASS_BITS = 3 };

/* The `Digits` pre-tokenizer, which runs before the regular expression. It is absent, or splits
 * off each sequence of digits, or splits off each single digit. */
enum ng_digits { NG_DIGITS_KEPT, NG_DIGITS_RUNS, NG_DIGITS_SINGLE };

enum ng_added_flag {
  NG_ADDED_CONTROL = 1,     /* a special token: matched only in passages that allow those */
  NG_ADDED_STRIP_LEFT = 2,  /* `lstrip`: absorbs the white space before it */
  NG_ADDED_STRIP_RIGHT = 4, /* `rstrip`: absorbs the white space after it */
  NG_ADDED_LATE = 8         /* `normalized`: matched after the others, in normalised text */
};

/* An added token, which is matched in the text as a whole before BPE runs. */
struct ng_added {
  int32_t id;
  uint32_t flags;       /* ng_added_flag bits */
  uint32_t start, size; /* the text that it matches, as a range of `spellings` */
};

/* One BPE merge. Its left token is implied by its position in ng_tokenizer.merges. */
struct ng_merge {
  int32_t right;
  uint32_t rank; /* the lowest merges first */
  int32_t result;
};

struct ng_tokenizer {
  size_t count;                   /* of token ids */
  const char *spellings;          /* the tokens' bytes, end to end */
  const uint32_t *spelling_start; /* [count + 1] offsets into `spellings` */
  size_t spelling_bytes;          /* includes the added tokens' texts, which come last */
  const struct ng_trie_node *trie;
  size_t trie_nodes;
  size_t longest; /* the bytes of the longest spelling */
  enum ng_scheme scheme;
  struct ng_nfc nfc; /* empty if text is not normalised */
  enum ng_prepend prepend;
  bool whole_words;  /* `ignore_merges`: a word that is a token is not merged */
  bool dummy_prefix; /* callers put a space before a sequence's first text */
  const struct ng_character_id *characters; /* sorted by code; only for NG_SCHEME_PIECES */
  size_t character_count;
  const int32_t *byte_ids;       /* [256]; -1 where the vocabulary lacks the byte */
  const struct ng_merge *merges; /* sorted by left token, then by right */
  const uint32_t *merge_start;   /* [count + 1]: where each left token's merges start */
  const struct ng_added *added;  /* sorted by text */
  size_t added_count;
  /* Ascending ranges of code points, each as its first code point << NG_CLASS_BITS | its
   * ng_class. */
  const uint32_t *classes;
  size_t class_count;
  enum ng_digits digits;
  int32_t eos; /* ends Needle's answer, or a text to embed; -1 for none */
  int32_t bos; /* starts a raw sequence; -1 for none */
};

/* A piece of text to encode, which need not end in a NUL. The passages of one call are joined
 * before they are tokenized, so a token may span two of them. */
struct ng_passage {
  const char *text; /* valid UTF-8 */
  size_t size;
  bool allow_special; /* whether the spelling of a special token becomes that token */
};

/* A passage for trusted text, such as a template's strings, in which special tokens are
 * recognised. */
static inline struct ng_passage ng_with_specials(const char *text) {
  return (struct ng_passage){text, strlen(text), true};
}

/* A passage for a user's text, in which the spelling of a special token is ordinary text. */
static inline struct ng_passage ng_plain(const char *text) {
  return (struct ng_passage){text, strlen(text), false};
}

/* Encodes the joined passages, and appends their int32_t ids to `ids`. It adds no BOS. If memory
 * runs out, it sets `ids->failed`. */
void ng_encode(const struct ng_tokenizer *tokenizer, const struct ng_passage *passages,
               size_t count, struct ng_buffer *ids);

/* Like ng_encode, for a passage that continues earlier text, so that `prepend` puts no space at
 * its start. */
void ng_encode_inside(const struct ng_tokenizer *tokenizer, struct ng_passage passage,
                      struct ng_buffer *ids);

/* The end of a growing text whose tokens are not yet final. Appending text can change the tokens
 * before it ("Hel" and "lo" may become one), but not those before an added token. A conversation
 * therefore keeps its text from the last added token on, and encodes that again together with
 * what is appended. A tail starts as all zero. If memory runs out, `text.failed` is set. */
struct ng_tail {
  /* `passages` is an array of ng_passage that divides `text`. Their `text` pointers are not
   * used. */
  struct ng_buffer text, passages;
  bool inside; /* the tail continues earlier text, as for ng_encode_inside */
};

/* Replaces the contents of `tail`, which must be initialised, by those of `source`. */
void ng_copy_tail(struct ng_tail *tail, const struct ng_tail *source);

/* Appends copies of the passages to the tail. */
void ng_extend_tail(struct ng_tail *tail, const struct ng_passage *passages, size_t count);

/* Appends the contents of `more` to `tail`. */
void ng_join_tails(struct ng_tail *tail, const struct ng_tail *more);
void ng_free_tail(struct ng_tail *tail);

/* Appends the ids of the whole tail to `ids`, and then drops the text before the tail's last
 * added token. Returns how many ids, at the end of `ids`, encode the text that remains. The next
 * call encodes that text again, so its ids replace those. */
size_t ng_encode_tail(const struct ng_tokenizer *tokenizer, struct ng_tail *tail,
                      struct ng_buffer *ids);

/* Returns the passage without the Unicode white space at its ends, like Python's str.strip(). */
struct ng_passage ng_trim(struct ng_passage passage);

/* Returns a token's bytes, and stores their number. They have no final NUL, and need not be
 * whole UTF-8 characters. An id outside the tokenizer, as in a padded embedding, has no bytes. */
const char *ng_spelling(const struct ng_tokenizer *tokenizer, int32_t id, size_t *size);

/* Returns the id of the added token with exactly this text, or -1. Tokens with NG_ADDED_LATE are
 * not found. */
int32_t ng_find_added(const struct ng_tokenizer *tokenizer, const char *text);

/* Returns the ng_added_flag bits of an added token, and 0 for any other token. */
uint32_t ng_added_flags(const struct ng_tokenizer *tokenizer, int32_t id);

/* nfc.c: appends the text's NFC to `out`, and returns true. Returns false, and appends nothing,
 * if the tables are empty or the text has no character that NFC could change. */
bool ng_normalise(const struct ng_nfc *nfc, const char *text, size_t size, struct ng_buffer *out);

/* words.c: returns the class of the text's first character, and stores that character's length
 * in bytes. `size` must not be 0. */
enum ng_class ng_classify(const struct ng_tokenizer *tokenizer, const char *text, size_t size,
                          size_t *length);

/* words.c: pre-tokenizes a text that has no added tokens, and appends its ids. `scratch` is
 * working memory, which the caller frees. */
void ng_encode_words(const struct ng_tokenizer *tokenizer, const char *text, size_t size,
                     struct ng_buffer *scratch, struct ng_buffer *ids);

/* merge.c: applies BPE to one word, and appends its ids. If memory runs out, it sets
 * `scratch->failed`. */
void ng_encode_word(const struct ng_tokenizer *tokenizer, const char *text, size_t size,
                    struct ng_buffer *scratch, struct ng_buffer *ids);

#endif
