/* What patterns need to know of Unicode, in about 7 KB. needlegen makes these tables from utf8proc,
 * uses them itself, and writes them into each project as unicode.c. */
#ifndef NG_UNICODE_H
#define NG_UNICODE_H

#include "../support/libc.h"

/* The general categories, by their short names. Their numbers follow this order. */
#define NG_CATEGORIES "LuLlLtLmLoMnMcMeNdNlNoPcPdPsPePiPfPoSmScSkSoZsZlZpCcCfCsCoCn"

/* A small value for every code point, as runs from U+0000 on. A run starts with a byte that has its
 * value above NG_RUN_LENGTH_BITS bits of length. Where those bits are 0, the length follows in
 * LEB128. */
enum { NG_RUN_LENGTH_BITS = 3 };
struct ng_rle_table {
  const uint8_t *bytes;
  size_t size;
};

/* Simple case folding adds `shift` to `count` code points, which lie `stride` apart. */
struct ng_folding {
  uint32_t first : 21, count : 9, stride : 2;
  int32_t shift;
};

struct ng_unicode {
  struct ng_rle_table categories;
  struct ng_rle_table pictographs; /* 1 for Extended_Pictographic */
  const struct ng_folding *foldings;
  size_t folding_count;
};

const struct ng_unicode *ng_unicode_tables(void);

#endif
