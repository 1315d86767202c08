/* Dates and times of day as people write them. */
#include "../support/ascii.h"
#include "coerce.h"

/* Reads a time of day, with any seconds, half of the day and zone. Returns its end, or NULL. */
static const char *read_time(struct ng_moment *moment, const char *text) {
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
  moment->doubtful |= *moment->time || fraction_size > 10;
  snprintf(moment->time, sizeof moment->time, "%02u:%02u:%02u%.*s", (unsigned)parts[0] % 100,
           (unsigned)parts[1] % 100, (unsigned)parts[2] % 100, fraction_size % 11, fraction);
  text += *text == ' ';
  if (ng_find_word("z utc gmt ", text, ng_count_letters(text)) >= 0) {
    memcpy(moment->zone, "Z", 2);
    text += ng_count_letters(text);
  }
  size_t digits = ng_is_among(*text, "+-") ? ng_count_digits(text + 1) : 0;
  const char *minutes = text + 3;
  if (digits != 4 && (digits != 2 || *minutes++ != ':' || ng_count_digits(minutes) != 2))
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
    size_t digits = ng_count_digits(text), letters = ng_count_letters(text);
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
