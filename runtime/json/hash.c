/* Hashes JSON text by its value, without building a tree: 1 equals 1.0, "a" equals "\u0061", and
 * the members of an object have no order. Constrained decoding uses it to compare values for
 * `uniqueItems` and `enum`. */
#include "../support/hash.h"
#include "../support/utf8.h"
#include "json.h"

struct text {
  const char *at, *end;
};

static bool is_next(const struct text *text, const char *set) {
  return text->at < text->end && strchr(set, *text->at);
}

static uint32_t read_escape(struct text *text) {
  static const char names[] = "bfnrt", meanings[] = "\b\f\n\r\t";
  char name = *text->at++, digits[5] = {0};
  if (name != 'u')
    return (uint32_t)(strchr(names, name) ? meanings[strchr(names, name) - names] : name);
  memcpy(digits, text->at, 4);
  text->at += 4;
  uint32_t code = (uint32_t)strtoul(digits, NULL, 16);
  if (!ng_is_high_surrogate(code))
    return code;
  text->at++;
  return ng_join_surrogates(code, read_escape(text));
}

static uint64_t hash_string(struct text *text) {
  uint64_t hash = '"';
  for (text->at++; *text->at != '"';) {
    struct ng_character character = ng_utf8_decode(text->at, (size_t)(text->end - text->at));
    text->at += character.size;
    hash = ng_mix(hash, character.code == '\\' ? read_escape(text) : (uint32_t)character.code);
  }
  text->at++;
  return hash;
}

/* Hashes a number's sign, its power of ten, and its first 15 significant digits, which are as
 * many as a double is sure to keep. */
static uint64_t hash_number(struct text *text) {
  uint64_t digits = 0, power = 0, exponent = 0;
  bool negative = is_next(text, "-"), fraction = false;
  for (text->at += negative; is_next(text, "0123456789."); text->at++) {
    bool point = *text->at == '.', room = digits < 100000000000000U;
    fraction |= point;
    digits = room && !point ? digits * 10 + (uint64_t)(*text->at - '0') : digits;
    power += point ? 0 : (uint64_t)!room - fraction;
  }
  bool down = false;
  for (; is_next(text, "eE+-"); text->at++)
    down = *text->at == '-';
  for (; is_next(text, "0123456789"); text->at++)
    exponent = exponent * 10 + (uint64_t)(*text->at - '0');
  for (; digits && digits % 10 == 0; digits /= 10)
    power++;
  return digits ? ng_mix(ng_mix(negative, digits), down ? power - exponent : power + exponent) : 0;
}

static void skip_separators(struct text *text) {
  while (is_next(text, " ,:"))
    text->at++;
}

static uint64_t hash_value(struct text *text) {
  skip_separators(text);
  char first = *text->at;
  if (first == '"')
    return hash_string(text);
  if (strchr("tfn", first)) {
    text->at += first == 'f' ? 5 : 4;
    return (uint64_t)first;
  }
  if (first != '[' && first != '{')
    return hash_number(text);
  uint64_t hash = (uint64_t)first;
  for (text->at++; !is_next(text, "]}");) {
    uint64_t item = hash_value(text);
    hash = first == '[' ? ng_mix(hash, item) : hash + ng_mix(ng_mix(0, item), hash_value(text));
  }
  text->at++;
  return hash;
}

uint64_t ng_json_hash(const char *text, size_t size) {
  return hash_value(&(struct text){text, text + size});
}
