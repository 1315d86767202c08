/* Strict UTF-8: no overlong forms, no surrogates, nothing past U+10FFFF. */
#ifndef NG_UTF8_H
#define NG_UTF8_H

#include "libc.h"

enum { NG_UTF8_INVALID = -1, NG_UTF8_CUT = -2 };

#define NG_UTF8_REPLACEMENT "\xEF\xBF\xBD"

struct ng_character {
  int32_t code;  /* the code point, or one of the two above */
  uint32_t size; /* at least 1; for bad text, the bytes that one U+FFFD replaces */
};

/* Reads the first character of `size` > 0 bytes. */
struct ng_character ng_utf8_decode(const char *text, size_t size);

/* Writes up to four bytes, and returns how many. */
size_t ng_utf8_encode(uint32_t code, char *out);

/* The length of the longest valid start of the text. */
size_t ng_utf8_valid(const char *text, size_t size);

/* The length of the byte order mark that the text starts with: 3 or 0. */
size_t ng_utf8_bom(const char *text, size_t size);

/* Removes in place what an editor adds to a text: a byte order mark, CR before LF, and the last
 * line's end. */
char *ng_tidy_text(char *text);

/* Of a character of several bytes, by its first. */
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
