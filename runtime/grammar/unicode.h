/* The Unicode data that regular expressions need: general categories, Extended_Pictographic and
 * simple case folding, in about 7 KB. needlegen builds the tables from utf8proc
 * (generator/model/properties.c), uses them itself, and writes them into each generated project as
 * unicode.c. charset.c is their only reader in the runtime.
 *
 * A tokenizer has its own table of character classes, which cannot be shared with these: it has
 * only the few classes that splitting text needs, and follows the Unicode version of the
 * `tokenizers` library. */
#ifndef NG_UNICODE_H
#define NG_UNICODE_H

#include "../support/libc.h"

/* The two-letter names of the general categories. A category's number is its position here. */
#define NG_CATEGORIES "LuLlLtLmLoMnMcMeNdNlNoPcPdPsPePiPfPoSmScSkSoZsZlZpCcCfCsCoCn"

/* A run-length-encoded table, which maps every code point from U+0000 on to a small value. A run
 * starts with a byte that holds the value in its high bits and the run's length in its low
 * NG_RUN_LENGTH_BITS bits. If those low bits are 0, the length follows as an LEB128 number. */
enum { NG_RUN_LENGTH_BITS = 3 };
struct ng_rle_table {
  const uint8_t *bytes;
  size_t size;
};

/* One rule of simple case folding: `count` code points, which start at `first` and lie `stride`
 * apart, each fold to themselves plus `shift`. A to Z is {'A', 26, 1, 32}. */
struct ng_folding {
  uint32_t first : 21, count : 9, stride : 2;
  int32_t shift;
};

struct ng_unicode {
  struct ng_rle_table categories;
  struct ng_rle_table pictographs;   /* 1 for Extended_Pictographic */
  const struct ng_folding *foldings; /* in ascending order of `first` */
  size_t folding_count;
};

/* Returns the tables, which last as long as the process. */
const struct ng_unicode *ng_unicode_tables(void);

#endif
