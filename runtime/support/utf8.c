/* UTF-8 decoding and encoding, as utf8.h describes. */
#include "utf8.h"

struct ng_character ng_utf8_decode(const char *text, size_t size) {
  const uint8_t *bytes = (const uint8_t *)text;
  uint8_t lead = bytes[0];
  if (lead < 0x80)
    return (struct ng_character){lead, 1};
  if (lead < 0xC2 || lead > 0xF4)
    return (struct ng_character){NG_UTF8_INVALID, 1};
  uint32_t length = ng_utf8_length(lead);
  /* Narrowing the second byte's range rules out overlong encodings, surrogates, and code points
   * past U+10FFFF. */
  int low = 0x80 + 0x20 * (lead == 0xE0) + 0x10 * (lead == 0xF0);
  int high = 0xBF - 0x20 * (lead == 0xED) - 0x30 * (lead == 0xF4);
  int32_t code = lead & (0x7F >> length);
  for (uint32_t i = 1; i < length; i++, low = 0x80, high = 0xBF) {
    if (i == size)
      return (struct ng_character){NG_UTF8_CUT, i};
    if (bytes[i] < low || bytes[i] > high)
      return (struct ng_character){NG_UTF8_INVALID, i};
    code = code << 6 | (bytes[i] & 0x3F);
  }
  return (struct ng_character){code, length};
}

size_t ng_utf8_encode(uint32_t code, char *out) {
  size_t length = 1U + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  for (size_t i = length - 1; i > 0; i--, code >>= 6)
    out[i] = (char)(0x80 | (code & 0x3F));
  out[0] = (char)(length == 1 ? code : 0xF00U >> length | code);
  return length;
}

size_t ng_utf8_valid(const char *text, size_t size) {
  size_t at = 0;
  while (at < size) {
    struct ng_character character = ng_utf8_decode(text + at, size - at);
    if (character.code < 0)
      break;
    at += character.size;
  }
  return at;
}

size_t ng_utf8_bom(const char *text, size_t size) {
  return size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
}

char *ng_tidy_text(char *text) {
  size_t size = 0;
  for (const char *at = text + ng_utf8_bom(text, strlen(text)); *at; at++)
    if (*at != '\r' || at[1] != '\n')
      text[size++] = *at;
  while (size && text[size - 1] == '\n')
    size--;
  text[size] = 0;
  return text;
}
