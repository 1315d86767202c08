/* Prints values. One recursive writer serves both Python's notation and JSON. */
#include "jinja_library.h"

#include "../../../runtime/prompt/tools.h"
#include "../../../runtime/support/utf8.h"

#include <stdio.h>
#include <string.h>

struct notation {
  bool python, ascii;
  const char *comma, *colon;
  int64_t indent; /* negative for one line */
};

static void write_in_ascii(struct jinja *jinja, const char *text) {
  for (const char *end = text + strlen(text); text < end;) {
    struct ng_character next = ng_utf8_decode(text, (size_t)(end - text));
    unsigned code = (unsigned)next.code;
    char escape[32] = {*text};
    if (code > 0xFFFF)
      snprintf(escape, sizeof escape, "\\u%04x\\u%04x", 0xD7C0 + (code >> 10),
               0xDC00 + (code & 0x3FF));
    else if (code > '~')
      snprintf(escape, sizeof escape, "\\u%04x", code);
    write_text(jinja, escape);
    text += next.size;
  }
}

static void write_quoted(struct jinja *jinja, struct datum string, struct notation notation) {
  const char *text = characters_of(jinja, string);
  if (strstr(text, NG_PLACEHOLDER_DATE))
    give_up(jinja, "quoting the date");
  struct text_start start = start_text(jinja);
  (notation.python ? ng_quote_as_python : ng_json_quote)(&jinja->output, text, strlen(text));
  (notation.ascii ? write_in_ascii : write_text)(jinja, end_text(jinja, start).text);
}

static void start_line(struct jinja *jinja, struct notation notation, int64_t level) {
  write_text(jinja, notation.indent < 0 ? "" : "\n");
  for (int64_t i = 0; i < notation.indent * level; i++)
    write_text(jinja, " ");
}

static void write_value(struct jinja *jinja, struct datum datum, struct notation notation,
                        int64_t level);

static void write_items(struct jinja *jinja, struct datum datum, struct notation notation,
                        int64_t level) {
  go_deeper(jinja);
  write_text(jinja, datum.type == LIST ? "[" : "{");
  for (size_t i = 0; i < datum.items->count; i++) {
    write_text(jinja, i ? notation.comma : "");
    start_line(jinja, notation, level + 1);
    if (datum.type == MAPPING) {
      write_quoted(jinja, datum.items->at[i].key, notation);
      write_text(jinja, notation.colon);
    }
    write_value(jinja, datum.items->at[i].value, notation, level + 1);
  }
  if (datum.items->count)
    start_line(jinja, notation, level);
  write_text(jinja, datum.type == LIST ? "]" : "}");
  jinja->depth--;
}

static void write_value(struct jinja *jinja, struct datum datum, struct notation notation,
                        int64_t level) {
  static const char *const words[][3] = {{"false", "true", "null"}, {"False", "True", "None"}};
  char digits[32];
  jinja->from_message |= datum.from_message;
  if (datum.type == UNDEFINED || datum.type > MAPPING || datum.variety == GENERATOR ||
      (notation.python && datum.variety))
    give_up(jinja, "printing this type of value");
  if (datum.type == STRING) {
    write_quoted(jinja, datum, notation);
  } else if (datum.type == INTEGER) {
    snprintf(digits, sizeof digits, "%lld", (long long)datum.number);
    write_text(jinja, digits);
  } else if (datum.type < INTEGER) {
    write_text(jinja, words[notation.python][datum.type == NONE ? 2 : datum.number]);
  } else {
    write_items(jinja, datum, notation, level);
  }
}

void write_datum(struct jinja *jinja, struct datum datum) {
  jinja->from_message |= datum.from_message;
  if (datum.type == STRING)
    write_text(jinja, datum.text);
  else if (datum.type != UNDEFINED)
    write_value(jinja, datum, (struct notation){true, false, ", ", ": ", -1}, 0);
}

struct datum as_string(struct jinja *jinja, struct datum datum) {
  if (datum.type == STRING)
    return datum;
  struct text_start start = start_text(jinja);
  write_datum(jinja, datum);
  return end_text(jinja, start);
}

struct datum to_json(struct jinja *jinja, struct datum datum, const struct items *arguments) {
  struct notation notation = {false, is_true(argument(arguments, 0, "ensure_ascii")), ", ", ": ",
                              -1};
  struct datum indent = argument(arguments, 1, "indent");
  struct datum separators = argument(arguments, 2, "separators");
  if (indent.type > NONE) {
    if ((notation.indent = number_of(jinja, indent)) < 0)
      give_up(jinja, "a negative indent");
    notation.comma = ",";
  }
  if (separators.type > NONE) {
    const struct items *both = as_list(jinja, separators).items;
    notation.comma = characters_of(jinja, argument(both, 0, ""));
    notation.colon = characters_of(jinja, argument(both, 1, ""));
  }
  if (is_true(argument(arguments, 3, "sort_keys")))
    give_up(jinja, "sort_keys");
  struct text_start start = start_text(jinja);
  write_value(jinja, datum, notation, 0);
  return end_text(jinja, start);
}
