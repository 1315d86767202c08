/* Text to token ids, over constant tables that the generator lays out in the weights blob.
 *
 * Text is cut at added tokens (tokenizer.c), the rest into words (words.c), and each word's bytes
 * are merged into tokens (merge.c). */
#ifndef NG_TOKENIZER_H
#define NG_TOKENIZER_H

#include "../support/buffer.h"

enum ng_scheme {
  NG_SCHEME_GPT2, /* words of a pattern, whose bytes merge; words.c has these four */
  NG_SCHEME_QWEN2,
  NG_SCHEME_LLAMA3,
  NG_SCHEME_TEKKEN,
  NG_SCHEME_PIECES /* SentencePiece: no words; characters merge, and others fall back to bytes */
};

/* Which stretches between added tokens get a space before them. */
enum ng_prepend {
  NG_PREPEND_NONE,
  NG_PREPEND_ALL,
  NG_PREPEND_IF_LACKING,
  NG_PREPEND_FIRST_IF_LACKING
};

/* Tables for Unicode's NFC, each in ascending order. Hangul needs none. */
struct ng_nfc {
  const struct ng_decomposition { int32_t code, parts[4]; /* 0 after the last */ } * decompositions;
  const struct ng_composition { int32_t first, second, result; } * compositions;
  const uint32_t *marks; /* code << 8 | combining class */
  size_t decomposition_count, composition_count, mark_count;
};

/* The tokens that text can spell, as a tree of bytes in depth-first order. */
struct ng_trie_node {
  uint32_t size_and_byte; /* the nodes of its subtree, itself too, << 8 | its byte */
  int32_t id;             /* -1 for none */
};

struct ng_character_id {
  int32_t code, id;
};

enum ng_class {
  NG_CLASS_OTHER,
  NG_CLASS_LETTER,
  NG_CLASS_NUMBER,
  NG_CLASS_SPACE,
  NG_CLASS_UPPER, /* Tekken alone tells these three from other letters and other characters */
  NG_CLASS_LOWER,
  NG_CLASS_MARK
};
enum { NG_CLASS_BITS = 3 };

/* Whether numbers are cut out before words are: not, as runs, or digit by digit. */
enum ng_digits { NG_DIGITS_KEPT, NG_DIGITS_RUNS, NG_DIGITS_SINGLE };

enum ng_added_flag {
  NG_ADDED_CONTROL = 1,     /* a marker, which a user's text cannot spell */
  NG_ADDED_STRIP_LEFT = 2,  /* takes the white space before it */
  NG_ADDED_STRIP_RIGHT = 4, /* takes the white space after it */
  NG_ADDED_LATE = 8         /* matched only in what the others leave */
};

struct ng_added {
  int32_t id;
  uint32_t flags;
  uint32_t start, size; /* among the spellings: the text that stands for it */
};

struct ng_merge {
  int32_t right;
  uint32_t rank; /* the lowest merges first */
  int32_t result;
};

struct ng_tokenizer {
  size_t count;
  const char *spellings;          /* the tokens' bytes, end to end */
  const uint32_t *spelling_start; /* [count + 1] */
  size_t spelling_bytes;          /* with those of the added tokens, which follow */
  const struct ng_trie_node *trie;
  size_t trie_nodes;
  size_t longest; /* spelling, in bytes */
  enum ng_scheme scheme;
  struct ng_nfc nfc; /* empty if text is not normalised */
  enum ng_prepend prepend;
  bool whole_words;                         /* a word that is a token needs no merges */
  bool dummy_prefix;                        /* a text starts with a space */
  const struct ng_character_id *characters; /* by code; for pieces */
  size_t character_count;
  const int32_t *byte_ids;       /* [256]; -1 where the vocabulary lacks the byte */
  const struct ng_merge *merges; /* by left token, then by right */
  const uint32_t *merge_start;   /* [count + 1], by left token */
  const struct ng_added *added;  /* by spelling */
  size_t added_count;
  const uint32_t *classes; /* ascending: a run's first code point << NG_CLASS_BITS | its ng_class */
  size_t class_count;
  enum ng_digits digits;
  int32_t eos; /* -1 if the tokenizer names none */
  int32_t bos; /* starts a raw sequence; -1 for none */
};

/* Parts are joined before they are cut into tokens, so a word may span two. */
struct ng_passage {
  const char *text; /* valid UTF-8 */
  size_t size;
  bool allow_special; /* whether control markers in it are tokens */
};

static inline struct ng_passage ng_with_specials(const char *text) {
  return (struct ng_passage){text, strlen(text), true};
}

static inline struct ng_passage ng_plain(const char *text) {
  return (struct ng_passage){text, strlen(text), false};
}

/* Appends int32_t ids to `ids`, or sets its `failed`. */
void ng_encode(const struct ng_tokenizer *tokenizer, const struct ng_passage *passages,
               size_t count, struct ng_buffer *ids);

/* The same for a passage that goes on from other text, so that no space is put before it. */
void ng_encode_inside(const struct ng_tokenizer *tokenizer, struct ng_passage passage,
                      struct ng_buffer *ids);

/* The end of a text that grows, from its last added token on. What comes next may change the ids of
 * this much, so it is encoded again with that. Starts as all zero. */
struct ng_tail {
  struct ng_buffer text, passages; /* of the passages, only the sizes and `markers` count */
  bool inside;                     /* it goes on from other text, so no space is put before it */
};

void ng_copy_tail(struct ng_tail *tail, const struct ng_tail *source);
void ng_extend_tail(struct ng_tail *tail, const struct ng_passage *passages, size_t count);
void ng_join_tails(struct ng_tail *tail, const struct ng_tail *more);
void ng_free_tail(struct ng_tail *tail);

/* As ng_encode, and then cuts the tail at its last added token. Returns how many of the last ids
 * stand for what is left of it. */
size_t ng_encode_tail(const struct ng_tokenizer *tokenizer, struct ng_tail *tail,
                      struct ng_buffer *ids);

/* Without the white space at its ends, as Python's str.strip has it. */
struct ng_passage ng_trim(struct ng_passage passage);

/* A token's bytes, which need not be whole characters. An id past the tokenizer's has none. */
const char *ng_spelling(const struct ng_tokenizer *tokenizer, int32_t id, size_t *size);

/* The added token with this spelling, or -1. */
int32_t ng_find_added(const struct ng_tokenizer *tokenizer, const char *text);

/* The flags of an added token; 0 for any other. */
uint32_t ng_added_flags(const struct ng_tokenizer *tokenizer, int32_t id);

/* nfc.c: whether NFC changes the text; if so, appends its form to `out`. */
bool ng_normalise(const struct ng_nfc *nfc, const char *text, size_t size, struct ng_buffer *out);

/* words.c: the class of the first character of `size` > 0 bytes; stores its length. */
enum ng_class ng_classify(const struct ng_tokenizer *tokenizer, const char *text, size_t size,
                          size_t *length);

/* words.c: appends the ids of a text that has no added token. */
void ng_encode_words(const struct ng_tokenizer *tokenizer, const char *text, size_t size,
                     struct ng_buffer *scratch, struct ng_buffer *ids);

/* merge.c: appends the ids of one word. */
void ng_encode_word(const struct ng_tokenizer *tokenizer, const char *text, size_t size,
                    struct ng_buffer *scratch, struct ng_buffer *ids);

#endif
