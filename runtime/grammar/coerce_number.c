/* Parses numbers as people write them, for ng_coerce_number. A text is read in three parts: what
 * precedes the digits (sign, currency, words), the digits themselves, and what follows them (scale
 * words, unit). Anything that might change the value, but that cannot be applied to it, marks the
 * result as doubtful. */
#include "../support/ascii.h"
#include "../support/buffer.h"
#include "coerce.h"

enum { MAX_DIGITS = 60, MAX_GROUPS = 20 };

static bool starts_with(const char *text, const char *start) {
  return strncmp(text, start, strlen(start)) == 0;
}

/* A decimal number, held as text so that no digit is rounded. */
struct number {
  char digits[MAX_DIGITS + 1];
  /* `count` is the number of digits, and `whole` the number before the decimal point. A scale word
   * can make `whole` the greater, and the missing digits are then zeros. */
  size_t count, whole;
  bool negative, money, doubtful;
  char exponent[8]; /* as it was written, including its `e` */
};

static void add_digits(struct number *number, const char *digits, size_t count) {
  number->doubtful |= number->count + count > MAX_DIGITS;
  count = smaller(count, MAX_DIGITS - number->count);
  memcpy(number->digits + number->count, digits, count);
  number->count += count;
}

static void set_integer(struct number *number, uint64_t value) {
  char digits[20], *start = digits + sizeof digits;
  do
    *--start = (char)('0' + value % 10);
  while (value /= 10);
  number->count = 0;
  add_digits(number, start, (size_t)(digits + sizeof digits - start));
  number->whole = number->count;
}

/* Parses an English number below a hundred, such as "twenty-one". Returns its end, or NULL. */
static const char *read_words(struct number *number, const char *text) {
  static const char ones[] = "zero one two three four five six seven eight nine ten eleven twelve "
                             "thirteen fourteen fifteen sixteen seventeen eighteen nineteen ";
  size_t size = ng_count_letters(text);
  int value = ng_find_word(ones, text, size);
  int tens = ng_find_word("twenty thirty forty fifty sixty seventy eighty ninety ", text, size);
  text += size;
  if (tens >= 0) {
    size = ng_is_among(*text, " -") ? ng_count_letters(text + 1) : 0;
    int more = ng_find_word(ones, text + 1, size);
    value = 10 * (tens + 2) + (more > 0 && more < 10 ? more : 0);
    text += value % 10 ? 1 + size : 0;
  }
  if (value < 0)
    return NULL;
  set_integer(number, (uint64_t)value);
  return text;
}

/* Reads the text before the digits, which may hold a sign, a currency's symbol or code, and
 * ordinary words. The number is doubtful after a qualifier such as "about", and after letters that
 * make it part of a name, as in `B12` or `QX-48`. */
static void read_lead(struct number *number, const char *text, const char *end) {
  static const char qualifiers[] = "about approx approximately around roughly nearly almost over "
                                   "under above below than least most up from between before after "
                                   "not no half twice double times ";
  struct number other = {0};
  for (size_t size = 0; text < end; text += size) {
    size_t letters = ng_count_letters(text);
    size = letters ? letters : 1;
    if (starts_with(text, "−") || starts_with(text, "–") ||
        ng_find_word("minus negative ", text, letters) >= 0 || *text == '-') {
      size = letters || *text == '-' ? size : strlen("−");
      number->doubtful |= number->negative;
      number->negative = true;
    } else if (letters) {
      bool code = letters == 3 && strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == 3;
      number->doubtful |= ng_find_word(qualifiers, text, letters) >= 0 || text[letters] == '-' ||
                          (text + letters == end && !code) || read_words(&other, text);
      number->money |= code;
    } else if (*text == '$' || ng_is_among(*text, "\xC2\xE2")) {
      size = *text == '$' ? 1 : *text == '\xC2' ? 2 : 3;
      /* Unicode's currency symbols are at U+00A3 to U+00A5, and from U+20A0. */
      number->doubtful |= size > 1 && !ng_is_among(text[1], size == 2 ? "\xA3\xA4\xA5" : "\x82");
      number->money = true;
    } else {
      number->doubtful |= !ng_is_among(*text, " +#:=,.'");
    }
  }
}

/* Returns whether the last group of digits is a decimal fraction. It is if its separator is a comma
 * or a point that occurs only once. The exception is a lone comma before three digits, which
 * separates thousands as in English, unless the first group has more than three digits or starts
 * with 0 (`zero`). */
static bool ends_in_fraction(const char *marks, const size_t *sizes, size_t groups, bool zero) {
  char last = marks[groups - 1];
  if (!ng_is_among(last, ".,") || strchr(marks + 1, last) != marks + groups - 1)
    return false;
  return last == '.' || groups > 2 || sizes[1] != 3 || sizes[0] > 3 || zero;
}

/* Parses digits with optional thousands separators, decimal mark and exponent. Returns their
 * end. */
static const char *read_decimal(struct number *number, const char *text) {
  char marks[MAX_GROUPS + 1] = " "; /* what comes before each group of digits */
  size_t sizes[MAX_GROUPS], groups = 0;
  bool zero = *text == '0';
  for (;; marks[groups] = *text++) {
    add_digits(number, text, sizes[groups] = ng_count_digits(text));
    text += sizes[groups++];
    size_t next = *text ? ng_count_digits(text + 1) : 0;
    bool spaced = *text == ' ' && next == 3 && text[4] != '/' && !strchr(marks, '.');
    if (groups == MAX_GROUPS || !next || !(spaced || ng_is_among(*text, ",._'")))
      break;
  }
  size_t whole_groups = groups - ends_in_fraction(marks, sizes, groups, zero);
  number->whole = 0;
  for (size_t i = 0; i < whole_groups; i++) {
    bool lakh = sizes[i] == 2 && marks[i] == ',' && i + 1 < whole_groups; /* as in 1,00,000 */
    bool regular = (sizes[i] == 3 || lakh) && sizes[0] <= 3 && marks[i] == marks[1];
    number->doubtful |= i && marks[i] != '_' && !regular;
    number->whole = smaller(number->whole + sizes[i], number->count);
  }
  size_t sign = ng_is_among(*text, "eE") ? 1 + ng_is_among(text[1], "+-") : 0;
  size_t power = sign ? ng_count_digits(text + sign) : 0;
  if (!power || sign + power >= sizeof number->exponent)
    return text;
  memcpy(number->exponent, text, sign + power);
  return text + sign + power;
}

/* Parses `1/2` or `2 3/4`, and returns its end or NULL. Only proper fractions in halves, quarters,
 * eighths and sixteenths are certain, since `4/5` may be a rating, `24/7` a phrase and `3/10` a
 * date. */
static const char *read_fraction(struct number *number, const char *text) {
  size_t first = ng_count_digits(text);
  bool mixed = text[first] == ' ' && ng_count_digits(text + first + 1);
  const char *above = mixed ? text + first + 1 : text, *below = above + ng_count_digits(above);
  if (!first || *below++ != '/' || first > 9 || below - above > 6 || ng_count_digits(below) > 5)
    return NULL;
  unsigned long top = strtoul(above, NULL, 10), bottom = strtoul(below, NULL, 10);
  if (!bottom || !ng_is_digit(*below))
    return NULL;
  number->doubtful |= top >= bottom || 16 % bottom;
  set_integer(number, (mixed ? strtoul(text, NULL, 10) : 0) + top / bottom);
  for (size_t places = 0; (top = top % bottom * 10) && places < 6; places++)
    add_digits(number, &(char){(char)('0' + top / bottom)}, 1);
  return below + ng_count_digits(below);
}

/* Parses `0x1F`, `0o17` or `0b101`, and returns its end or NULL. */
static const char *read_other_base(struct number *number, const char *text) {
  static const char digits[] = "0123456789abcdef";
  if (*text != '0' || !ng_is_among(ng_lower(text[1]), "xob"))
    return NULL;
  uint64_t base = ng_lower(text[1]) == 'x' ? 16 : ng_lower(text[1]) == 'o' ? 8 : 2, value = 0;
  const char *at = text + 2;
  for (; ng_is_among(ng_lower(*at), digits); at++) {
    uint64_t digit = (uint64_t)(strchr(digits, ng_lower(*at)) - digits);
    number->doubtful |= digit >= base || value > UINT64_MAX / base;
    value = value * base + digit;
  }
  if (at == text + 2)
    return NULL;
  set_integer(number, value);
  return at;
}

/* Returns the power of ten that a word after a number stands for, or 0. `attached` means that no
 * space precedes the word. A single letter may be a unit, as in `5m` and `300K`, so it is certain
 * only in an amount of money. `5k` and `5M` are common enough to be certain anywhere. */
static size_t read_scale(struct number *number, const char *word, size_t size, bool attached) {
  static const uint8_t powers[] = {2, 3, 3, 5, 5, 6, 6, 6, 6, 7, 7, 9, 9, 9, 12, 12};
  int index = ng_find_word("hundred thousand grand lakh lakhs million millions mn mil crore crores "
                           "billion billions bn trillion trillions ",
                           word, size);
  if (index >= 0)
    return powers[index];
  index = ng_find_word("k m b ", word, size);
  if (index < 0 || (!attached && !number->money && *word != 'k'))
    return 0;
  number->doubtful |= !number->money && *word != 'k' && *word != 'M';
  return number->money || *word == 'k' || *word == 'K' || *word == 'M' ? 3 * (size_t)(index + 1)
                                                                       : 0;
}

/* Reads the text after the digits. Scale words such as "million" are applied. The rest is taken for
 * a unit and dropped, and makes the number doubtful if it may change the value. */
static void read_tail(struct number *number, const char *text) {
  static const char changes_value[] =
      "and or to plus minus half halves third thirds quarter "
      "quarters dozen cent cents pence squared hundred thousand "
      "thousands millions billions million billion millionen millones milliarden milliard "
      "milliards mio mrd bis below under negative ish ";
  struct number other = {0};
  for (size_t power = 1; power;) {
    size_t space = *text == ' ', size = ng_count_letters(text + space);
    bool more_units = text[space + size] == '/';
    power = size && !more_units ? read_scale(number, text + space, size, !space) : 0;
    number->whole += power;
    text += power ? space + size : 0;
  }
  for (size_t size = 0; *text; text += size ? size : 1) {
    size = ng_count_letters(text);
    /* A word in another script may be a scale word, as 万 and тыс are. */
    bool foreign = (uint8_t)*text >= 0xD0 && (uint8_t)*text != 0xE2;
    bool superscript = ng_is_digit(text[-1]) && (starts_with(text, "²") || starts_with(text, "³"));
    bool fraction = starts_with(text, "¼") || starts_with(text, "½") || starts_with(text, "¾");
    bool sign = *text == '+' || (*text == '-' && !ng_is_letter(text[1]));
    /* South is a negative latitude. */
    bool south = size == 1 && *text == 'S';
    number->doubtful |= ng_is_digit(*text) || sign || foreign || superscript || fraction || south ||
                        starts_with(text, "¢") || ng_find_word(changes_value, text, size) >= 0 ||
                        read_words(&other, text);
  }
}

static void write_number(const struct number *number, char *out) {
  size_t first = 0;
  while (first < number->whole && (first >= number->count || number->digits[first] == '0'))
    first++;
  size_t zeros = strspn(number->digits, "0");
  if (number->negative && zeros < number->count)
    *out++ = '-';
  if (first == number->whole)
    *out++ = '0';
  for (size_t i = first; i < number->whole || i < number->count; i++) {
    if (i == number->whole)
      *out++ = '.';
    *out++ = (char)(i < number->count ? number->digits[i] : '0');
  }
  memcpy(out, number->exponent, sizeof number->exponent);
}

enum ng_conversion ng_coerce_number(const char *text, char out[NG_NUMBER_BYTES]) {
  struct number number = {0};
  for (const char *equals; (equals = strchr(text, '='));) /* in "17 + 25 = 42", read only the 42 */
    text = equals + 1;
  const char *start = text + strcspn(text, "0123456789"), *end = NULL;
  if (!*start) {
    end = read_words(&number, text);
  } else {
    start -= start > text && start[-1] == '.' && (start - 1 == text || !ng_is_letter(start[-2]));
    read_lead(&number, text, start);
    end = read_other_base(&number, start);
    end = end ? end : read_fraction(&number, start);
    end = end ? end : read_decimal(&number, start);
  }
  if (end)
    read_tail(&number, end);
  if (!end || number.whole > MAX_DIGITS)
    return NG_UNREADABLE;
  write_number(&number, out);
  return number.doubtful ? NG_DOUBTFUL : NG_CERTAIN;
}
