/* The pre-tokenizer: splits text into the "words" that BPE merges stay within, and passes each to
 * merge.c. A tokenizer defines its words by a regular expression. The runtime has no regex engine,
 * so the patterns that are supported are coded by hand here, in word_length(). GPT-2's is:
 *
 *     's|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+
 *
 * Llama 3's, which is also Qwen2's with \p{N} in place of \p{N}{1,3}:
 *
 *     (?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|
 *     \s*[\r\n]+|\s+(?!\S)|\s+
 *
 * Qwen3.5's is Qwen2's with [\p{L}\p{M}] for the letters, so its table classes marks as letters.
 *
 * Mistral's Tekken, where U is [\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}] and W is [\p{Ll}\p{Lm}\p{Lo}\p{M}]:
 *
 *     [^\r\n\p{L}\p{N}]?U*W+|[^\r\n\p{L}\p{N}]?U+W*|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|
 *     \s*[\r\n]+|\s+(?!\S)|\s+
 */
#include "../support/utf8.h"
#include "tokenizer.h"

enum ng_class ng_classify(const struct ng_tokenizer *tokenizer, const char *text, size_t size,
                          size_t *length) {
  struct ng_character character = ng_utf8_decode(text, size);
  size_t low = 0, high = tokenizer->class_count;
  while (high - low > 1) {
    size_t middle = low + (high - low) / 2;
    if ((int32_t)(tokenizer->classes[middle] >> NG_CLASS_BITS) <= character.code)
      low = middle;
    else
      high = middle;
  }
  *length = character.size;
  return (enum ng_class)(tokenizer->classes[low] % (1 << NG_CLASS_BITS));
}

static size_t contraction_length(const char *text, size_t size, bool any_case) {
  static const char *const contractions[] = {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"};
  if (any_case && size >= 3 && memcmp(text, "'\xC5\xBF", 3) == 0) /* a long s folds to s */
    return 3;
  for (size_t i = 0; text[0] == '\'' && i < sizeof contractions / sizeof *contractions; i++) {
    size_t at = 1;
    while (at < size && contractions[i][at] &&
           (text[at] | (any_case ? 0x20 : 0)) == contractions[i][at])
      at++;
    if (!contractions[i][at])
      return at;
  }
  return 0;
}

/* A sequence of characters, as byte offsets into the text. */
struct span {
  size_t last, end; /* where its last character starts, and where it ends */
};

/* Sets of classes. */
enum {
  CASELESS = 1 << NG_CLASS_LETTER | 1 << NG_CLASS_MARK,
  SYMBOLS = 1 << NG_CLASS_OTHER | 1 << NG_CLASS_MARK
};

/* Matches up to `most` characters from the offset `first`, while their class is in the set
 * `kinds`. */
static struct span match_classes(const struct ng_tokenizer *tokenizer, const char *text,
                                 size_t size, size_t first, unsigned kinds, size_t most) {
  struct span span = {first, first};
  for (size_t length = 0;
       most-- && span.end < size &&
       kinds >> ng_classify(tokenizer, text + span.end, size - span.end, &length) & 1;
       span.end += length)
    span.last = span.end;
  return span;
}

static bool is_newline(char byte) {
  return byte == '\r' || byte == '\n';
}

/* Returns the length that Tekken's first two alternatives match, or 0. If no lower-case letter
 * follows the capitals, a regex engine backtracks, and the first alternative ends after the last
 * character that is in both U and W. */
static size_t cased_length(const struct ng_tokenizer *tokenizer, const char *text, size_t size) {
  size_t length = 0, caseless_end = 0;
  enum ng_class kind = ng_classify(tokenizer, text, size, &length);
  size_t first =
      (kind == NG_CLASS_OTHER || kind == NG_CLASS_SPACE) && !is_newline(*text) ? length : 0;
  size_t at = first;
  for (; at < size; at += length) {
    kind = ng_classify(tokenizer, text + at, size - at, &length);
    if (kind == NG_CLASS_LOWER)
      return match_classes(tokenizer, text, size, at, CASELESS | 1 << kind, SIZE_MAX).end;
    if (CASELESS >> kind & 1)
      caseless_end = at + length;
    else if (kind != NG_CLASS_UPPER)
      break;
  }
  if (caseless_end)
    return caseless_end;
  return at > first ? at : 0;
}

/* Returns the length in bytes of the word that the scheme's pattern matches at the start of the
 * text. */
static size_t word_length(const struct ng_tokenizer *tokenizer, const char *text, size_t size) {
  bool newer = tokenizer->scheme != NG_SCHEME_GPT2, tekken = tokenizer->scheme == NG_SCHEME_TEKKEN;
  size_t first =
             tekken ? cased_length(tokenizer, text, size) : contraction_length(text, size, newer),
         length = 0;
  if (first)
    return first;
  enum ng_class kind = ng_classify(tokenizer, text, size, &first);
  enum ng_class next =
      first < size ? ng_classify(tokenizer, text + first, size - first, &length) : kind;
  if (newer && kind == NG_CLASS_NUMBER)
    return match_classes(tokenizer, text, size, 0, 1 << kind,
                         tokenizer->scheme == NG_SCHEME_LLAMA3 ? 3 : 1)
        .end;
  if (newer && next == NG_CLASS_LETTER ? !is_newline(*text)
                                       : *text == ' ' && (!newer || next == NG_CLASS_OTHER))
    kind = next; /* the first character joins what follows it */
  else
    first = 0;
  struct span span = match_classes(tokenizer, text, size, first,
                                   kind == NG_CLASS_OTHER ? SYMBOLS : 1 << kind, SIZE_MAX);
  while (newer && kind == NG_CLASS_OTHER && span.end < size &&
         (is_newline(text[span.end]) || (tekken && text[span.end] == '/')))
    span.end++;
  for (size_t end = span.end; newer && kind == NG_CLASS_SPACE && end; end--)
    if (is_newline(text[end - 1]))
      return end;
  /* A run of white space leaves its last character to the next word. */
  return kind == NG_CLASS_SPACE && span.end < size && span.last ? span.last : span.end;
}

/* Returns the token that spells exactly this word, or -1. */
static int32_t find_whole(const struct ng_tokenizer *tokenizer, const char *text, size_t size) {
  const struct ng_trie_node *node = tokenizer->trie, *end = node + tokenizer->trie_nodes;
  while (node < end) {
    if ((uint8_t)node->size_and_byte != (uint8_t)*text) {
      node += node->size_and_byte >> 8;
    } else if (--size) {
      end = node + (node->size_and_byte >> 8);
      node++, text++;
    } else {
      return node->id;
    }
  }
  return -1;
}

/* Applies the `Digits` pre-tokenizer: returns the length of the text's first segment, which has
 * either only digits or none. */
static size_t segment_length(const struct ng_tokenizer *tokenizer, const char *text, size_t size) {
  if (tokenizer->digits == NG_DIGITS_KEPT)
    return size;
  size_t end = 0, length = 0;
  bool number = ng_classify(tokenizer, text, size, &end) == NG_CLASS_NUMBER;
  if (number && tokenizer->digits == NG_DIGITS_SINGLE)
    return end;
  while (end < size &&
         (ng_classify(tokenizer, text + end, size - end, &length) == NG_CLASS_NUMBER) == number)
    end += length;
  return end;
}

void ng_encode_words(const struct ng_tokenizer *tokenizer, const char *text, size_t size,
                     struct ng_buffer *scratch, struct ng_buffer *ids) {
  if (tokenizer->scheme == NG_SCHEME_PIECES) {
    if (size)
      ng_encode_word(tokenizer, text, size, scratch, ids);
    return;
  }
  for (size_t at = 0; at < size;) {
    size_t end = at + segment_length(tokenizer, text + at, size - at);
    while (at < end) {
      size_t length = word_length(tokenizer, text + at, end - at);
      int32_t whole = tokenizer->whole_words ? find_whole(tokenizer, text + at, length) : -1;
      if (whole >= 0)
        ng_buffer_append(ids, &whole, sizeof whole);
      else
        ng_encode_word(tokenizer, text + at, length, scratch, ids);
      at += length;
    }
  }
}
