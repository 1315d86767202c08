/* Converts text that people and models write for numbers, dates and times to the forms of JSON, and
 * compares words loosely. */
#ifndef NG_COERCE_H
#define NG_COERCE_H

#include "../support/libc.h"

/* A doubtful reading is a guess, since the text can be read in other ways or says more. */
enum ng_reading { NG_UNREADABLE, NG_DOUBTFUL, NG_CERTAIN };

enum { NG_NUMBER_BYTES = 96 };

/* Writes a JSON number for the likes of `$1,299.99`, `1_000`, `2.5 million`, `1/2`, `0x1F`, `31
 * years` or `twelve`. Decimal digits are moved but never rounded. */
enum ng_reading ng_coerce_number(const char *text, char number[NG_NUMBER_BYTES]);

/* The parts of RFC 3339's form. One that the text lacks is empty. */
struct ng_moment {
  char date[16], time[24], zone[8];
  bool doubtful; /* the day and the month could be the other way round, or the text says more */
};

/* Reads the likes of `March 5, 2024`, `5.3.2024`, `7:30 PM` or `2024-03-05 19:30 UTC`. */
struct ng_moment ng_coerce_moment(const char *text);

/* Whether two texts are equal but for letter case, and for the spaces and punctuation that separate
 * words, as `in_stock`, `inStock` and `In stock.` are. */
bool ng_is_alike(const char *a, size_t a_size, const char *b, size_t b_size);

/* Whether `part` is within `text` as whole words, with the same allowances. */
bool ng_is_within(const char *part, const char *text, size_t size);

/* The index of the word among those of the list, which has a space after each; or -1. Letter case
 * does not matter. */
int ng_find_word(const char *list, const char *word, size_t size);

#endif
