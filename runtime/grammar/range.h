/* The set of numbers that a schema allows: its bounds and its multipleOf. The schema compiler
 * builds a range, and the matcher asks it whether the digits written so far can still become a
 * number of the range.
 *
 * The arithmetic is exact and decimal, so 0.3 is a multiple of 0.1. Numbers are held in fixed
 * point, with 20 digits before the point and 24 after it. A number outside that precision, such as
 * 1e-300, is compared in scientific notation by its first 15 digits. */
#ifndef NG_RANGE_H
#define NG_RANGE_H

#include "../support/libc.h"

enum { NG_WHOLE_DIGITS = 20, NG_DIGITS = NG_WHOLE_DIGITS + 24 };

/* A magnitude in fixed point, one decimal digit to a byte, the most significant first. */
struct ng_decimal {
  uint8_t digits[NG_DIGITS];
};

/* A number of any size, to the 15 significant digits that a double is sure to preserve. */
struct ng_scientific {
  int sign;        /* -1, 0 or 1 */
  int32_t power;   /* the power of ten of the first digit */
  uint64_t digits; /* the first 15 digits, as an integer */
  bool cut;        /* a digit after those is not zero */
};

struct ng_limit {
  struct ng_scientific value;
  bool set, exclusive;
};

struct ng_range {
  /* The inclusive bounds on a number's magnitude: index 0 for numbers from zero up, and index 1 for
   * negative numbers. A side that has no numbers has `least` above `most`. */
  struct ng_decimal least[2], most[2];
  struct ng_limit limits[2]; /* the lower and upper bound, for numbers beyond fixed point */
  uint64_t step;             /* multipleOf is step / 10^places; 0 means that there is none */
  size_t places;
  bool integer; /* the number must be written without a point or a negative exponent */
};

/* Returns the range that has no bounds and no step. */
struct ng_range ng_all_numbers(void);

/* Narrows a range by a lower or an upper bound, which is the text of a JSON number. */
void ng_range_bound(struct ng_range *range, const char *number, bool upper, bool exclusive);

/* Narrows a range to the multiples of a JSON number. Returns false if that number is not above 0,
 * or if its least common multiple with the earlier steps has more than 17 digits. */
bool ng_range_step(struct ng_range *range, const char *number);

/* Returns whether a JSON number is certainly in the range. The text need not end with a NUL. */
bool ng_range_has(const struct ng_range *range, const char *number, size_t size);

/* Like ng_range_has, but also true for any number that fixed point cannot hold exactly. */
bool ng_range_may_have(const struct ng_range *range, const char *number, size_t size);

/* Removes all numbers from the range. */
void ng_range_clear(struct ng_range *range);
bool ng_range_is_empty(const struct ng_range *range);

/* Returns whether some number of `a` may lie within the bounds of `b`. The step of `b` is
 * ignored. */
bool ng_ranges_meet(const struct ng_range *a, const struct ng_range *b);

/* What ng_range_allows is asked about a text. */
enum ng_number_text {
  NG_NUMBER_WHOLE, /* Is it a complete number of the range? */
  NG_NUMBER_START, /* Can more digits, or the rest of an exponent that has begun, make it one? */
  /* As NG_NUMBER_START, but an exponent may yet begin: 1.5 may become 1.5e-7. */
  NG_NUMBER_LENIENT_START
};

/* Returns whether the text is a number of the range or a prefix of one, as `kind` selects. */
bool ng_range_allows(const struct ng_range *range, const char *text, size_t size,
                     enum ng_number_text kind);

#endif
