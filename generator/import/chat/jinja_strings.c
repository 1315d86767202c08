/* Python's string methods, such as strip, split and replace. A method that searches a message
 * records what it searches for (note_search), so that checks.c can try that string. */
#include "jinja_library.h"

#include "../../../runtime/prompt/chat_format.h"
#include "../../../runtime/support/names.h"

#include <ctype.h>
#include <string.h>

const char *find_word(struct jinja *jinja, const char *text, const char *word) {
  const char *found = strstr(text, word);
  spend_on_jinja(jinja, strlen(word) + (found ? (size_t)(found - text) : strlen(text)));
  return found;
}

/* The first argument, which the method looks for. */
static const char *word_of(struct call call, const char *name) {
  const char *word = note_search(call.jinja, call.self, argument(call.arguments, 0, name));
  if (!*word)
    give_up(call.jinja, "looking for an empty string");
  return word;
}

/* Negative for no limit. */
static int64_t limit_of(struct call call, size_t position, const char *name) {
  struct datum limit = argument(call.arguments, position, name);
  return limit.type > NONE ? number_of(call.jinja, limit) : -1;
}

static bool is_ascii(const char *text) {
  while (*text && !(*text & 0x80))
    text++;
  return !*text;
}

static struct datum strip(struct call call) {
  struct datum characters = argument(call.arguments, 0, "chars");
  struct ng_passage kept = ng_plain(call.self.text);
  bool start = *call.name != 'r', end = *call.name != 'l';
  if (characters.type <= NONE) {
    kept = ng_trim_ends(kept, start * NG_TRIM_START | end * NG_TRIM_END);
    return part_of(call.jinja, call.self, kept.text, kept.size);
  }
  const char *set = characters_of(call.jinja, characters);
  if (!is_ascii(set) || (call.self.from_message && ng_trim(ng_plain(set)).size))
    give_up(call.jinja, "stripping these characters");
  spend_on_jinja(call.jinja, strlen(set) * kept.size);
  kept = ng_plain(kept.text + (start ? strspn(kept.text, set) : 0));
  while (end && kept.size && strchr(set, kept.text[kept.size - 1]))
    kept.size--;
  return part_of(call.jinja, call.self, kept.text, kept.size);
}

static int64_t count_words(struct call call, const char *word) {
  int64_t count = 0;
  for (const char *at = call.self.text; (at = find_word(call.jinja, at, word)); at += strlen(word))
    count++;
  return count;
}

static struct datum count(struct call call) {
  return integer(count_words(call, word_of(call, "")));
}

/* Splits the string at up to `most` occurrences of `word`, after skipping the first `passed`. */
static struct datum cut(struct call call, const char *word, int64_t passed, int64_t most) {
  struct datum list = new_container(call.jinja, LIST);
  const char *start = call.self.text;
  for (const char *at = start; most && (at = find_word(call.jinja, at, word)); at += strlen(word)) {
    if (passed-- > 0)
      continue;
    add_item(call.jinja, list, part_of(call.jinja, call.self, start, (size_t)(at - start)));
    start = at + strlen(word);
    most--;
  }
  add_item(call.jinja, list, part_of(call.jinja, call.self, start, strlen(start)));
  return list;
}

static struct datum split(struct call call) {
  const char *word = word_of(call, "sep");
  int64_t most = limit_of(call, 1, "maxsplit");
  bool from_end = *call.name == 'r' && most >= 0;
  return cut(call, word, from_end ? count_words(call, word) - most : 0, most);
}

static struct datum partition(struct call call) {
  const char *word = word_of(call, "");
  bool from_end = *call.name == 'r';
  const struct items *two = cut(call, word, from_end ? count_words(call, word) - 1 : 0, 1).items;
  struct datum parts[] = {string_datum(""), string_datum(""), string_datum("")};
  parts[from_end && two->count == 1 ? 2 : 0] = two->at[0].value;
  if (two->count == 2) {
    parts[1] = string_datum(word);
    parts[2] = two->at[1].value;
  }
  struct datum three = new_container(call.jinja, LIST);
  three.variety = TUPLE;
  for (size_t i = 0; i < COUNT(parts); i++)
    add_item(call.jinja, three, parts[i]);
  return three;
}

struct datum join_items(struct jinja *jinja, struct datum list, struct datum separator) {
  struct text_start start = start_text(jinja);
  for (size_t i = 0; i < list.items->count; i++) {
    write_datum(jinja, i ? separator : string_datum(""));
    write_datum(jinja, list.items->at[i].value);
  }
  return end_text(jinja, start);
}

static struct datum join(struct call call) {
  return join_items(call.jinja, as_list(call.jinja, argument(call.arguments, 0, "")), call.self);
}

static struct datum replace(struct call call) {
  struct datum parts = cut(call, word_of(call, "old"), 0, limit_of(call, 2, "count"));
  return join_items(call.jinja, parts, argument(call.arguments, 1, "new"));
}

/* startswith() and endswith(). The argument is a string, or a tuple of strings. */
static struct datum has_end(struct call call) {
  struct datum given = argument(call.arguments, 0, "");
  const struct items *ends = given.type == LIST ? given.items : call.arguments;
  bool has = false;
  for (size_t i = 0; i < ends->count; i++) {
    const char *end = note_search(call.jinja, call.self, ends->at[i].value);
    has |= (equal(call.name, "startswith") ? starts_with : ends_with)(call.self.text, end);
  }
  return truth(has);
}

static struct datum remove_end(struct call call) {
  const char *text = call.self.text, *end = word_of(call, "");
  bool prefix = equal(call.name, "removeprefix");
  size_t size = (prefix ? starts_with : ends_with)(text, end) ? strlen(end) : 0;
  return part_of(call.jinja, call.self, text + (prefix ? size : 0), strlen(text) - size);
}

/* Returns a position in characters, not bytes. */
static struct datum find(struct call call) {
  const char *word = word_of(call, ""), *found = find_word(call.jinja, call.self.text, word);
  for (const char *at = found; at && *call.name == 'r'; at = find_word(call.jinja, at + 1, word))
    found = at;
  int64_t index = found ? 0 : -1;
  for (const char *at = call.self.text; found && at < found; at++)
    index += (*at & 0xC0) != 0x80;
  return integer(index);
}

static struct datum change_case(struct call call) {
  const char *text = call.self.text;
  if (call.self.from_message || !is_ascii(text) || strstr(text, NG_PLACEHOLDER_DATE))
    give_up(call.jinja, format("'%s' on a message or on letters outside ASCII", call.name));
  struct text_start start = start_text(call.jinja);
  for (const char *at = text; *at; at++) {
    bool upper = equal(call.name, "upper") || (at == text && !equal(call.name, "lower")) ||
                 (equal(call.name, "title") && !isalpha((unsigned char)at[-1]));
    write_part(call.jinja, &(char){(char)(upper ? toupper(*at) : tolower(*at))}, 1);
  }
  return end_text(call.jinja, start);
}

/* format(). Each field is {}, {NUMBER} or {NAME}. */
static struct datum fill_fields(struct call call) {
  struct text_start start = start_text(call.jinja);
  size_t next = 0;
  for (const char *at = call.self.text; *at; at++) {
    if (*at != '{' || at[1] == '{') {
      write_part(call.jinja, at, 1);
      at += strchr("{}", *at) && at[1] == *at;
      continue;
    }
    size_t size = strcspn(++at, "}"), position = size ? SIZE_MAX : next++;
    const char *name = part_of(call.jinja, call.self, at, size).text;
    if (size && !name[strspn(name, "0123456789")])
      position = strtoul(name, NULL, 10);
    struct datum value = argument(call.arguments, position, name);
    if (call.self.from_message || !*(at += size) || value.type == UNDEFINED)
      give_up(call.jinja, "this format string");
    write_datum(call.jinja, value);
  }
  return end_text(call.jinja, start);
}

struct datum escape_html(struct jinja *jinja, struct datum string) {
  static const char signs[] = "&<>'\"";
  static const char *const entities[] = {"&amp;", "&lt;", "&gt;", "&#39;", "&#34;"};
  if (string.variety == MARKUP)
    return string;
  struct text_start start = start_text(jinja);
  jinja->from_message = string.from_message;
  for (const char *at = string.text; *at; at++)
    if (strchr(signs, *at))
      write_text(jinja, entities[strchr(signs, *at) - signs]);
    else
      write_part(jinja, at, 1);
  string.text = end_text(jinja, start).text;
  string.variety = MARKUP;
  return string;
}

static const struct builtin methods[] = {{"strip lstrip rstrip", 1, strip},
                                         {"split rsplit", 2, split},
                                         {"partition rpartition", 1, partition},
                                         {"replace", 3, replace},
                                         {"startswith endswith", 1, has_end},
                                         {"removeprefix removesuffix", 1, remove_end},
                                         {"find rfind", 1, find},
                                         {"count", 1, count},
                                         {"join", 1, join},
                                         {"upper lower capitalize title", 0, change_case},
                                         {"format", SIZE_MAX, fill_fields}};

bool is_string_method(const char *name) {
  for (size_t i = 0; i < COUNT(methods); i++)
    if (ng_is_listed(name, methods[i].names))
      return true;
  return false;
}

struct datum call_string_method(struct jinja *jinja, const char *name, struct datum self,
                                const struct items *arguments) {
  characters_of(jinja, self);
  for (size_t i = 0; i < COUNT(methods); i++)
    if (ng_is_listed(name, methods[i].names) && arguments->count <= methods[i].most_arguments &&
        (!self.variety || methods[i].run == strip))
      return methods[i].run((struct call){jinja, name, self, arguments});
  give_up(jinja, format("this use of '%.30s'", name));
}
