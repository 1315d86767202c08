/* Unicode Normalization Form C, which tokenizers such as Qwen's apply before BPE. It decomposes
 * each character, sorts each sequence of combining marks by combining class, and composes what
 * it can. tokenizer.c calls it, with tables from generator/import/tokenizer/unicode.c. */
#include "../support/utf8.h"
#include "tokenizer.h"

/* The constants of Unicode's arithmetic for composing Hangul syllables. */
enum {
  SYLLABLES = 0xAC00,
  SYLLABLE_COUNT = 11172,
  LEADS = 0x1100,
  VOWELS = 0x1161,
  TAILS = 0x11A7,
  LEAD_COUNT = 19,
  VOWEL_COUNT = 21,
  TAIL_COUNT = 28
};

/* A character is kept as combining class << 56 | position << 24 | code point. The position makes
 * qsort stable. */
#define CLASS(key) ((unsigned)((key) >> 56))
#define CODE(key) ((int32_t)((key)&0xFFFFFF))

static int by_code(const void *key, const void *entry) {
  return *(const int32_t *)key - *(const int32_t *)entry;
}

static int by_mark(const void *key, const void *entry) {
  return *(const int32_t *)key - (int32_t)(*(const uint32_t *)entry >> 8);
}

static int by_pair(const void *key, const void *entry) {
  const struct ng_composition *a = key, *b = entry;
  return a->first != b->first ? a->first - b->first : a->second - b->second;
}

static int by_key(const void *a, const void *b) {
  return (*(const uint64_t *)a > *(const uint64_t *)b) -
         (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void add(const struct ng_nfc *nfc, struct ng_buffer *keys, int32_t code) {
  const uint32_t *mark = bsearch(&code, nfc->marks, nfc->mark_count, sizeof *mark, by_mark);
  uint64_t key = (uint64_t)(mark ? *mark & 255 : 0) << 56 |
                 (uint64_t)(keys->size / sizeof key) << 24 | (uint64_t)code;
  ng_buffer_append(keys, &key, sizeof key);
}

/* A Hangul syllable stays whole, since it would only be put together again. */
static void decompose(const struct ng_nfc *nfc, const char *text, size_t size,
                      struct ng_buffer *keys) {
  for (size_t at = 0; at < size;) {
    struct ng_character next = ng_utf8_decode(text + at, size - at);
    const struct ng_decomposition *found =
        bsearch(&next.code, nfc->decompositions, nfc->decomposition_count, sizeof *found, by_code);
    for (size_t i = 0; found && i < 4 && found->parts[i]; i++)
      add(nfc, keys, found->parts[i]);
    if (!found)
      add(nfc, keys, next.code);
    at += next.size;
  }
}

/* Returns the character that the two compose to, or 0. */
static int32_t compose(const struct ng_nfc *nfc, int32_t first, int32_t second) {
  if (first >= LEADS && first < LEADS + LEAD_COUNT && second >= VOWELS &&
      second < VOWELS + VOWEL_COUNT)
    return SYLLABLES + ((first - LEADS) * VOWEL_COUNT + second - VOWELS) * TAIL_COUNT;
  if (first >= SYLLABLES && first < SYLLABLES + SYLLABLE_COUNT &&
      (first - SYLLABLES) % TAIL_COUNT == 0 && second > TAILS && second < TAILS + TAIL_COUNT)
    return first + second - TAILS;
  const struct ng_composition *found =
      bsearch(&(struct ng_composition){first, second, 0}, nfc->compositions, nfc->composition_count,
              sizeof *found, by_pair);
  return found ? found->result : 0;
}

bool ng_normalise(const struct ng_nfc *nfc, const char *text, size_t size, struct ng_buffer *out) {
  size_t plain = 0, kept = 0, starter = SIZE_MAX;
  while (nfc->mark_count && plain < size && (uint8_t)text[plain] < 0xCC) /* below U+0300 */
    plain++;
  if (!nfc->mark_count || plain == size)
    return false;
  struct ng_buffer list = {0};
  decompose(nfc, text, size, &list);
  uint64_t *keys = list.data;
  size_t count = list.size / sizeof *keys;
  for (size_t first = 0, end = 0; first < count; first = end + 1) {
    for (end = first; end < count && CLASS(keys[end]);)
      end++;
    qsort(keys + first, end - first, sizeof *keys, by_key);
  }
  for (size_t i = 0; i < count; i++) {
    bool open =
        starter != SIZE_MAX && (starter == kept - 1 || CLASS(keys[kept - 1]) < CLASS(keys[i]));
    int32_t both = open ? compose(nfc, CODE(keys[starter]), CODE(keys[i])) : 0;
    if (both) {
      keys[starter] = (uint64_t)both;
    } else {
      starter = CLASS(keys[i]) ? starter : kept;
      keys[kept++] = keys[i];
    }
  }
  for (size_t i = 0; i < kept; i++) {
    char bytes[4];
    ng_buffer_append(out, bytes, ng_utf8_encode((uint32_t)CODE(keys[i]), bytes));
  }
  out->failed |= list.failed;
  free(list.data);
  return true;
}
