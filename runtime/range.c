#include "range.h"

static const uint64_t max_step = 100000000000000000U;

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

/* Adds so many units of the digit before `end`. False if the sum is out of range. */
static bool add(struct ng_decimal *decimal, size_t end, int64_t units) {
  while (units && end--) {
    units += decimal->digits[end];
    decimal->digits[end] = (uint8_t)((units % 10 + 10) % 10);
    units = (units - decimal->digits[end]) / 10;
  }
  return !units;
}

static struct number parse(const char *text) {
  struct number number = {.negative = *text == '-'};
  text += number.negative;
  const char *end = text + strcspn(text, "eE");
  long exponent = *end ? strtol(end + 1, NULL, 10) : 0;
  exponent = exponent > 1 << 28 ? 1 << 28 : exponent < -(1 << 28) ? -(1 << 28) : exponent;
  for (long at = NG_WHOLE_DIGITS - (long)strcspn(text, ".eE") - exponent; text < end; text++) {
    if (*text > '0' && at < 0)
      return (struct number){filled(9), number.negative, true};
    if (*text > '0' && at < NG_DIGITS)
      number.size.digits[at] = (uint8_t)(*text - '0');
    number.inexact |= *text > '0' && at >= NG_DIGITS;
    at += *text != '.';
  }
  number.negative &= number.inexact || first_digit(&number.size) < NG_DIGITS;
  return number;
}

struct ng_range ng_all_numbers(void) {
  struct ng_range range = {.most = {filled(9), filled(9)}};
  range.least[1].digits[NG_DIGITS - 1] = 1;
  return range;
}

static void close_side(struct ng_range *range, int side) {
  range->least[side] = filled(9);
  range->most[side] = filled(0);
}

void ng_range_bound(struct ng_range *range, const char *number, bool upper, bool exclusive) {
  struct number bound = parse(number);
  int side = bound.negative;
  bool outer = upper != bound.negative;
  /* An exclusive bound moves by its 15th digit, so that a reader's double keeps clear of it too. */
  size_t end = first_digit(&bound.size) + 15;
  end = end > NG_DIGITS ? NG_DIGITS : end < NG_WHOLE_DIGITS ? NG_WHOLE_DIGITS : end;
  range->bounded = true;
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
  struct number step = parse(number);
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

/* Whether the range has a magnitude from `low` to `high` on that side of zero. */
static bool holds(const struct ng_range *range, int side, struct ng_decimal low,
                  struct ng_decimal high) {
  low = is_less(&low, &range->least[side]) ? range->least[side] : low;
  high = is_less(&range->most[side], &high) ? range->most[side] : high;
  if (range->step && !is_less(&high, &low)) { /* up to the next multiple */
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

bool ng_range_has(const struct ng_range *range, const char *number) {
  struct number value = parse(number);
  if (value.inexact)
    return !range->bounded && !range->step;
  return holds(range, value.negative, value.size, value.size);
}

bool ng_ranges_meet(const struct ng_range *a, const struct ng_range *b) {
  return holds(a, 0, b->least[0], b->most[0]) || holds(a, 1, b->least[1], b->most[1]);
}

static size_t count_digits(const char *text, const char *end) {
  const char *at = text;
  while (at < end && *at >= '0' && *at <= '9')
    at++;
  return (size_t)(at - text);
}

static bool is_exponent(const char *text, const char *end, bool whole) {
  if ((*text++ | 0x20) != 'e')
    return false;
  text += text < end && (*text == '+' || *text == '-');
  size_t digits = count_digits(text, end);
  return text + digits == end && digits <= 2 && (digits || !whole);
}

bool ng_range_allows(const struct ng_range *range, const char *text, size_t size, bool whole) {
  const char *end = text + size;
  int side = *text == '-';
  text += side;
  if (text == end)
    return !whole && holds(range, side, filled(0), filled(9));
  size_t before = count_digits(text, end);
  bool point = text + before < end && text[before] == '.';
  size_t after = point ? count_digits(text + before + 1, end) : 0;
  const char *rest = text + before + point + after;
  if (!before || before > NG_WHOLE_DIGITS || (*text == '0' && before > 1) ||
      after > NG_DIGITS - NG_WHOLE_DIGITS || (range->step && after > range->places + 2) ||
      (point && range->integer) || (point && !after && (whole || rest < end)))
    return false;
  if (!range->bounded && !range->step)
    return rest == end || is_exponent(rest, end, whole);
  /* Each number of digits that may still come before the point gives one interval. */
  size_t most_more = whole || point || *text == '0' ? 0 : NG_WHOLE_DIGITS - before;
  for (size_t more = 0; rest == end && more <= most_more; more++) {
    struct ng_decimal low = filled(0), high;
    size_t at = NG_WHOLE_DIGITS - more - before;
    for (const char *digit = text; digit < end; digit++)
      if (*digit != '.')
        low.digits[at++] = (uint8_t)(*digit - '0');
    high = low;
    memset(high.digits + at, whole ? 0 : 9, NG_DIGITS - at);
    if (holds(range, side, low, high))
      return true;
  }
  return false;
}
