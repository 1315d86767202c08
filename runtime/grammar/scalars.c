/* Steps the matcher's frames for scalars by one byte. A literal or a declared key narrows a span of
 * the sorted literals, much like a walk down a trie. A number is checked against its range
 * (range.h). A string is decoded one character at a time, whether UTF-8 or escaped, and steps its
 * DFA (pattern.h). */
#include "../support/utf8.h"
#include "matcher.h"

enum progress { REFUSED, PARTIAL, COMPLETE };

/* Returns the first literal in the frame's span whose byte at offset `depth` is at least `byte`. */
static uint32_t narrow(const struct ng_frame *frame, size_t depth, int byte) {
  uint32_t low = frame->low;
  for (uint32_t high = frame->high; low < high;) {
    uint32_t middle = low + (high - low) / 2;
    if ((uint8_t)frame->alternative->literals[middle].text[depth] < byte)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static bool step_literal(struct ng_frame *frame, size_t depth, uint8_t byte,
                         const struct ng_key_set *seen) {
  if (!depth)
    frame->high = (uint32_t)frame->alternative->count;
  frame->low = narrow(frame, depth, byte);
  frame->high = narrow(frame, depth, byte + 1);
  while (seen && frame->low < frame->high && ng_has_key(seen, frame->low))
    frame->low++;
  return byte && frame->low < frame->high;
}

enum { ESCAPE_BYTES = 6 }; /* \uXXXX */

/* Finds the UTF-16 code units that a possibly incomplete \u escape can still become. Returns false
 * if the text is no prefix of such an escape. */
static bool read_unit(const char *text, size_t size, struct ng_code_range *units) {
  static const char hex[] = "0123456789abcdefABCDEF";
  *units = (struct ng_code_range){0, 0xFFFF};
  for (size_t at = 2; at < size && at < ESCAPE_BYTES; at++) {
    const char *digit = text[at] ? strchr(hex, text[at]) : NULL;
    if (!digit)
      return false;
    uint32_t unit = 1U << 4 * (ESCAPE_BYTES - 1 - at);
    units->first += (uint32_t)(digit - hex < 16 ? digit - hex : digit - hex - 6) * unit;
    units->last = units->first + unit - 1;
  }
  return (size < 1 || text[0] == '\\') && (size < 2 || text[1] == 'u');
}

static bool intersect(struct ng_code_range *codes, uint32_t first, uint32_t last) {
  codes->first = codes->first > first ? codes->first : first;
  codes->last = codes->last < last ? codes->last : last;
  return codes->first <= codes->last;
}

/* Finds the code points that a possibly incomplete escape can still become. A surrogate is accepted
 * only as half of a pair. */
static enum progress read_escape(const char *text, size_t size, struct ng_code_range *codes) {
  static const char names[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
  if (size == 2 && text[1] != 'u') {
    const char *name = text[1] ? strchr(names, text[1]) : NULL;
    codes->first = codes->last = name ? (uint32_t)meanings[name - names] : 0;
    return name ? COMPLETE : REFUSED;
  }
  if (!read_unit(text, size, codes))
    return REFUSED;
  if (codes->first < 0xD800 || codes->first > 0xDFFF)
    return size == ESCAPE_BYTES ? COMPLETE : PARTIAL;
  struct ng_code_range low = {0xDC00, 0xDFFF};
  if (!ng_is_high_surrogate(codes->first) ||
      (size > ESCAPE_BYTES && !read_unit(text + ESCAPE_BYTES, size - ESCAPE_BYTES, &low)) ||
      !intersect(&low, 0xDC00, 0xDFFF))
    return REFUSED;
  *codes = (struct ng_code_range){ng_join_surrogates(codes->first, low.first),
                                  ng_join_surrogates(codes->last, low.last)};
  return size == 2 * (size_t)ESCAPE_BYTES ? COMPLETE : PARTIAL;
}

/* Finds the code points that a possibly incomplete UTF-8 sequence can still become. Control
 * characters are rejected, since JSON requires them to be escaped. */
static enum progress read_raw(const char *text, size_t size, struct ng_code_range *codes) {
  static const uint32_t lowest[] = {[2] = 0x80, 0x800, 0x10000};
  int32_t code = ng_utf8_decode(text, size).code;
  *codes = (struct ng_code_range){(uint32_t)code, (uint32_t)code};
  if (code != NG_UTF8_CUT)
    return code >= ' ' ? COMPLETE : REFUSED;
  size_t length = ng_utf8_length((uint8_t)*text);
  uint32_t first = (uint8_t)*text & 0x7FU >> length;
  for (size_t at = 1; at < length; at++)
    first = first << 6 | (at < size ? (uint8_t)text[at] & 0x3FU : 0);
  *codes = (struct ng_code_range){first > lowest[length] ? first : lowest[length],
                                  first + (1U << 6 * (length - size)) - 1};
  return PARTIAL;
}

/* Steps a string's DFA by an escape. An incomplete escape is provisional unless it can become a
 * character that JSON must escape. Otherwise a model that wants \n where a digit is required would
 * be allowed its backslash, and would then be forced into \u0030. */
static uint16_t follow_escape(struct ng_frame *frame, struct ng_code_range codes,
                              enum progress progress, struct ng_lengths room) {
  static const struct ng_code_range escaped[] = {{0, 0x1F}, {'"', '"'}, {'\\', '\\'}};
  const struct ng_dfa *dfa = frame->alternative->dfa;
  frame->provisional = progress == PARTIAL;
  for (size_t i = 0; i < sizeof escaped / sizeof *escaped; i++) {
    struct ng_code_range both = codes;
    if (intersect(&both, escaped[i].first, escaped[i].last) &&
        ng_dfa_step(dfa, frame->state, both, room) != NG_UNREACHABLE)
      frame->provisional = false;
  }
  /* It may become a surrogate pair. */
  if (progress == PARTIAL && codes.first <= 0xD800 && codes.last >= 0xD800)
    codes.last = NG_LAST_CODE;
  return ng_dfa_step(dfa, frame->state, codes, room);
}

static bool step_string(struct ng_frame *frame, const char *text, size_t size) {
  const struct ng_alternative *alternative = frame->alternative;
  if (frame->phase != NG_OPEN) {
    frame->character = (uint32_t)size;
    return frame->phase++ == NG_FRESH && text[size - 1] == '"';
  }
  const char *character = text + frame->character;
  if (*character == '"') {
    frame->phase = NG_CLOSED;
    return frame->count >= alternative->least &&
           (!alternative->dfa || !alternative->dfa->distance[frame->state]);
  }
  struct ng_code_range codes;
  size_t length = size - frame->character, count = frame->count + 1;
  struct ng_lengths room = {alternative->least > count ? alternative->least - count : 0,
                            alternative->most - count};
  enum progress progress = (*character == '\\' ? read_escape : read_raw)(character, length, &codes);
  if (progress == REFUSED || frame->count >= alternative->most)
    return false;
  uint16_t next = 0;
  if (alternative->dfa && *character == '\\')
    next = follow_escape(frame, codes, progress, room);
  else if (alternative->dfa)
    next = ng_dfa_step(alternative->dfa, frame->state, codes, room);
  if (progress == COMPLETE) {
    frame->count++;
    frame->character = (uint32_t)size;
    frame->state = next;
  }
  return next != NG_UNREACHABLE;
}

static bool step_number(struct ng_frame *frame, const char *text, size_t size) {
  frame->provisional = !ng_range_allows(frame->alternative->range, text, size, NG_NUMBER_START);
  return !frame->provisional ||
         ng_range_allows(frame->alternative->range, text, size, NG_NUMBER_LENIENT_START);
}

bool ng_step_scalar(struct ng_frame *frame, const char *text, size_t size,
                    const struct ng_key_set *seen) {
  if (frame->alternative->type == NG_JSON_STRING)
    return step_string(frame, text, size);
  if (frame->alternative->type == NG_JSON_NUMBER)
    return step_number(frame, text + frame->start, size - frame->start);
  return step_literal(frame, size - 1 - frame->start, (uint8_t)text[size - 1], seen);
}

bool ng_is_whole(const struct ng_frame *frame, const char *text, size_t size) {
  const struct ng_alternative *alternative = frame->alternative;
  text += frame->start;
  size -= frame->start;
  /* step_literal keeps a frame alive only while some literal starts with its text. */
  NG_ASSERT((alternative->type != NG_JSON_NULL && frame->phase != NG_IN_KEY) ||
            (frame->low < frame->high && frame->high <= alternative->count));
  if (alternative->type == NG_JSON_NULL || frame->phase == NG_IN_KEY)
    return !alternative->literals[frame->low].text[size];
  bool whole = alternative->type == NG_JSON_NUMBER
                   ? ng_range_allows(alternative->range, text, size, NG_NUMBER_WHOLE)
                   : frame->phase == NG_CLOSED;
  return whole && !ng_is_excepted(alternative, text, size);
}

size_t ng_bytes_left(const struct ng_frame *frame, const char *text, size_t size) {
  const struct ng_alternative *alternative = frame->alternative;
  size_t left = SIZE_MAX;
  if (ng_is_whole(frame, text, size))
    return 0;
  if (alternative->type == NG_JSON_NULL) {
    for (size_t i = frame->low; i < frame->high; i++)
      if (strlen(alternative->literals[i].text) < left)
        left = strlen(alternative->literals[i].text);
    return left - (size - frame->start);
  }
  if (alternative->type != NG_JSON_STRING)
    return 1;
  left = alternative->dfa ? alternative->dfa->distance[frame->state] : 0;
  if (frame->count + left < alternative->least)
    left = alternative->least - frame->count;
  return left + (size > frame->character) + 1;
}
