/* Cuts text into the words that merges stay within. The rule is GPT-2's pattern, written out:
 *
 *     's|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+
 */
#include "tokenizer.h"
#include "utf8.h"

enum ng_class ng_classify(const struct ng_tokenizer *tokenizer, const char *text, size_t size,
                          size_t *length) {
  struct ng_character character = ng_utf8_decode(text, size);
  size_t low = 0, high = tokenizer->class_count;
  while (high - low > 1) {
    size_t middle = low + (high - low) / 2;
    if ((int32_t)(tokenizer->classes[middle] >> 2) <= character.code)
      low = middle;
    else
      high = middle;
  }
  *length = character.size;
  return (enum ng_class)(tokenizer->classes[low] & 3);
}

static size_t contraction_length(const char *text, size_t size) {
  static const char *const contractions[] = {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"};
  for (size_t i = 0; text[0] == '\'' && i < sizeof contractions / sizeof *contractions; i++) {
    size_t length = strlen(contractions[i]);
    if (length <= size && memcmp(text, contractions[i], length) == 0)
      return length;
  }
  return 0;
}

static size_t word_length(const struct ng_tokenizer *tokenizer, const char *text, size_t size) {
  size_t end = contraction_length(text, size), length = 0, last = 0;
  if (end)
    return end;
  end = text[0] == ' ' && size > 1; /* a space joins whatever follows it */
  enum ng_class kind = ng_classify(tokenizer, text + end, size - end, &length);
  while (end < size && ng_classify(tokenizer, text + end, size - end, &length) == kind) {
    last = end;
    end += length;
  }
  /* A run of white space leaves its last character to the next word. */
  return kind == NG_CLASS_SPACE && end < size && last ? last : end;
}

/* The length of the first stretch that is all number or has none. */
static size_t stretch_length(const struct ng_tokenizer *tokenizer, const char *text, size_t size) {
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
    size_t end = at + stretch_length(tokenizer, text + at, size - at);
    while (at < end) {
      size_t length = word_length(tokenizer, text + at, end - at);
      ng_encode_word(tokenizer, text + at, length, scratch, ids);
      at += length;
    }
  }
}
