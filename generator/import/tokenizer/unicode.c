/* Derives the tables from utf8proc, corrected to match Hugging Face's `tokenizers`. That
 * library's regular expressions know Unicode 16, but its normaliser only Unicode 9. The `later_`
 * lists are what Unicode 16 added to 15, and `unknown_marks` covers the combining marks that
 * Unicode 9 lacks. */
#include "tokenizer.h"

#include <stdlib.h>
#include <utf8proc.h>

enum { NEXT_LINE = 0x85, FIRST_COMPOSED = 0xC0, LAST_CODE = 0x10FFFF };
enum { FIRST_HANGUL = 0xAC00, LAST_HANGUL = 0xD7A3 }; /* composed by rule, not by table */

static const int32_t later_letters[][2] = {{0x1C89, 0x1C8A},
                                           {0xA7CB, 0xA7CD},
                                           {0xA7DA, 0xA7DC},
                                           {0x105C0, 0x105F3},
                                           {0x10D4A, 0x10D65},
                                           {0x10D6F, 0x10D85},
                                           {0x10EC2, 0x10EC4},
                                           {0x11380, 0x11389},
                                           {0x1138B, 0x1138B},
                                           {0x1138E, 0x1138E},
                                           {0x11390, 0x113B5},
                                           {0x113B7, 0x113B7},
                                           {0x113D1, 0x113D1},
                                           {0x113D3, 0x113D3},
                                           {0x11BC0, 0x11BE0},
                                           {0x13460, 0x143FA},
                                           {0x16100, 0x1611D},
                                           {0x16D40, 0x16D6C},
                                           {0x18CFF, 0x18CFF},
                                           {0x1E5D0, 0x1E5ED},
                                           {0x1E5F0, 0x1E5F0},
                                           {0x2EBF0, 0x2EE5D},
                                           {0}};
static const int32_t later_numbers[][2] = {
    {0x10D40, 0x10D49}, {0x116D0, 0x116E3}, {0x11BF0, 0x11BF9}, {0x16130, 0x16139},
    {0x16D70, 0x16D79}, {0x1CCF0, 0x1CCF9}, {0x1E5F1, 0x1E5FA}, {0}};
static const int32_t later_upper[][2] = {{0x1C89, 0x1C89}, {0xA7CB, 0xA7CC},   {0xA7DA, 0xA7DA},
                                         {0xA7DC, 0xA7DC}, {0x10D50, 0x10D65}, {0}};
static const int32_t later_lower[][2] = {
    {0x1C8A, 0x1C8A}, {0xA7CD, 0xA7CD}, {0xA7DB, 0xA7DB}, {0x10D70, 0x10D85}, {0}};
static const int32_t later_marks[][2] = {{0x897, 0x897},     {0x10D69, 0x10D6D},
                                         {0x10EFC, 0x10EFC}, {0x113B8, 0x113C0},
                                         {0x113C2, 0x113C2}, {0x113C5, 0x113C5},
                                         {0x113C7, 0x113CA}, {0x113CC, 0x113D0},
                                         {0x113D2, 0x113D2}, {0x113E1, 0x113E2},
                                         {0x11F5A, 0x11F5A}, {0x1611E, 0x1612F},
                                         {0x1E5EE, 0x1E5EF}, {0}};
static const int32_t unknown_marks[][2] = {
    {0x7FD, 0x7FD},     {0x898, 0x89F},     {0x8CA, 0x8D3},     {0x9FE, 0x9FE},
    {0xC3C, 0xC3C},     {0xD3B, 0xD3C},     {0xEBA, 0xEBA},     {0x1715, 0x1715},
    {0x1ABF, 0x1ACE},   {0x1DF6, 0x1DFA},   {0xA82C, 0xA82C},   {0x10D24, 0x10F85},
    {0x11070, 0x11070}, {0x1133B, 0x1133B}, {0x1145E, 0x1145E}, {0x11839, 0x11A99},
    {0x11D42, 0x11F42}, {0x16FF0, 0x16FF1}, {0x1E08F, 0x1E4EF}, {0}};

static bool is_within(const int32_t (*ranges)[2], int32_t code) {
  while (**ranges && code > (*ranges)[1])
    ranges++;
  return **ranges && code >= **ranges;
}

static enum ng_class class_of(int32_t code) {
  const char *category = utf8proc_category_string(code);
  if (category[0] == 'Z' || (code >= '\t' && code <= '\r') || code == NEXT_LINE)
    return NG_CLASS_SPACE;
  if (category[0] == 'L' || is_within(later_letters, code))
    return NG_CLASS_LETTER;
  if (category[0] == 'N' || is_within(later_numbers, code))
    return NG_CLASS_NUMBER;
  return NG_CLASS_OTHER;
}

static bool is_mark(int32_t code) {
  return utf8proc_category_string(code)[0] == 'M' || is_within(later_marks, code);
}

static enum ng_class cased_class_of(int32_t code) {
  utf8proc_category_t category = utf8proc_category(code);
  if (category == UTF8PROC_CATEGORY_LU || category == UTF8PROC_CATEGORY_LT ||
      is_within(later_upper, code))
    return NG_CLASS_UPPER;
  if (category == UTF8PROC_CATEGORY_LL || is_within(later_lower, code))
    return NG_CLASS_LOWER;
  return is_mark(code) ? NG_CLASS_MARK : class_of(code);
}

void classify_characters(struct ng_tokenizer *tokenizer) {
  uint32_t *ranges = NULL;
  size_t count = 0;
  for (int32_t code = 0; code <= LAST_CODE; code++) {
    enum ng_class kind =
        tokenizer->scheme == NG_SCHEME_TEKKEN ? cased_class_of(code) : class_of(code);
    if (tokenizer->scheme == NG_SCHEME_QWEN35 && is_mark(code))
      kind = NG_CLASS_LETTER;
    if (!count || ranges[count - 1] % (1 << NG_CLASS_BITS) != kind)
      PUSH(ranges, count) = (uint32_t)code << NG_CLASS_BITS | kind;
  }
  tokenizer->classes = ranges;
  tokenizer->class_count = count;
}

static int by_pair(const void *left, const void *right) {
  const struct ng_composition *a = left, *b = right;
  return a->first != b->first ? a->first - b->first : a->second - b->second;
}

/* The one character that the first `count` parts compose to, or 0. */
static int32_t composed(struct ng_decomposition whole, utf8proc_ssize_t count) {
  return utf8proc_normalize_utf32(whole.parts, count, UTF8PROC_COMPOSE | UTF8PROC_STABLE) == 1
             ? whole.parts[0]
             : 0;
}

void tabulate_nfc(struct ng_tokenizer *tokenizer) {
  struct ng_nfc *nfc = &tokenizer->nfc;
  struct ng_decomposition *decompositions = NULL;
  struct ng_composition *compositions = NULL;
  uint32_t *marks = NULL;
  for (int32_t code = FIRST_COMPOSED; code <= LAST_CODE; code++) {
    struct ng_decomposition whole = {code, {0}};
    if ((code >= FIRST_HANGUL && code <= LAST_HANGUL) || is_within(unknown_marks, code))
      continue;
    if (utf8proc_get_property(code)->combining_class)
      PUSH(marks, nfc->mark_count) =
          (uint32_t)code << 8 | (uint32_t)utf8proc_get_property(code)->combining_class;
    utf8proc_ssize_t count =
        utf8proc_decompose_char(code, whole.parts, 4, UTF8PROC_DECOMPOSE, NULL);
    if (count < 1 || count > 4 || whole.parts[0] == code)
      continue;
    PUSH(decompositions, nfc->decomposition_count) = whole;
    if (count > 1 && composed(whole, count) == code)
      PUSH(compositions, nfc->composition_count) =
          (struct ng_composition){composed(whole, count - 1), whole.parts[count - 1], code};
  }
  if (compositions)
    qsort(compositions, nfc->composition_count, sizeof *compositions, by_pair);
  nfc->decompositions = decompositions;
  nfc->compositions = compositions;
  nfc->marks = marks;
}
