#include "coerce.h"

#include "matcher.h"

enum { MAX_DIGITS = 60, MAX_GROUPS = 20 };

static char lower(char byte) {
  return ng_is_letter(byte) ? (char)(byte | ' ') : byte;
}

static size_t count_digits(const char *text) {
  return strspn(text, "0123456789");
}

static size_t count_letters(const char *text) {
  size_t count = 0;
  while (ng_is_letter(text[count]))
    count++;
  return count;
}

static bool starts_with(const char *text, const char *start) {
  return strncmp(text, start, strlen(start)) == 0;
}

int ng_find_word(const char *list, const char *word, size_t size) {
  for (int index = 0; *list; list += strcspn(list, " ") + 1, index++) {
    size_t same = 0;
    while (same < size && list[same] != ' ' && lower(word[same]) == list[same])
      same++;
    if (same == size && list[same] == ' ')
      return index;
  }
  return -1;
}

/* Skips what only separates words, and backslashes, which may or may not have been escaped.
 * A sign or a point before a digit is part of a number. */
static size_t skip_separators(const char *text, size_t at, size_t size) {
  for (; at < size && ng_is_among(text[at], " _-.,!\\"); at++) {
    bool before_digit = at + 1 < size && ng_is_digit(text[at + 1]);
    if (before_digit && (text[at] == '.' || (text[at] == '-' && !at)))
      break;
  }
  return at;
}

/* If `text` starts with `part`, returns where that ends in it, and otherwise SIZE_MAX. */
static size_t match_start(const char *text, size_t size, const char *part, size_t part_size) {
  size_t at = 0;
  for (size_t i = 0; (i = skip_separators(part, i, part_size)) < part_size; i++, at++) {
    at = skip_separators(text, at, size);
    if (at == size || lower(text[at]) != lower(part[i]))
      return SIZE_MAX;
  }
  return at;
}

bool ng_is_alike(const char *a, size_t a_size, const char *b, size_t b_size) {
  size_t end = match_start(a, a_size, b, b_size);
  return end != SIZE_MAX && skip_separators(a, end, a_size) == a_size;
}

/* Whether the byte here belongs to a word or a number. */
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

/* A decimal number, as its digits and the place of the point among them. */
struct number {
  char digits[MAX_DIGITS + 1];
  size_t count, whole; /* all of the digits, and those before the point */
  bool negative, money, doubtful;
  char exponent[8]; /* as it was written, from its `e` */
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

/* Reads an English number below a hundred, or returns NULL. */
static const char *read_words(struct number *number, const char *text) {
  static const char ones[] = "zero one two three four five six seven eight nine ten eleven twelve "
                             "thirteen fourteen fifteen sixteen seventeen eighteen nineteen ";
  size_t size = count_letters(text);
  int value = ng_find_word(ones, text, size);
  int tens = ng_find_word("twenty thirty forty fifty sixty seventy eighty ninety ", text, size);
  text += size;
  if (tens >= 0) {
    size = ng_is_among(*text, " -") ? count_letters(text + 1) : 0;
    int more = ng_find_word(ones, text + 1, size);
    value = 10 * (tens + 2) + (more > 0 && more < 10 ? more : 0);
    text += value % 10 ? 1 + size : 0;
  }
  if (value < 0)
    return NULL;
  set_integer(number, (uint64_t)value);
  return text;
}

/* Before the digits there may be a sign, a currency's symbol or code, and words that only lead up
 * to the number. Letters that touch it make it part of a name, as in `B12` or `QX-48`. */
static void read_lead(struct number *number, const char *text, const char *end) {
  static const char qualifiers[] = "about approx approximately around roughly nearly almost over "
                                   "under above below than least most up from between before after "
                                   "not no half twice double times ";
  struct number other = {0};
  for (size_t size = 0; text < end; text += size) {
    size_t letters = count_letters(text);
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

/* A comma or a point is the decimal one if it comes last and only once. But a lone comma before
 * three digits separates thousands, as in English. */
static bool ends_in_fraction(const char *marks, const size_t *sizes, size_t groups, bool zero) {
  char last = marks[groups - 1];
  if (!ng_is_among(last, ".,") || strchr(marks + 1, last) != marks + groups - 1)
    return false;
  return last == '.' || groups > 2 || sizes[1] != 3 || sizes[0] > 3 || zero;
}

/* Reads digits with any separators of thousands and any decimal mark. Returns their end. */
static const char *read_decimal(struct number *number, const char *text) {
  char marks[MAX_GROUPS + 1] = " "; /* what comes before each group of digits */
  size_t sizes[MAX_GROUPS], groups = 0;
  bool zero = *text == '0';
  for (;; marks[groups] = *text++) {
    add_digits(number, text, sizes[groups] = count_digits(text));
    text += sizes[groups++];
    size_t next = *text ? count_digits(text + 1) : 0;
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
  size_t power = sign ? count_digits(text + sign) : 0;
  if (!power || sign + power >= sizeof number->exponent)
    return text;
  memcpy(number->exponent, text, sign + power);
  return text + sign + power;
}

/* Reads `1/2` or `2 3/4`, or returns NULL. Only halves to sixteenths are certain, since `4/5` may
 * be a rating, `24/7` a phrase and `3/10` a date. */
static const char *read_fraction(struct number *number, const char *text) {
  size_t first = count_digits(text);
  bool mixed = text[first] == ' ' && count_digits(text + first + 1);
  const char *above = mixed ? text + first + 1 : text, *below = above + count_digits(above);
  if (!first || *below++ != '/' || first > 9 || below - above > 6 || count_digits(below) > 5)
    return NULL;
  unsigned long top = strtoul(above, NULL, 10), bottom = strtoul(below, NULL, 10);
  if (!bottom || !ng_is_digit(*below))
    return NULL;
  number->doubtful |= top >= bottom || 16 % bottom;
  set_integer(number, (mixed ? strtoul(text, NULL, 10) : 0) + top / bottom);
  for (size_t places = 0; (top = top % bottom * 10) && places < 6; places++)
    add_digits(number, &(char){(char)('0' + top / bottom)}, 1);
  return below + count_digits(below);
}

/* Reads `0x1F`, `0o17` or `0b101`, or returns NULL. */
static const char *read_other_base(struct number *number, const char *text) {
  static const char digits[] = "0123456789abcdef";
  if (*text != '0' || !ng_is_among(lower(text[1]), "xob"))
    return NULL;
  uint64_t base = lower(text[1]) == 'x' ? 16 : lower(text[1]) == 'o' ? 8 : 2, value = 0;
  const char *at = text + 2;
  for (; ng_is_among(lower(*at), digits); at++) {
    uint64_t digit = (uint64_t)(strchr(digits, lower(*at)) - digits);
    number->doubtful |= digit >= base || value > UINT64_MAX / base;
    value = value * base + digit;
  }
  if (at == text + 2)
    return NULL;
  set_integer(number, value);
  return at;
}

/* The power of ten that a word after a number stands for, or 0. A lone letter may be a unit, as in
 * `5m` and `300K`, so it is certain only for money. `5k` is common enough to be an exception. */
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
  number->doubtful |= !number->money && *word != 'k';
  return number->money || *word == 'k' || *word == 'K' || *word == 'M' ? 3 * (size_t)(index + 1)
                                                                       : 0;
}

/* After the digits there may be words of scale, and then a unit, which is dropped. */
static void read_tail(struct number *number, const char *text) {
  static const char changes_value[] = "and or to plus minus half halves third thirds quarter "
                                      "quarters dozen cent cents pence squared hundred thousand "
                                      "million billion millionen millones milliarden bis ";
  struct number other = {0};
  for (size_t power = 1; power;) {
    size_t space = *text == ' ', size = count_letters(text + space);
    bool more_units = text[space + size] == '/';
    power = size && !more_units ? read_scale(number, text + space, size, !space) : 0;
    number->whole += power;
    text += power ? space + size : 0;
  }
  for (size_t size = 0; *text; text += size ? size : 1) {
    size = count_letters(text);
    bool ideograph = (uint8_t)*text >= 0xE4 && (uint8_t)*text <= 0xE9; /* such as 万, for 10,000 */
    bool fraction = starts_with(text, "¼") || starts_with(text, "½") || starts_with(text, "¾");
    number->doubtful |= ng_is_digit(*text) || *text == '+' || ideograph || fraction ||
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
    *out++ = i < number->count ? number->digits[i] : '0';
  }
  memcpy(out, number->exponent, sizeof number->exponent);
}

enum ng_reading ng_coerce_number(const char *text, char out[NG_NUMBER_BYTES]) {
  struct number number = {0};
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

/* Reads a time of day, with any seconds, half of the day and zone. Returns its end, or NULL. */
static const char *read_time(struct ng_moment *moment, const char *text) {
  unsigned long parts[3] = {0};
  size_t count = 0;
  for (const char *at = text; count < 3 && count_digits(at) && count_digits(at) <= 2;
       at = text + 1) {
    parts[count++] = strtoul(at, NULL, 10);
    text = at + count_digits(at);
    if (*text != ':')
      break;
  }
  const char *fraction = text;
  text += count == 3 && *text == '.' && count_digits(text + 1) ? 1 + count_digits(text + 1) : 0;
  int fraction_size = (int)(text - fraction);
  const char *half = text + (*text == ' ');
  size_t dot = *half && half[1] == '.';
  if (ng_is_among(lower(*half), "ap") && lower(half[1 + dot]) == 'm' && count) {
    parts[0] = parts[0] % 12 + (lower(*half) == 'p' ? 12 : 0);
    text = half + 2 + dot;
  } else if (count < 2) {
    return NULL;
  }
  moment->doubtful |= *moment->time || fraction_size > 10;
  snprintf(moment->time, sizeof moment->time, "%02u:%02u:%02u%.*s", (unsigned)parts[0] % 100,
           (unsigned)parts[1] % 100, (unsigned)parts[2] % 100, fraction_size % 11, fraction);
  text += *text == ' ';
  if (ng_find_word("z utc gmt ", text, count_letters(text)) >= 0) {
    memcpy(moment->zone, "Z", 2);
    text += count_letters(text);
  }
  size_t digits = ng_is_among(*text, "+-") ? count_digits(text + 1) : 0;
  const char *minutes = text + 3;
  if (digits != 4 && (digits != 2 || *minutes++ != ':' || count_digits(minutes) != 2))
    return text;
  snprintf(moment->zone, sizeof moment->zone, "%.3s:%.2s", text, minutes);
  return minutes + 2;
}

/* The numbers of a date are told apart by their sizes where that is possible. Otherwise points mean
 * that the day is first, and anything else is taken, doubtfully, for the American order. */
static void write_date(struct ng_moment *moment, const unsigned *numbers, size_t count,
                       unsigned month, bool dotted) {
  bool year_first = numbers[0] > 31;
  unsigned year = numbers[year_first ? 0 : count - 1], day = numbers[year_first ? count - 1 : 0];
  if (!month) {
    bool month_first = !year_first && (numbers[1] > 12 || (day <= 12 && !dotted));
    moment->doubtful |= month_first && numbers[1] <= 12 && numbers[1] != day;
    month = month_first ? day : numbers[1];
    day = month_first ? numbers[1] : day;
  }
  if (year > 999 && month < 100 && day < 100)
    snprintf(moment->date, sizeof moment->date, "%04u-%02u-%02u", year % 10000, month, day);
}

struct ng_moment ng_coerce_moment(const char *text) {
  static const char months[] = "january february march april may june july august september "
                               "october november december jan feb mar apr may jun jul aug sep oct "
                               "nov dec ";
  static const char fillers[] = "st nd rd th of the at on t monday tuesday wednesday thursday "
                                "friday saturday sunday mon tue wed thu fri sat sun ";
  struct ng_moment moment = {0};
  unsigned numbers[3] = {0}, month = 0;
  size_t count = 0;
  bool dotted = false;
  while (*text) {
    size_t digits = count_digits(text), letters = count_letters(text);
    const char *end = digits ? read_time(&moment, text) : NULL;
    int index = ng_find_word(months, text, letters - (ng_find_word("sept ", text, letters) == 0));
    if (!end && digits && digits <= 4 && count < 3) {
      numbers[count++] = (unsigned)strtoul(text, NULL, 10);
      dotted |= count == 1 && text[digits] == '.';
    } else if (!end && index >= 0 && !month) {
      month = (unsigned)index % 12 + 1;
    } else if (!end) {
      moment.doubtful |= digits || (letters && ng_find_word(fillers, text, letters) < 0);
    }
    text = end ? end : text + (digits + letters ? digits + letters : 1);
  }
  if (count == (month ? 2 : 3))
    write_date(&moment, numbers, count, month, dotted);
  moment.doubtful |= !*moment.date && (count || month);
  return moment;
}
