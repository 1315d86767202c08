/* Implements the number ranges of range.h. A prefix of a number stands for intervals of magnitudes:
 * "12" can become 12 to 12.99..., 120 to 129.99..., and so on. The prefix is allowed if one of
 * those intervals holds a multiple of the step within the bounds. */
#include "range.h"

static const uint64_t max_step = 100000000000000000U;

enum { SURE_DIGITS = 15, MAX_POWER = 307, MAX_EXPONENT_DIGITS = 3, HUGE_EXPONENT = 1 << 28 };

/* The text of a JSON number, or of a prefix of one, split into its parts. */
struct spelling {
  bool negative, point;
  const char *digits;                /* the first digit; the point, if any, lies among the digits */
  size_t before, after;              /* how many digits come before the point, and after it */
  bool has_exponent, down, has_sign; /* `down` means that the exponent is negative */
  size_t exponent_digits;
  int32_t exponent; /* the exponent's magnitude */
  bool more;        /* the text goes on with something that is no part of a number */
};

/* A number in fixed point. `inexact` means that it was too large or too precise to be held. */
struct number {
  struct ng_decimal size;
  bool negative, inexact;
};

static struct ng_decimal filled(int digit) {
  struct ng_decimal decimal;
  memset(decimal.digits, digit, NG_DIGITS);
  return decimal;
}

static bool is_less(const struct ng_decimal *a, const struct ng_decimal *b) {
  return memcmp(a->digits, b->digits, NG_DIGITS) < 0;
}

static size_t first_digit(const struct ng_decimal *decimal) {
  size_t at = 0;
  while (at < NG_DIGITS && !decimal->digits[at])
    at++;
  return at;
}

/* Adds `units`, which may be negative, at the digit whose index is `end` - 1. Returns false if the
 * sum overflows or is negative. */
static bool add(struct ng_decimal *decimal, size_t end, int64_t units) {
  while (units && end--) {
    units += decimal->digits[end];
    decimal->digits[end] = (uint8_t)((units % 10 + 10) % 10);
    units = (units - decimal->digits[end]) / 10;
  }
  return !units;
}

static bool is_digit(const char *at, const char *end) {
  return at < end && *at >= '0' && *at <= '9';
}

static bool take(const char **at, const char *end, char byte) {
  bool found = *at < end && **at == byte;
  *at += found;
  return found;
}

static struct spelling spell(const char *at, size_t size) {
  const char *end = at + size;
  struct spelling spelling = {.negative = take(&at, end, '-')};
  for (spelling.digits = at; is_digit(at, end); at++)
    spelling.before++;
  for (spelling.point = take(&at, end, '.'); is_digit(at, end); at++)
    spelling.after++;
  spelling.has_exponent = take(&at, end, 'e') || take(&at, end, 'E');
  if (spelling.has_exponent) {
    spelling.down = take(&at, end, '-');
    spelling.has_sign = spelling.down || take(&at, end, '+');
  }
  for (; is_digit(at, end); at++, spelling.exponent_digits++)
    if (spelling.exponent < HUGE_EXPONENT / 10)
      spelling.exponent = spelling.exponent * 10 + (*at - '0');
  spelling.more = at < end;
  return spelling;
}

static uint8_t digit_at(const struct spelling *spelling, size_t index) {
  return (uint8_t)(spelling->digits[index + (index >= spelling->before)] - '0');
}

/* Returns the power of ten of the digit at this index. */
static int32_t power_at(const struct spelling *spelling, size_t index) {
  int32_t exponent = spelling->down ? -spelling->exponent : spelling->exponent;
  return exponent + (int32_t)spelling->before - 1 - (int32_t)index;
}

static struct number fixed(const struct spelling *spelling) {
  struct number number = {.negative = spelling->negative};
  for (size_t i = 0; i < spelling->before + spelling->after; i++) {
    int32_t at = NG_WHOLE_DIGITS - 1 - power_at(spelling, i);
    if (!digit_at(spelling, i))
      continue;
    if (at < 0)
      return (struct number){filled(9), number.negative, true};
    if (at < NG_DIGITS)
      number.size.digits[at] = digit_at(spelling, i);
    else
      number.inexact = true;
  }
  number.negative &= number.inexact || first_digit(&number.size) < NG_DIGITS;
  return number;
}

static struct ng_scientific scientific(const struct spelling *spelling) {
  size_t first = 0, count = spelling->before + spelling->after;
  while (first < count && !digit_at(spelling, first))
    first++;
  if (first == count)
    return (struct ng_scientific){0};
  struct ng_scientific value = {spelling->negative ? -1 : 1, power_at(spelling, first), 0, false};
  for (size_t i = first; i < first + SURE_DIGITS; i++)
    value.digits = value.digits * 10 + (i < count ? digit_at(spelling, i) : 0);
  for (size_t i = first + SURE_DIGITS; i < count; i++)
    value.cut |= digit_at(spelling, i) != 0;
  return value;
}

/* Returns a negative number, 0 or a positive number as `a` is below, equal to or above `b` in their
 * first 15 digits. */
static int compare(struct ng_scientific a, struct ng_scientific b) {
  if (a.sign != b.sign)
    return a.sign - b.sign;
  if (a.power != b.power)
    return a.power < b.power ? -a.sign : a.sign;
  return a.sign * ((a.digits > b.digits) - (a.digits < b.digits));
}

/* Returns a positive number if the value is on the allowed side of a limit, 0 if it equals the
 * limit, and otherwise a negative number. */
static int margin(const struct ng_range *range, bool upper, struct ng_scientific value) {
  const struct ng_limit *limit = &range->limits[upper];
  if (!limit->set)
    return 1;
  return upper ? compare(limit->value, value) : compare(value, limit->value);
}

static bool is_within_limits(const struct ng_range *range, struct ng_scientific value) {
  for (int upper = 0; upper < 2; upper++) {
    const struct ng_limit *limit = &range->limits[upper];
    int inside = margin(range, upper, value);
    if (inside < 0 || (!inside && (limit->exclusive || limit->value.cut || value.cut)))
      return false;
  }
  return value.power >= -MAX_POWER && value.power <= MAX_POWER;
}

static void tighten_limit(struct ng_range *range, struct ng_scientific value, bool upper,
                          bool exclusive) {
  struct ng_limit *limit = &range->limits[upper];
  int inside = margin(range, upper, value);
  if (inside > 0)
    *limit = (struct ng_limit){value, true, exclusive};
  if (!inside) {
    limit->exclusive |= exclusive;
    limit->value.cut |= value.cut;
  }
}

struct ng_range ng_all_numbers(void) {
  struct ng_range range = {.most = {filled(9), filled(9)}};
  range.least[1].digits[NG_DIGITS - 1] = 1;
  return range;
}

/* Removes all numbers on one side of zero: the negative ones if `side` is 1. */
static void close_side(struct ng_range *range, int side) {
  range->least[side] = filled(9);
  range->most[side] = filled(0);
}

void ng_range_bound(struct ng_range *range, const char *number, bool upper, bool exclusive) {
  struct spelling spelling = spell(number, strlen(number));
  struct number bound = fixed(&spelling);
  tighten_limit(range, scientific(&spelling), upper, exclusive);
  int side = bound.negative;
  bool outer = upper != bound.negative;
  /* An exclusive bound becomes an inclusive one by moving one unit of its 15th significant digit,
   * so that the value still differs from the bound after a caller has parsed it as a double. */
  size_t end = first_digit(&bound.size) + SURE_DIGITS;
  if (end > NG_DIGITS)
    end = NG_DIGITS;
  if (end < NG_WHOLE_DIGITS)
    end = NG_WHOLE_DIGITS;
  if (!add(&bound.size, end, outer ? -(int)exclusive : exclusive || bound.inexact))
    close_side(range, side);
  else if (outer && is_less(&bound.size, &range->most[side]))
    range->most[side] = bound.size;
  else if (!outer && is_less(&range->least[side], &bound.size))
    range->least[side] = bound.size;
  if (!outer)
    close_side(range, !side);
}

bool ng_range_step(struct ng_range *range, const char *number) {
  struct spelling spelling = spell(number, strlen(number));
  struct number step = fixed(&spelling);
  size_t end = NG_DIGITS;
  while (end > NG_WHOLE_DIGITS + range->places && !step.size.digits[end - 1])
    end--;
  uint64_t units = 0;
  for (size_t at = 0; at < end && units < max_step; at++)
    units = units * 10 + step.size.digits[at];
  for (; NG_WHOLE_DIGITS + range->places < end && range->step < max_step; range->places++)
    range->step *= 10;
  if (step.negative || step.inexact || !units || units >= max_step || range->step >= max_step)
    return false;
  uint64_t divisor = units;
  for (uint64_t other = range->step, rest; other; divisor = other, other = rest)
    rest = divisor % other;
  uint64_t times = range->step ? range->step / divisor : 1;
  range->step = times * units;
  return times < max_step / units;
}

/* Returns whether the range has a number whose magnitude is from `low` to `high`, on the given side
 * of zero. */
static bool has_magnitude_between(const struct ng_range *range, int side, struct ng_decimal low,
                                  struct ng_decimal high) {
  low = is_less(&low, &range->least[side]) ? range->least[side] : low;
  high = is_less(&range->most[side], &high) ? range->most[side] : high;
  if (range->step && !is_less(&high, &low)) { /* round `low` up to a multiple of the step */
    size_t end = NG_WHOLE_DIGITS + range->places;
    uint64_t rest = 0;
    bool beyond = false;
    for (size_t at = 0; at < end; at++)
      rest = (rest * 10 + low.digits[at]) % range->step;
    for (size_t at = end; at < NG_DIGITS; low.digits[at++] = 0)
      beyond |= low.digits[at];
    if ((rest || beyond) && !add(&low, end, (int64_t)(range->step - rest)))
      return false;
  }
  return !is_less(&high, &low);
}

static bool has(const struct ng_range *range, const struct spelling *spelling) {
  struct number value = fixed(spelling);
  if (value.inexact)
    return !range->step && is_within_limits(range, scientific(spelling));
  return has_magnitude_between(range, value.negative, value.size, value.size);
}

bool ng_range_has(const struct ng_range *range, const char *number, size_t size) {
  struct spelling spelling = spell(number, size);
  return has(range, &spelling);
}

bool ng_range_may_have(const struct ng_range *range, const char *number, size_t size) {
  struct spelling spelling = spell(number, size);
  return fixed(&spelling).inexact || has(range, &spelling);
}

void ng_range_clear(struct ng_range *range) {
  close_side(range, 0);
  close_side(range, 1);
}

static bool meet_in_digits(const struct ng_range *a, const struct ng_range *b) {
  return has_magnitude_between(a, 0, b->least[0], b->most[0]) ||
         has_magnitude_between(a, 1, b->least[1], b->most[1]);
}

bool ng_range_is_empty(const struct ng_range *range) {
  return !meet_in_digits(range, range);
}

static bool is_below(const struct ng_range *a, const struct ng_range *b) {
  const struct ng_limit *top = &a->limits[1], *bottom = &b->limits[0];
  if (!top->set || !bottom->set)
    return false;
  int order = compare(top->value, bottom->value);
  return order < 0 || (!order && (top->exclusive || bottom->exclusive));
}

bool ng_ranges_meet(const struct ng_range *a, const struct ng_range *b) {
  return meet_in_digits(a, b) || (!a->step && !is_below(a, b) && !is_below(b, a));
}

/* Returns whether the exponent can be completed so that the number is in the range. It tries every
 * completion of up to three digits. */
static bool has_exponent(const struct ng_range *range, struct spelling spelling) {
  if (spelling.exponent_digits && has(range, &spelling))
    return true;
  if (!spelling.exponent_digits && !spelling.has_sign && !range->integer) {
    struct spelling down = spelling;
    down.down = down.has_sign = true;
    if (has_exponent(range, down))
      return true;
  }
  if (spelling.exponent_digits++ == MAX_EXPONENT_DIGITS)
    return false;
  spelling.exponent *= 10;
  for (int digit = 0; digit < 10; digit++, spelling.exponent++)
    if (has_exponent(range, spelling))
      return true;
  return false;
}

/* Returns whether more digits can make the text a number of the range. Each count of digits that
 * may still come before the point gives one interval to test. */
static bool has_digits(const struct ng_range *range, const struct spelling *spelling) {
  bool ended = spelling->point || !digit_at(spelling, 0);
  if (spelling->after > NG_DIGITS - NG_WHOLE_DIGITS ||
      (range->step && spelling->after > range->places + 2))
    return false;
  for (size_t more = 0; more <= (ended ? 0 : NG_WHOLE_DIGITS - spelling->before); more++) {
    struct ng_decimal low = filled(0), high = filled(9);
    size_t at = NG_WHOLE_DIGITS - more - spelling->before;
    for (size_t i = 0; i < spelling->before + spelling->after; i++)
      low.digits[at++] = digit_at(spelling, i);
    memcpy(high.digits, low.digits, at);
    if (has_magnitude_between(range, spelling->negative, low, high))
      return true;
  }
  return false;
}

/* Returns whether the text is a prefix of a JSON number within the limits on digits. An integer may
 * have neither a point nor a negative exponent. */
static bool is_well_formed(const struct ng_range *range, const struct spelling *spelling) {
  if (spelling->more || spelling->before > NG_WHOLE_DIGITS || spelling->after > NG_DIGITS ||
      spelling->exponent_digits > MAX_EXPONENT_DIGITS)
    return false;
  if (!spelling->before)
    return !spelling->point && !spelling->has_exponent;
  if (spelling->before > 1 && !digit_at(spelling, 0))
    return false;
  if (spelling->point && !spelling->after && spelling->has_exponent)
    return false;
  return !range->integer || (!spelling->point && !spelling->down);
}

bool ng_range_allows(const struct ng_range *range, const char *text, size_t size,
                     enum ng_number_text kind) {
  struct spelling spelling = spell(text, size);
  if (!is_well_formed(range, &spelling))
    return false;
  if (kind == NG_NUMBER_WHOLE)
    return spelling.before && (spelling.after || !spelling.point) &&
           (spelling.exponent_digits || !spelling.has_exponent) && has(range, &spelling);
  if (!spelling.before)
    return has_magnitude_between(range, spelling.negative, filled(0), filled(9));
  if (spelling.has_exponent)
    return has_exponent(range, spelling);
  return (kind == NG_NUMBER_LENIENT_START && !range->integer) || has_digits(range, &spelling);
}
