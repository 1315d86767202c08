/* Makes the tables of runtime/grammar/unicode.h from utf8proc. They last as long as the process. */
#include <utf8proc.h>

#include "../../runtime/grammar/charset.h"
#include "../../runtime/grammar/unicode.h"
#include "../support/base.h"

enum { DOTTED_CAPITAL_I = 0x130, DOTLESS_SMALL_I = 0x131, MAX_FOLDING_COUNT = 511 };

static unsigned category_of(int32_t code) {
  const char *name = utf8proc_category_string(code);
  size_t number = 0;
  while (NG_CATEGORIES[2 * number] != name[0] || NG_CATEGORIES[2 * number + 1] != name[1])
    number++;
  return (unsigned)number;
}

static unsigned raw_category_of(int32_t code) {
  return utf8proc_category(code);
}

static unsigned is_pictograph(int32_t code) {
  return utf8proc_get_property(code)->boundclass == UTF8PROC_BOUNDCLASS_EXTENDED_PICTOGRAPHIC;
}

/* Run-length encodes a property over all code points. A run lasts while `key_of` stays the same.
 * `value_of` may be slow, since it is called once for each run. */
static struct ng_rle_table make_runs(unsigned (*key_of)(int32_t), unsigned (*value_of)(int32_t)) {
  struct ng_buffer bytes = {0};
  for (int32_t first = 0, end = 1; first <= NG_LAST_CODE; first = end++) {
    for (unsigned key = key_of(first); end <= NG_LAST_CODE && key_of(end) == key;)
      end++;
    uint32_t length = (uint32_t)(end - first);
    bool fits = length < 1U << NG_RUN_LENGTH_BITS;
    uint8_t byte = (uint8_t)(value_of(first) << NG_RUN_LENGTH_BITS | (fits ? length : 0));
    append_bytes(&bytes, &byte, 1);
    for (; !fits && length; length >>= 7)
      append_bytes(&bytes, &(uint8_t){(uint8_t)(length % 128 | (length >= 128) << 7)}, 1);
  }
  return (struct ng_rle_table){bytes.data, bytes.size};
}

/* utf8proc has only full case folding, which may give several characters. Going to the capital and
 * back joins the same letters as simple folding does, but for Turkish's two, which that leaves
 * alone. */
static int32_t fold_case(int32_t code) {
  if (code == DOTTED_CAPITAL_I || code == DOTLESS_SMALL_I)
    return code;
  return utf8proc_tolower(utf8proc_toupper(code));
}

static void make_foldings(struct ng_unicode *unicode) {
  struct ng_buffer list = {0};
  struct ng_folding *last = NULL;
  for (int32_t code = 0, previous = 0; code <= NG_LAST_CODE; code++) {
    int32_t shift = fold_case(code) - code, stride = code - previous;
    if (!shift)
      continue;
    previous = code;
    if (last && last->shift == shift && last->count < MAX_FOLDING_COUNT &&
        (last->count == 1 ? stride <= 2 : stride == last->stride)) {
      last->stride = (uint32_t)stride;
      last->count++;
    } else {
      append_bytes(&list, &(struct ng_folding){(uint32_t)code, 1, 1, shift}, sizeof *last);
      last = (struct ng_folding *)list.data + unicode->folding_count++;
    }
  }
  unicode->foldings = list.data;
}

const struct ng_unicode *ng_unicode_tables(void) {
  static struct ng_unicode unicode;
  if (!unicode.foldings) {
    unicode.categories = make_runs(raw_category_of, category_of);
    unicode.pictographs = make_runs(is_pictograph, is_pictograph);
    make_foldings(&unicode);
  }
  return &unicode;
}
