/* The numbers that a schema allows, in exact decimal arithmetic. */
#ifndef NG_RANGE_H
#define NG_RANGE_H

#include "../support/libc.h"

enum { NG_WHOLE_DIGITS = 20, NG_DIGITS = NG_WHOLE_DIGITS + 24 };

/* A magnitude, the most significant digit first. */
struct ng_decimal {
  uint8_t digits[NG_DIGITS];
};

/* A number of any size, as far as a double is sure to keep it. */
struct ng_scientific {
  int sign;        /* -1, 0 or 1 */
  int32_t power;   /* of ten, of the first digit */
  uint64_t digits; /* the first 15 */
  bool cut;        /* it has more */
};

struct ng_limit {
  struct ng_scientific value;
  bool set, exclusive;
};

struct ng_range {
  struct ng_decimal least[2], most[2]; /* from zero up, and below zero */
  struct ng_limit limits[2]; /* the lower and the upper bound, for what those cannot hold */
  uint64_t step;             /* 0 for none; in units of the last of `places` decimals */
  size_t places;
  bool integer; /* written without a fraction */
};

struct ng_range ng_all_numbers(void);

/* These narrow a range by a JSON number. A step is refused unless it is above 0 and, joined with
 * the earlier ones, has at most 17 digits. */
void ng_range_bound(struct ng_range *range, const char *number, bool upper, bool exclusive);
bool ng_range_step(struct ng_range *range, const char *number);

/* Whether a JSON number, which need not end with a NUL, is in the range. */
bool ng_range_has(const struct ng_range *range, const char *number, size_t size);

/* The same, but true where a number has too many digits to tell. */
bool ng_range_may_have(const struct ng_range *range, const char *number, size_t size);

void ng_range_clear(struct ng_range *range);
bool ng_range_is_empty(const struct ng_range *range);

/* Whether some number of `a` may lie within the bounds of `b`. */
bool ng_ranges_meet(const struct ng_range *a, const struct ng_range *b);

enum ng_number_text {
  NG_NUMBER_WHOLE,
  NG_NUMBER_START,        /* more digits, or an exponent that has begun, can make it whole */
  NG_NUMBER_LENIENT_START /* or it only lacks an exponent, as 1.5 does for 1.5e-7 */
};

/* Whether the text is a number of the range, or the start of one. */
bool ng_range_allows(const struct ng_range *range, const char *text, size_t size,
                     enum ng_number_text kind);

#endif
