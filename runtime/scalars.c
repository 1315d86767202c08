/* One byte of a literal, a number or a string. */
#include "matcher.h"
#include "utf8.h"

enum progress { REFUSED, PARTIAL, COMPLETE };

/* The first literal in the frame's range whose next byte is at least `byte`. */
static uint32_t narrow(const struct ng_frame *frame, size_t depth, int byte) {
  uint32_t low = frame->low;
  for (uint32_t high = frame->high; low < high;) {
    uint32_t middle = low + (high - low) / 2;
    if ((uint8_t)frame->form->literals[middle].text[depth] < byte)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static bool step_literal(struct ng_frame *frame, size_t depth, uint8_t byte,
                         const struct ng_key_set *seen) {
  if (!depth)
    frame->high = (uint32_t)frame->form->count;
  frame->low = narrow(frame, depth, byte);
  frame->high = narrow(frame, depth, byte + 1);
  while (seen && frame->low < frame->high && ng_has_key(seen, frame->low))
    frame->low++;
  return byte && frame->low < frame->high;
}

/* These two find the codes that a character may still become. A \u escape stands for one code, so
 * the characters past U+FFFF must be written as they are. */
static enum progress read_escape(const char *text, size_t size, struct ng_codes *codes) {
  static const char names[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t",
                    hex[] = "0123456789abcdefABCDEF";
  *codes = (struct ng_codes){0, 0xFFFF};
  if (size == 2 && text[1] != 'u') {
    const char *name = text[1] ? strchr(names, text[1]) : NULL;
    codes->first = codes->last = name ? (uint32_t)meanings[name - names] : 0;
    return name ? COMPLETE : REFUSED;
  }
  for (size_t at = 2; at < size; at++) {
    const char *digit = text[at] ? strchr(hex, text[at]) : NULL;
    if (!digit)
      return REFUSED;
    uint32_t unit = 1U << 4 * (5 - at);
    codes->first += (uint32_t)(digit - hex < 16 ? digit - hex : digit - hex - 6) * unit;
    codes->last = codes->first + unit - 1;
  }
  return codes->first >= 0xD800 && codes->last <= 0xDFFF ? REFUSED : size == 6 ? COMPLETE : PARTIAL;
}

static enum progress read_raw(const char *text, size_t size, struct ng_codes *codes) {
  static const uint32_t lowest[] = {[2] = 0x80, 0x800, 0x10000};
  int32_t code = ng_utf8_decode(text, size).code;
  *codes = (struct ng_codes){(uint32_t)code, (uint32_t)code};
  if (code != NG_UTF8_CUT)
    return code >= ' ' ? COMPLETE : REFUSED;
  size_t length = (uint8_t)*text < 0xE0 ? 2 : (uint8_t)*text < 0xF0 ? 3 : 4;
  uint32_t first = (uint8_t)*text & 0x7FU >> length;
  for (size_t at = 1; at < length; at++)
    first = first << 6 | (at < size ? (uint8_t)text[at] & 0x3FU : 0);
  *codes = (struct ng_codes){first > lowest[length] ? first : lowest[length],
                             first + (1U << 6 * (length - size)) - 1};
  return PARTIAL;
}

/* Under a pattern, only what JSON must escape may be: a model that wants a new line where a digit
 * is due should not be led into \u0030. */
static uint16_t follow_escape(const struct ng_frame *frame, struct ng_codes codes, size_t size,
                              struct ng_lengths room) {
  static const struct ng_codes escaped[] = {{0, 0x1F}, {'"', '"'}, {'\\', '\\'}};
  uint16_t next = NG_NEVER;
  for (size_t i = 0;
       i < (size == 1 || (size == 2 && codes.first == codes.last) ? 3U : 1U) && next == NG_NEVER;
       i++) {
    struct ng_codes both = {codes.first > escaped[i].first ? codes.first : escaped[i].first,
                            codes.last < escaped[i].last ? codes.last : escaped[i].last};
    if (both.first <= both.last)
      next = ng_follow(frame->form->automaton, frame->state, both, room);
  }
  return next;
}

static bool step_string(struct ng_frame *frame, const char *text, size_t size) {
  const struct ng_form *form = frame->form;
  if (frame->phase != NG_OPEN) {
    frame->character = (uint32_t)size;
    return frame->phase++ == NG_FRESH && text[size - 1] == '"';
  }
  const char *character = text + frame->character;
  if (*character == '"') {
    frame->phase = NG_CLOSED;
    return frame->count >= form->least &&
           (!form->automaton || !form->automaton->distance[frame->state]);
  }
  struct ng_codes codes;
  size_t length = size - frame->character, count = frame->count + 1;
  struct ng_lengths room = {form->least > count ? form->least - count : 0, form->most - count};
  enum progress progress = (*character == '\\' ? read_escape : read_raw)(character, length, &codes);
  if (progress == REFUSED || frame->count >= form->most)
    return false;
  uint16_t next = !form->automaton     ? 0
                  : *character == '\\' ? follow_escape(frame, codes, length, room)
                                       : ng_follow(form->automaton, frame->state, codes, room);
  if (progress == COMPLETE) {
    frame->count++;
    frame->character = (uint32_t)size;
    frame->state = next;
  }
  return next != NG_NEVER;
}

bool ng_step_scalar(struct ng_frame *frame, const char *text, size_t size,
                    const struct ng_key_set *seen) {
  if (frame->form->type == NG_JSON_STRING)
    return step_string(frame, text, size);
  if (frame->form->type == NG_JSON_NUMBER)
    return ng_range_allows(frame->form->range, text + frame->start, size - frame->start, false);
  return step_literal(frame, size - 1 - frame->start, (uint8_t)text[size - 1], seen);
}

bool ng_is_whole(const struct ng_frame *frame, const char *text, size_t size) {
  if (frame->form->type == NG_JSON_NUMBER)
    return ng_range_allows(frame->form->range, text + frame->start, size - frame->start, true);
  if (frame->form->type == NG_JSON_NULL || frame->phase == NG_IN_KEY)
    return !frame->form->literals[frame->low].text[size - frame->start];
  return frame->phase == NG_CLOSED;
}
