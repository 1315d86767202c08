/* Classes of ASCII bytes. Unlike those of <ctype.h>, they are the same in every locale. */
#ifndef NG_ASCII_H
#define NG_ASCII_H

#include "libc.h"

/* Whether the byte is one of the characters of `set`. Unlike with strchr, a NUL never is. */
static inline bool ng_is_among(char byte, const char *set) {
  return byte && strchr(set, byte);
}

static inline bool ng_is_blank(char byte) {
  return byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r';
}

static inline bool ng_is_digit(char byte) {
  return byte >= '0' && byte <= '9';
}

static inline bool ng_is_letter(char byte) {
  return (byte | ' ') >= 'a' && (byte | ' ') <= 'z';
}

static inline char ng_lower(char byte) {
  return (char)(ng_is_letter(byte) ? byte | ' ' : byte);
}

/* Returns how many digits the text starts with. */
static inline size_t ng_count_digits(const char *text) {
  return strspn(text, "0123456789");
}

/* Returns how many letters the text starts with. */
static inline size_t ng_count_letters(const char *text) {
  size_t count = 0;
  while (ng_is_letter(text[count]))
    count++;
  return count;
}

#endif
