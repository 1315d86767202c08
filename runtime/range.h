/* The numbers that a schema allows, in exact decimal arithmetic. */
#ifndef NG_RANGE_H
#define NG_RANGE_H

#include "libc.h"

enum { NG_WHOLE_DIGITS = 20, NG_DIGITS = NG_WHOLE_DIGITS + 24 };

/* A magnitude, the most significant digit first. */
struct ng_decimal {
  uint8_t digits[NG_DIGITS];
};

struct ng_range {
  struct ng_decimal least[2], most[2]; /* from zero up, and below zero */
  uint64_t step;                       /* 0 for none; in units of the last of `places` decimals */
  size_t places;
  bool integer; /* written without a fraction */
  bool bounded;
};

struct ng_range ng_all_numbers(void);

/* These narrow a range by a JSON number. A step is refused unless it is above 0 and, joined with
 * the earlier ones, has at most 17 digits. */
void ng_range_bound(struct ng_range *range, const char *number, bool upper, bool exclusive);
bool ng_range_step(struct ng_range *range, const char *number);

bool ng_range_has(const struct ng_range *range, const char *number);

/* Whether some number of `a` lies within the bounds of `b`. */
bool ng_ranges_meet(const struct ng_range *a, const struct ng_range *b);

/* Whether the text is a number of the range or, unless `whole`, the start of one. Only a number
 * without bounds or step may have an exponent. */
bool ng_range_allows(const struct ng_range *range, const char *text, size_t size, bool whole);

#endif
