/* Builds the sets of code points that charset.h describes. Small sets are listed in this file;
 * general categories and case folding come from the tables of unicode.h. */
#include "charset.h"

#include "../support/names.h"
#include "../support/utf8.h"
#include "unicode.h"

void ng_add_range(struct ng_arena *arena, struct ng_buffer *ranges, uint32_t first, uint32_t last) {
  if (ng_arena_spend(arena, sizeof(struct ng_code_range)))
    ng_buffer_append(ranges, &(struct ng_code_range){first, last}, sizeof(struct ng_code_range));
  if (ranges->failed)
    ng_schema_error(arena, NULL, "out of memory");
}

/* A set that is small enough to list. `names` are its names, separated by spaces. `ranges` holds
 * the first and the last character of each range in UTF-8, so "09AZ" is [0-9A-Z]. Its first
 * character may be a NUL. */
struct listed_set {
  const char *names, *ranges;
};

#define WIDE_SPACES                                                                                \
  "\xC2\xA0\xC2\xA0\u1680\u1680\u2000\u200A\u2028\u2029\u202F\u202F\u205F\u205F\u3000\u3000"

static const struct listed_set classes[] = {{"d digit", "09"},
                                            {"w word", "09AZ__az"},
                                            {"s", "\t\r  " WIDE_SPACES "\uFEFF\uFEFF"},
                                            {"newline", "\n\n\r\r\u2028\u2029"},
                                            {"alnum", "09AZaz"},
                                            {"alpha", "AZaz"},
                                            {"ascii", "\0\x7F"},
                                            {"blank", "\t\t  "},
                                            {"cntrl", "\0\x1F\x7F\x7F"},
                                            {"graph", "!~"},
                                            {"lower", "az"},
                                            {"print", " ~"},
                                            {"punct", "!/:@[`{~"},
                                            {"space", "\t\r  "},
                                            {"upper", "AZ"},
                                            {"xdigit", "09AFaf"},
                                            {NULL, NULL}};

static const struct listed_set properties[] = {
    {"any", "\0\U0010FFFF"},
    {"ascii", "\0\x7F"},
    {"asciihexdigit ahex", "09AFaf"},
    {"whitespace wspace space", "\t\r  \xC2\x85\xC2\x85" WIDE_SPACES},
    {"emojicomponent ecomp", "##**09\u200D\u200D\u20E3\u20E3\uFE0F\uFE0F\U0001F1E6\U0001F1FF"
                             "\U0001F3FB\U0001F3FF\U0001F9B0\U0001F9B3\U000E0020\U000E007F"},
    {NULL, NULL}};

/* Adds the set of this name from a table that ends with a NULL entry, or returns false. */
static bool add_listed(struct ng_arena *arena, struct ng_buffer *ranges,
                       const struct listed_set *set, const char *name) {
  while (set->names && !ng_is_listed(name, set->names))
    set++;
  if (!set->names)
    return false;
  const char *at = set->ranges, *end = at + 1 + strlen(at + 1);
  while (at < end) {
    struct ng_character first = ng_utf8_decode(at, (size_t)(end - at));
    at += first.size;
    struct ng_character last = ng_utf8_decode(at, (size_t)(end - at));
    at += last.size;
    ng_add_range(arena, ranges, (uint32_t)first.code, (uint32_t)last.code);
  }
  return true;
}

/* Lower-cases a name and removes its spaces, hyphens and underscores, which Unicode's loose
 * matching of property names ignores. */
static void loosen_name(const char *name, size_t size, char loose[NG_MAX_NAME_BYTES + 1]) {
  size_t kept = 0;
  for (size_t i = 0; i < size && kept < NG_MAX_NAME_BYTES; i++)
    if (!strchr(" -_", name[i]))
      loose[kept++] = name[i];
  loose[kept] = 0;
  ng_lower_name(loose, loose);
}

bool ng_add_class(struct ng_arena *arena, struct ng_buffer *ranges, const char *name, size_t size) {
  char loose[NG_MAX_NAME_BYTES + 1];
  loosen_name(name, size, loose);
  return add_listed(arena, ranges, classes, loose);
}

/* Returns a bit for each general category that the name covers, in the order of NG_CATEGORIES. For
 * example, "lu" covers one category and "letter" covers five. */
static uint32_t find_categories(const char *name) {
  static const char *const long_names[] = {
      "uppercaseletter",     "lowercaseletter",  "titlecaseletter",  "modifierletter",
      "otherletter",         "nonspacingmark",   "spacingmark",      "enclosingmark",
      "decimalnumber digit", "letternumber",     "othernumber",      "connectorpunctuation",
      "dashpunctuation",     "openpunctuation",  "closepunctuation", "initialpunctuation",
      "finalpunctuation",    "otherpunctuation", "mathsymbol",       "currencysymbol",
      "modifiersymbol",      "othersymbol",      "spaceseparator",   "lineseparator",
      "paragraphseparator",  "control cntrl",    "format",           "surrogate",
      "privateuse",          "unassigned"};
  enum { COUNT = sizeof long_names / sizeof *long_names };
  _Static_assert(sizeof NG_CATEGORIES == 2 * COUNT + 1, "each category has a long name");
  /* A group's first name is the letter that the short names of its categories start with. */
  static const char *const groups[] = {
      "l letter", "m mark combiningmark", "n number", "p punctuation punct",
      "s symbol", "z separator",          "c other"};
  if (ng_is_listed(name, "lc l& casedletter"))
    return find_categories("lu") | find_categories("ll") | find_categories("lt");
  if (strcmp(name, "assigned") == 0)
    return ~find_categories("cn");
  char group = 0;
  for (size_t i = 0; i < sizeof groups / sizeof *groups; i++)
    if (ng_is_listed(name, groups[i]))
      group = *groups[i];
  uint32_t found = 0;
  for (size_t i = 0; i < COUNT; i++) {
    const char brief[] = {(char)(NG_CATEGORIES[2 * i] | 0x20), NG_CATEGORIES[2 * i + 1], 0};
    if (*brief == group || strcmp(name, brief) == 0 || ng_is_listed(name, long_names[i]))
      found |= 1U << i;
  }
  return found;
}

/* Adds every code point whose value `v` in the run-length-encoded table has bit `v` set in
 * `wanted`. */
static void add_runs(struct ng_arena *arena, struct ng_buffer *ranges, struct ng_rle_table runs,
                     uint32_t wanted) {
  uint32_t code = 0, first = 0;
  ng_arena_spend(arena, runs.size);
  for (const uint8_t *at = runs.bytes; at < runs.bytes + runs.size;) {
    bool within = wanted >> (*at >> NG_RUN_LENGTH_BITS) & 1;
    uint32_t length = *at++ % (1U << NG_RUN_LENGTH_BITS);
    for (uint32_t shift = 0, more = !length; more; shift += 7, more = *at++ >> 7)
      length |= (*at & 0x7FU) << shift;
    if (!within && first < code)
      ng_add_range(arena, ranges, first, code - 1);
    code += length;
    first = within ? first : code;
  }
  if (first < code)
    ng_add_range(arena, ranges, first, code - 1);
}

bool ng_add_property(struct ng_arena *arena, struct ng_buffer *ranges, const char *name,
                     size_t size) {
  static const char *const prefixes[] = {"gc=", "generalcategory=", "is"};
  char whole[NG_MAX_NAME_BYTES + 1];
  const char *loose = whole;
  loosen_name(name, size, whole);
  for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
    if (strncmp(whole, prefixes[i], strlen(prefixes[i])) == 0)
      loose = whole + strlen(prefixes[i]);
  uint32_t categories = find_categories(loose);
  if (categories)
    add_runs(arena, ranges, ng_unicode_tables()->categories, categories);
  else if (ng_is_listed(loose, "extendedpictographic extpict"))
    add_runs(arena, ranges, ng_unicode_tables()->pictographs, 1U << 1);
  else
    return add_listed(arena, ranges, properties, loose);
  return true;
}

static int by_first(const void *a, const void *b) {
  return (int)((const struct ng_code_range *)a)->first -
         (int)((const struct ng_code_range *)b)->first;
}

static void merge_ranges(struct ng_arena *arena, struct ng_buffer *ranges, uint32_t start) {
  struct ng_code_range *codes = ranges->data;
  uint32_t end = ng_count_ranges(ranges), kept = start + 1;
  if (end <= kept || !ng_arena_spend(arena, 8 * (size_t)(end - start)))
    return;
  qsort(codes + start, end - start, sizeof *codes, by_first);
  for (uint32_t i = kept; i < end; i++)
    if (codes[i].first > codes[kept - 1].last + 1)
      codes[kept++] = codes[i];
    else if (codes[i].last > codes[kept - 1].last)
      codes[kept - 1].last = codes[i].last;
  ranges->size = kept * sizeof *codes;
}

bool ng_set_has(const struct ng_buffer *ranges, uint32_t start, uint32_t end, uint32_t code) {
  const struct ng_code_range *codes = ranges->data;
  while (start < end) {
    uint32_t middle = start + (end - start) / 2;
    if (code < codes[middle].first)
      end = middle;
    else if (code > codes[middle].last)
      start = middle + 1;
    else
      return true;
  }
  return false;
}

uint32_t ng_fold_case(uint32_t code) {
  const struct ng_unicode *unicode = ng_unicode_tables();
  for (size_t i = 0; i < unicode->folding_count && unicode->foldings[i].first <= code; i++) {
    struct ng_folding folding = unicode->foldings[i];
    uint32_t past = code - folding.first;
    if (past % folding.stride == 0 && past / folding.stride < (uint32_t)folding.count)
      return code + (uint32_t)folding.shift;
  }
  return code;
}

/* Adds the missing one of each pair of a code point and its case folding, where the set has only
 * one of the two. */
static void add_other_cases(struct ng_arena *arena, struct ng_buffer *ranges, uint32_t start) {
  const struct ng_unicode *unicode = ng_unicode_tables();
  uint32_t end = ng_count_ranges(ranges);
  for (size_t i = 0; i < unicode->folding_count; i++) {
    struct ng_folding folding = unicode->foldings[i];
    for (uint32_t k = 0; k < (uint32_t)folding.count && ng_arena_spend(arena, 2); k++) {
      uint32_t code = folding.first + k * folding.stride, folded = code + (uint32_t)folding.shift;
      bool has_code = ng_set_has(ranges, start, end, code);
      if (has_code != ng_set_has(ranges, start, end, folded))
        ng_add_range(arena, ranges, has_code ? folded : code, has_code ? folded : code);
    }
  }
  merge_ranges(arena, ranges, start);
}

static void complement(struct ng_arena *arena, struct ng_buffer *ranges, uint32_t start) {
  struct ng_code_range *codes = ranges->data;
  uint32_t next = 0, kept = start;
  for (uint32_t i = start; i < ng_count_ranges(ranges); i++) {
    struct ng_code_range taken = codes[i];
    if (taken.first > next)
      codes[kept++] = (struct ng_code_range){next, taken.first - 1};
    next = taken.last + 1;
  }
  ranges->size = kept * sizeof *codes;
  if (next <= NG_LAST_CODE)
    ng_add_range(arena, ranges, next, NG_LAST_CODE);
}

void ng_finish_set(struct ng_arena *arena, struct ng_buffer *ranges, uint32_t start, bool caseless,
                   bool negated) {
  merge_ranges(arena, ranges, start);
  /* Two rounds are needed, since K and the Kelvin sign are related only through their folding,
   * k. */
  for (int round = 0; caseless && round < 2; round++)
    add_other_cases(arena, ranges, start);
  if (negated)
    complement(arena, ranges, start);
}
