/* Type coercion: converts numbers, dates and times from the ways that people and models write them
 * to the syntax that JSON Schema requires, and compares words loosely. The fitter (fit.h) uses it
 * for values that the grammar rejects as they stand. Words are understood in English only. */
#ifndef NG_COERCE_H
#define NG_COERCE_H

#include "../support/libc.h"

/* How well a text could be converted. NG_DOUBTFUL means that the result is only a best effort,
 * because the text is ambiguous ("4/5") or says more than the result does ("about 40"). Doubtful
 * values are reported as overruled. */
enum ng_conversion { NG_UNREADABLE, NG_DOUBTFUL, NG_CERTAIN };

enum { NG_NUMBER_BYTES = 96 };

/* Converts text such as `$1,299.99`, `1_000`, `2.5 million`, `1/2`, `0x1F`, `31 years` or `twelve`
 * to a JSON number, which is written to `number` unless the result is NG_UNREADABLE. Decimal digits
 * are copied as text, so they are never rounded. */
enum ng_conversion ng_coerce_number(const char *text, char number[NG_NUMBER_BYTES]);

/* The parts of an RFC 3339 timestamp, such as "2024-03-05", "19:30:00" and "+01:00". A part that
 * the text lacks is empty. */
struct ng_datetime {
  char date[16], time[24], zone[8];
  bool doubtful; /* the day and the month may be swapped, or some of the text was not understood */
};

/* Parses text such as `March 5, 2024`, `5.3.2024`, `7:30 PM` or `2024-03-05 19:30 UTC`. It does not
 * check that the date exists; the grammar does that. */
struct ng_datetime ng_coerce_datetime(const char *text);

/* Returns whether two texts are equal when letter case and the separators between words are
 * ignored, as `in_stock`, `inStock` and `In stock.` are. */
bool ng_is_alike(const char *a, size_t a_size, const char *b, size_t b_size);

/* Returns whether `part` occurs in `text` as whole words, compared as by ng_is_alike. "500" is not
 * within "12,500", and an empty `part` is within nothing. */
bool ng_is_within(const char *part, const char *text, size_t size);

/* Returns the index of `word` in `list`, or -1. The list is in lower case with a space after each
 * word, as in "no yes ". The case of `word` is ignored. */
int ng_find_word(const char *list, const char *word, size_t size);

#endif
