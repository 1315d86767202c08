/* What Jinja does with values. A template that looks for words in a message could act on text that
 * no probe has, so only the words that the probes cover may be looked for. */
#include "jinja_values.h"

#include "../../../runtime/json/json.h"
#include "../../../runtime/prompt/chat_form.h"

#include <string.h>

enum { MAX_DEPTH = 40, MAX_WORK = 2000000 };

void give_up(struct jinja *jinja, const char *problem) {
  jinja->problem = problem;
  longjmp(jinja->exit, 1);
}

void spend_on_jinja(struct jinja *jinja, size_t work) {
  if ((jinja->work += work) > MAX_WORK || jinja->depth > MAX_DEPTH)
    give_up(jinja, "so much work, or such deep nesting");
}

struct datum string_datum(const char *text) {
  return (struct datum){STRING, .text = text};
}

struct datum new_container(int type) {
  return (struct datum){type, .first = allocate(1, sizeof(struct binding *))};
}

struct binding *bind_name(const char *name, struct datum datum, struct binding *next) {
  struct binding *binding = allocate(1, sizeof *binding);
  *binding = (struct binding){name, datum, next};
  return binding;
}

void put_member(struct datum container, const char *name, struct datum datum) {
  struct binding **at = container.first;
  while (*at && !(name && (*at)->name && equal((*at)->name, name)))
    at = &(*at)->next;
  *at = bind_name(name, datum, *at ? (*at)->next : NULL);
}

int64_t length_of(struct datum datum) {
  int64_t length = datum.type == STRING ? (int64_t)strlen(datum.text) : 0;
  for (const struct binding *item = datum.first ? *datum.first : NULL; item; item = item->next)
    length++;
  return length;
}

bool is_true(struct datum datum) {
  return datum.number || length_of(datum);
}

static const char *sought(struct jinja *jinja, struct datum within, struct datum wanted) {
  if (within.type != STRING || wanted.type != STRING)
    give_up(jinja, "a search in what is no string");
  if (within.said && !wanted.said &&
      !strstr("|||\n|<think>|</think>|<tool_response>|</tool_response>|",
              format("|%s|", wanted.text)))
    give_up(jinja, format("looking for '%.30s' in a message", wanted.text));
  return wanted.text;
}

bool same_datum(struct jinja *jinja, struct datum a, struct datum b) {
  if (a.type == STRING && b.type == STRING)
    return equal(sought(jinja, a, b), sought(jinja, b, a));
  if (a.first && a.type == b.type && a.first != b.first && (*a.first && *b.first))
    give_up(jinja, "comparing lists");
  return a.type == b.type && a.number == b.number && length_of(a) == length_of(b);
}

bool contains(struct jinja *jinja, struct datum whole, struct datum wanted) {
  if (whole.type == STRING)
    return strstr(whole.text, sought(jinja, whole, wanted));
  for (const struct binding *item = whole.first ? *whole.first : NULL; item; item = item->next)
    if (same_datum(jinja, item->name ? string_datum(item->name) : item->datum, wanted))
      return true;
  return false;
}

struct datum as_string(struct jinja *jinja, struct datum datum) {
  if (datum.first)
    give_up(jinja, "printing a list or a mapping");
  switch (datum.type) {
  case STRING:
    return datum;
  case UNDEFINED:
    return string_datum("");
  case NONE:
    return string_datum("None");
  case INTEGER:
    return string_datum(format("%lld", (long long)datum.number));
  default:
    return string_datum(datum.number ? "True" : "False");
  }
}

struct datum item_of(struct jinja *jinja, struct datum whole, struct datum key) {
  if (whole.type == UNDEFINED || (whole.type == STRING && key.type == INTEGER))
    give_up(jinja, "a part of a string, or of what is undefined");
  int64_t index = key.number < 0 ? key.number + length_of(whole) : key.number;
  for (const struct binding *item = whole.first ? *whole.first : NULL; item; item = item->next)
    if (item->name ? key.type == STRING && equal(item->name, key.text)
                   : key.type == INTEGER && !index--)
      return item->datum;
  return (struct datum){UNDEFINED, .number = 0};
}

struct datum slice_of(struct jinja *jinja, struct datum list, const struct datum bounds[3]) {
  int64_t length = length_of(list), ends[2] = {0, length};
  bool reversed = bounds[2].number == -1 && !bounds[0].type && !bounds[1].type;
  if (list.type != LIST || (bounds[2].type && !reversed))
    give_up(jinja, "this slice");
  for (size_t i = 0; i < 2; i++)
    if (bounds[i].type != UNDEFINED)
      ends[i] = bounds[i].number < 0 ? bounds[i].number + length : bounds[i].number;
  struct datum slice = new_container(LIST);
  spend_on_jinja(jinja, (size_t)(length * length));
  for (int64_t i = 0; i < length; i++)
    if (i >= ends[0] && i < ends[1])
      put_member(
          slice, NULL,
          item_of(jinja, list, (struct datum){INTEGER, .number = reversed ? length - 1 - i : i}));
  return slice;
}

bool passes_test(struct jinja *jinja, struct datum datum, const char *test) {
  static const char *const types[] = {"undefined", "none", "boolean", "number",
                                      "string",    "",     "mapping"};
  for (size_t i = 0; i < COUNT(types); i++)
    if (equal(test, types[i]))
      return datum.type == i;
  if (equal(test, "true") || equal(test, "false"))
    return datum.type == BOOLEAN && datum.number == (*test == 't');
  if (!equal(test, "defined") && !equal(test, "iterable") && !equal(test, "sequence"))
    give_up(jinja, format("the test %.30s", test));
  return *test == 'd' ? datum.type != UNDEFINED : datum.type >= STRING || datum.type == UNDEFINED;
}

static struct datum substring(struct datum whole, const char *text, size_t size) {
  return (struct datum){STRING, .text = copy(text, size), .said = whole.said};
}

static struct datum strip(struct jinja *jinja, const char *name, struct datum self,
                          struct datum characters) {
  const char *start = self.text, *end = start + strlen(start);
  struct ng_passage kept = ng_trim(ng_plain(start));
  if (characters.type == STRING) {
    kept = ng_plain(start + strspn(start, sought(jinja, self, characters)));
    while (kept.size && strchr(characters.text, kept.text[kept.size - 1]))
      kept.size--;
  }
  if (!equal(name, "rstrip"))
    start = kept.text;
  if (!equal(name, "lstrip"))
    end = kept.size ? kept.text + kept.size : start;
  return substring(self, start, (size_t)(end - start));
}

static struct datum split(struct jinja *jinja, struct datum self, struct datum separator) {
  struct datum list = new_container(LIST);
  const char *at = self.text, *mark = sought(jinja, self, separator);
  for (const char *next; *mark && (next = strstr(at, mark)); at = next + strlen(mark)) {
    spend_on_jinja(jinja, ITEM_WORK + (size_t)length_of(list));
    put_member(list, NULL, substring(self, at, (size_t)(next - at)));
  }
  put_member(list, NULL, substring(self, at, strlen(at)));
  return list;
}

static struct datum count_up(struct jinja *jinja, const struct datum given[3]) {
  struct datum list = new_container(LIST);
  int64_t end = given[given[1].type != UNDEFINED].number,
          step = given[2].number ? given[2].number : 1;
  for (int64_t i = given[1].type ? given[0].number : 0; step > 0 ? i < end : i > end; i += step) {
    spend_on_jinja(jinja, ITEM_WORK + (size_t)length_of(list));
    put_member(list, NULL, (struct datum){INTEGER, .number = i});
  }
  return list;
}

static struct datum or_none(struct datum datum) {
  return datum.type == UNDEFINED ? (struct datum){NONE, .number = 0} : datum;
}

/* A namespace may hold itself. */
static void weigh_json(struct jinja *jinja, struct datum datum) {
  jinja->depth++;
  spend_on_jinja(jinja, ITEM_WORK + (size_t)length_of(datum));
  for (const struct binding *item = datum.first ? *datum.first : NULL; item; item = item->next)
    weigh_json(jinja, item->datum);
  jinja->depth--;
}

static void write_json(struct jinja *jinja, struct ng_buffer *out, struct datum datum) {
  if (datum.type == STRING) {
    ng_json_print(out, "%q", datum.text);
  } else if (datum.first) {
    append(out, datum.type == LIST ? "[" : "{");
    for (const struct binding *item = *datum.first; item; item = item->next) {
      ng_json_print(out, datum.type == MAPPING ? "%q:" : "", item->name ? item->name : "");
      write_json(jinja, out, item->datum);
      append(out, item->next ? "," : "");
    }
    append(out, datum.type == LIST ? "]" : "}");
  } else {
    append(out, datum.type <= NONE ? "null" : lower_case(as_string(jinja, datum).text));
  }
}

/* As transformers has it, which is json.dumps. */
static struct datum to_json(struct jinja *jinja, struct datum self, struct datum arguments) {
  enum { MAX_INDENT = 8 };
  struct datum indent = item_of(jinja, arguments, string_datum("indent"));
  struct ng_buffer text = {0};
  weigh_json(jinja, self);
  write_json(jinja, &text, self);
  const char *compact = finish(&text);
  struct ng_json_document document = ng_json_parse(compact, strlen(compact));
  if (document.root)
    ng_json_write_spaced(&text, document.root, smaller((size_t)indent.number, MAX_INDENT));
  ng_json_free(&document);
  return (struct datum){STRING, .text = finish(&text), .said = self.said};
}

struct datum call_builtin(struct jinja *jinja, const char *name, struct datum self,
                          struct datum arguments) {
  struct datum given[3] = {0};
  const struct binding *argument = *arguments.first;
  for (size_t i = 0; argument && i < COUNT(given); argument = argument->next)
    given[i++] = argument->datum;
  spend_on_jinja(jinja, (size_t)length_of(self));
  if (equal(name, "raise_exception"))
    give_up(jinja, NULL);
  if (equal(name, "namespace"))
    return (struct datum){MAPPING, .first = arguments.first};
  if (equal(name, "tojson"))
    return to_json(jinja, self, arguments);
  if (equal(name, "range"))
    return count_up(jinja, given);
  if (equal(name, "strftime_now") && given->type == STRING && strlen(given->text) < 32)
    return string_datum(format(NG_CHAT_DATE "%s" NG_CHAT_DATE, given->text));
  if ((equal(name, "length") || equal(name, "count")) && self.type != STRING)
    return (struct datum){INTEGER, .number = length_of(self)};
  if (equal(name, "default")) {
    bool lacking = self.type == UNDEFINED || (is_true(given[1]) && !is_true(self));
    return lacking ? or_none(given[0]) : self;
  }
  if (equal(name, "get")) {
    struct datum found = item_of(jinja, self, given[0]);
    return found.type == UNDEFINED ? or_none(given[1]) : found;
  }
  if (equal(name, "string") || equal(name, "safe"))
    return as_string(jinja, self);
  if (strstr(" trim strip lstrip rstrip ", format(" %s ", name)))
    return strip(jinja, name, as_string(jinja, self), given[0]);
  if (equal(name, "startswith") || equal(name, "endswith")) {
    const char *end = sought(jinja, self, given[0]);
    return (struct datum){BOOLEAN, .number = equal(name, "startswith") ? starts_with(self.text, end)
                                                                       : ends_with(self.text, end)};
  }
  if (!equal(name, "split") || given[1].type)
    give_up(jinja, format("'%.30s'", name));
  return split(jinja, self, given[0]);
}
