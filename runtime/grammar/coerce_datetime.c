/* Parses dates and times of day as people write them, for ng_coerce_datetime. The text is scanned
 * once for a time, a month's name and up to three other numbers, and those numbers are then
 * assigned to the year, the month and the day. */
#include "../support/ascii.h"
#include "coerce.h"

/* Parses a time of day, with optional seconds, AM or PM, and time zone. Returns the end of the
 * time, or NULL if the text does not start with one. */
static const char *read_time(struct ng_datetime *datetime, const char *text) {
  unsigned long parts[3] = {0};
  size_t count = 0;
  for (const char *at = text; count < 3 && ng_count_digits(at) && ng_count_digits(at) <= 2;
       at = text + 1) {
    parts[count++] = strtoul(at, NULL, 10);
    text = at + ng_count_digits(at);
    if (*text != ':')
      break;
  }
  const char *fraction = text;
  text +=
      count == 3 && *text == '.' && ng_count_digits(text + 1) ? 1 + ng_count_digits(text + 1) : 0;
  int fraction_size = (int)(text - fraction);
  const char *half = text + (*text == ' ');
  size_t dot = *half && half[1] == '.';
  if (ng_is_among(ng_lower(*half), "ap") && ng_lower(half[1 + dot]) == 'm' && count) {
    parts[0] = parts[0] % 12 + (ng_lower(*half) == 'p' ? 12 : 0);
    text = half + 2 + dot;
  } else if (count < 2) {
    return NULL;
  }
  datetime->doubtful |= *datetime->time || fraction_size > 10;
  snprintf(datetime->time, sizeof datetime->time, "%02u:%02u:%02u%.*s", (unsigned)parts[0] % 100,
           (unsigned)parts[1] % 100, (unsigned)parts[2] % 100, fraction_size % 11, fraction);
  text += *text == ' ';
  if (ng_find_word("z utc gmt ", text, ng_count_letters(text)) >= 0) {
    memcpy(datetime->zone, "Z", 2);
    text += ng_count_letters(text);
  }
  size_t digits = ng_is_among(*text, "+-") ? ng_count_digits(text + 1) : 0;
  const char *minutes = text + 3;
  if (digits != 4 && (digits != 2 || *minutes++ != ':' || ng_count_digits(minutes) != 2))
    return text;
  snprintf(datetime->zone, sizeof datetime->zone, "%.3s:%.2s", text, minutes);
  return minutes + 2;
}

/* Assigns the numbers to year, month and day. `month` is 0 unless the text named the month. A
 * number above 12 cannot be the month, which often settles the order. Otherwise a date with points,
 * as in 5.3.2024, has the day first. Any other is taken to have the month first, as in the United
 * States, and is marked as doubtful. */
static void write_date(struct ng_datetime *datetime, const unsigned *numbers, size_t count,
                       unsigned month, bool dotted) {
  bool year_first = numbers[0] > 31;
  unsigned year = numbers[year_first ? 0 : count - 1], day = numbers[year_first ? count - 1 : 0];
  if (!month) {
    bool month_first = !year_first && (numbers[1] > 12 || (day <= 12 && !dotted));
    datetime->doubtful |= month_first && numbers[1] <= 12 && numbers[1] != day;
    month = month_first ? day : numbers[1];
    day = month_first ? numbers[1] : day;
  }
  if (year > 999 && month < 100 && day < 100)
    snprintf(datetime->date, sizeof datetime->date, "%04u-%02u-%02u", year % 10000, month, day);
}

struct ng_datetime ng_coerce_datetime(const char *text) {
  static const char months[] = "january february march april may june july august september "
                               "october november december jan feb mar apr may jun jul aug sep oct "
                               "nov dec ";
  static const char fillers[] = "st nd rd th of the at on t monday tuesday wednesday thursday "
                                "friday saturday sunday mon tue wed thu fri sat sun ";
  struct ng_datetime datetime = {0};
  unsigned numbers[3] = {0}, month = 0;
  size_t count = 0;
  bool dotted = false;
  while (*text) {
    size_t digits = ng_count_digits(text), letters = ng_count_letters(text);
    const char *end = digits ? read_time(&datetime, text) : NULL;
    int index = ng_find_word(months, text, letters - (ng_find_word("sept ", text, letters) == 0));
    if (!end && digits && digits <= 4 && count < 3) {
      numbers[count++] = (unsigned)strtoul(text, NULL, 10);
      dotted |= count == 1 && text[digits] == '.';
    } else if (!end && index >= 0 && !month) {
      month = (unsigned)index % 12 + 1;
    } else if (!end) {
      datetime.doubtful |= digits || (letters && ng_find_word(fillers, text, letters) < 0);
    }
    text = end ? end : text + (digits + letters ? digits + letters : 1);
  }
  if (count == (month ? 2 : 3))
    write_date(&datetime, numbers, count, month, dotted);
  datetime.doubtful |= !*datetime.date && (count || month);
  return datetime;
}
