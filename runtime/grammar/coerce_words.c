/* The loose comparisons of coerce.h, which ignore ASCII letter case and the separators between
 * words. The fitter uses them to match keys and enum values, and to look for a value in the
 * prompt. */
#include "../support/ascii.h"
#include "coerce.h"

int ng_find_word(const char *list, const char *word, size_t size) {
  for (int index = 0; *list; list += strcspn(list, " ") + 1, index++) {
    size_t same = 0;
    while (same < size && list[same] != ' ' && ng_lower(word[same]) == list[same])
      same++;
    if (same == size && list[same] == ' ')
      return index;
  }
  return -1;
}

/* Returns the offset of the next byte that matters. Backslashes are skipped like separators,
 * because one text may have them escaped and the other not. Three bytes do matter: a point before a
 * digit, a leading minus sign, and a final hyphen, as in the grade "A-". */
static size_t skip_separators(const char *text, size_t at, size_t size) {
  for (; at < size && ng_is_among(text[at], " _-.,!\\"); at++) {
    bool before_digit = at + 1 < size && ng_is_digit(text[at + 1]);
    bool ends_grade = text[at] == '-' && at + 1 == size; /* as in A- */
    if (ends_grade)
      break;
    if (before_digit && (text[at] == '.' || (text[at] == '-' && !at)))
      break;
  }
  return at;
}

/* If `text` starts with something like `part`, returns the offset in `text` where that ends.
 * Otherwise returns SIZE_MAX. */
static size_t match_start(const char *text, size_t size, const char *part, size_t part_size) {
  size_t at = 0;
  for (size_t i = 0; (i = skip_separators(part, i, part_size)) < part_size; i++, at++) {
    at = skip_separators(text, at, size);
    if (at == size || ng_lower(text[at]) != ng_lower(part[i]))
      return SIZE_MAX;
  }
  return at;
}

bool ng_is_alike(const char *a, size_t a_size, const char *b, size_t b_size) {
  size_t end = match_start(a, a_size, b, b_size);
  return end != SIZE_MAX && skip_separators(a, end, a_size) == a_size;
}

/* Returns whether the byte at `at` is a letter, a digit, or a separator between two digits. */
static bool is_in_word(const char *text, size_t at, size_t size) {
  return at < size && (ng_is_letter(text[at]) || ng_is_digit(text[at]) ||
                       (ng_is_among(text[at], ".,") && at && at + 1 < size &&
                        ng_is_digit(text[at - 1]) && ng_is_digit(text[at + 1])));
}

bool ng_is_within(const char *part, const char *text, size_t size) {
  size_t part_size = strlen(part);
  for (size_t at = 0; at < size; at++) {
    if (text[at] == ' ' || (at && is_in_word(text, at - 1, size)))
      continue;
    size_t length = match_start(text + at, size - at, part, part_size);
    if (length && length != SIZE_MAX && !is_in_word(text, at + length, size))
      return true;
  }
  return false;
}
