/* UTF-8 decoding and encoding. Decoding is strict: overlong encodings, surrogates and code
 * points past U+10FFFF are invalid. */
#ifndef NG_UTF8_H
#define NG_UTF8_H

#include "libc.h"

/* Errors of decoding. NG_UTF8_CUT means that the text ends inside a character that is valid so
 * far, as a token's bytes may. */
enum { NG_UTF8_INVALID = -1, NG_UTF8_CUT = -2 };

#define NG_UTF8_REPLACEMENT "\xEF\xBF\xBD"

struct ng_character {
  int32_t code;  /* the code point, NG_UTF8_INVALID or NG_UTF8_CUT */
  uint32_t size; /* at least 1; for bad text, the bytes that one U+FFFD replaces */
};

/* Decodes the first character of the text. `size` must not be 0. */
struct ng_character ng_utf8_decode(const char *text, size_t size);

/* Writes a code point as one to four bytes, without a NUL, and returns their number. */
size_t ng_utf8_encode(uint32_t code, char *out);

/* Returns the length of the text's longest prefix that is valid UTF-8. */
size_t ng_utf8_valid(const char *text, size_t size);

/* The length of the byte order mark that the text starts with: 3 or 0. */
size_t ng_utf8_bom(const char *text, size_t size);

/* Removes in place what an editor may add to a text file: a byte order mark, CR before LF, and
 * newlines at the end. Returns `text`. */
char *ng_tidy_text(char *text);

/* Returns the length of a multi-byte character, given its first byte. */
static inline uint32_t ng_utf8_length(uint8_t lead) {
  return 2U + (lead >= 0xE0) + (lead >= 0xF0);
}

/* JSON escapes a character past U+FFFF as UTF-16's pair of surrogates. */
static inline bool ng_is_high_surrogate(uint32_t code) {
  return code >= 0xD800 && code < 0xDC00;
}

static inline uint32_t ng_join_surrogates(uint32_t high, uint32_t low) {
  return 0x10000 + ((high & 0x3FF) << 10 | (low & 0x3FF));
}

#endif
