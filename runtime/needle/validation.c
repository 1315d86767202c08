/* The `validation` member of Needle's answer. It flags an argument as ungrounded if its value
 * occurs nowhere in the conversation, and flags a request that is negated. The flags never
 * change a call. Cactus's clients refuse a flagged call, so in doubt a rule raises no flag.
 * Number words and negations are recognised only in English. */
#include "../support/utf8.h"
#include "needle.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyz'"
#define DIGITS "0123456789"

/* Folds Latin-1, Greek and Cyrillic to lower case, white space and underscores to single spaces,
 * and curly apostrophes to plain ones. */
void ng_fold(struct ng_buffer *out, const char *text, size_t size) {
  bool spaced = false;
  for (size_t at = 0; at < size;) {
    struct ng_character next = ng_utf8_decode(text + at, size - at);
    int32_t c = next.code;
    at += next.size;
    if ((c >= 'A' && c <= 'Z') || (c >= 0xC0 && c <= 0xDE && c != 0xD7) ||
        (c >= 0x391 && c <= 0x3A9) || (c >= 0x410 && c <= 0x42F))
      c += 32;
    c = c == u'\u2018' || c == u'\u2019' ? '\'' : c;
    c = c <= ' ' || c == '_' || c == u'\u00A0' ? ' ' : c;
    char bytes[4];
    if (c != ' ' || !spaced)
      ng_buffer_append(out, bytes, ng_utf8_encode((uint32_t)c, bytes));
    spaced = c == ' ';
  }
  ng_buffer_add(out, "");
}

/* Returns the index, from 1, of the word at `text` in a list that has a space around each word.
 * Returns 0 if it is not listed. */
static int find_word(const char *text, const char *list) {
  size_t size = strspn(text, LETTERS);
  for (int place = 1; *++list; place++, list += strcspn(list, " "))
    if (size && strncmp(list, text, size) == 0 && list[size] == ' ')
      return place;
  return 0;
}

static const char *next_word(const char *text) {
  text += strspn(text, LETTERS);
  return text + strspn(text, " -");
}

/* Whether the number words at `text`, such as "two hundred and five", or any start of them,
 * spell the number that has this ng_json_hash. */
static bool says_number(const char *text, uint64_t hash) {
  unsigned long done = 0, part = 0;
  for (const char *word = text; done + part < 1000000; word = next_word(word)) {
    int small =
        find_word(word, " zero one two three four five six seven eight nine ten eleven twelve "
                        "thirteen fourteen fifteen sixteen seventeen eighteen nineteen twenty ");
    int tens = find_word(word, " thirty forty fifty sixty seventy eighty ninety "),
        scale = find_word(word, " dozen hundred thousand ");
    if (word > text && (done || part >= 100) && find_word(word, " and "))
      continue;
    unsigned long more = word == text && find_word(word, " a an once ");
    if (small || tens)
      more = (unsigned long)(small ? small - 1 : 20 + 10 * tens);
    if ((!small && !more && !scale) ||
        (!scale && word > text && (!more || part % (more < 10 ? 10 : 100))))
      return false;
    part = scale ? (part + !part) * (unsigned long[]){12, 100, 1000}[scale - 1] : part + more;
    if (scale == 3)
      done += part, part = 0;
    char digits[24];
    if (ng_json_hash(digits, (size_t)snprintf(digits, sizeof digits, "%lu", done + part)) == hash)
      return true;
  }
  return false;
}

/* Whether the digits at `text` are the number with this hash. A comma is tried as a separator of
 * thousands, as a decimal point, and as the end of the number. */
static bool shows_number(const char *text, uint64_t hash) {
  for (int reading = 0; reading < 3; reading++) {
    char digits[64];
    size_t size = 0;
    bool point = false;
    for (const char *at = text; size < sizeof digits; at++) {
      size_t run = *at == ',' || *at == '.' ? strspn(at + 1, DIGITS) : 0;
      if (*at >= '0' && *at <= '9')
        digits[size++] = *at;
      else if (run && !point && (*at == '.' || reading == 1))
        digits[size++] = '.', point = true;
      else if (run != 3 || point || reading)
        break;
    }
    if (ng_json_hash(digits, size) == hash)
      return true;
  }
  return false;
}

/* A sign may be said in many ways, so only the magnitude is looked for. */
static bool has_number(const char *evidence, const char *number) {
  number += *number == '-';
  uint64_t hash = ng_json_hash(number, strlen(number));
  for (const char *at = evidence; *at;) {
    size_t digits = strspn(at, DIGITS), letters = strspn(at, LETTERS);
    bool numeral = digits || (*at == '.' && strspn(at + 1, DIGITS));
    if (numeral ? shows_number(at, hash) : letters && says_number(at, hash))
      return true;
    if (digits && at[digits] == '.')
      digits += 1 + strspn(at + digits + 1, DIGITS);
    at += digits + letters ? digits + letters : 1;
  }
  return false;
}

/* Returns where a JSON string, once folded, next occurs in the text at `from`, or NULL. Stores
 * its folded length. */
static const char *find_string(const char *from, const struct ng_json *value, size_t *size) {
  struct ng_buffer folded = {0};
  struct ng_passage trimmed = ng_trim((struct ng_passage){value->text, value->size, false});
  ng_fold(&folded, trimmed.text, trimmed.size);
  const char *found = folded.failed ? from : strstr(from, folded.data);
  *size = folded.size;
  free(folded.data);
  return found;
}

/* An enum's value or a date need not be quoted from anywhere. */
static bool is_exempt(const struct ng_rule *rule, const struct ng_json *value) {
  struct ng_buffer text = {0};
  bool exempt = value->type < NG_JSON_NUMBER;
  ng_json_write(&text, value);
  for (const struct ng_alternative *alternative = rule->first; alternative && !text.failed;
       alternative = alternative->next)
    exempt |= alternative->type == NG_JSON_NULL
                  ? ng_find_literal(alternative, text.data) != NULL
                  : alternative->dated && ng_alternative_allows(alternative, value);
  free(text.data);
  return exempt;
}

/* The rule for a child of the value, if the alternative has such a child. */
static const struct ng_rule *rule_of(const struct ng_alternative *alternative,
                                     const struct ng_json *child, size_t index) {
  struct ng_buffer key = {0};
  if (!child->key)
    return ng_item_rule(alternative, index);
  ng_json_quote(&key, child->key, child->key_size);
  const struct ng_literal *literal = key.failed ? NULL : ng_find_literal(alternative, key.data);
  free(key.data);
  if (literal)
    return literal->value;
  struct ng_json name = {NG_JSON_STRING, .text = child->key, .size = child->key_size};
  for (const struct ng_extra_members *others = alternative->others; others; others = others->next)
    for (const struct ng_alternative *key_alternative = others->key->first; key_alternative;
         key_alternative = key_alternative->next)
      if (key_alternative->type == NG_JSON_NULL || ng_alternative_allows(key_alternative, &name))
        return others->value;
  return NULL;
}

static void walk(struct ng_buffer *out, struct ng_buffer *path, const struct ng_rule *rule,
                 const struct ng_json *value, const char *evidence);

/* Walks each child of a list or an object. Returns false if this alternative of the schema does
 * not allow one of them. */
static bool walk_children(struct ng_buffer *out, struct ng_buffer *path,
                          const struct ng_alternative *alternative, const struct ng_json *value,
                          const char *evidence) {
  size_t index = 0, length = path->size;
  for (const struct ng_json *child = value->first; child;
       child = child->next, path->size = length) {
    const struct ng_rule *rule = rule_of(alternative, child, index);
    if (!rule)
      return false;
    ng_json_add_step(path, child, index++);
    walk(out, path, rule, child, evidence);
  }
  return true;
}

static void walk(struct ng_buffer *out, struct ng_buffer *path, const struct ng_rule *rule,
                 const struct ng_json *value, const char *evidence) {
  size_t size = 0, start = out->size, fewest = SIZE_MAX;
  if (is_exempt(rule, value) || path->failed)
    return;
  if (value->type < NG_JSON_ARRAY) {
    if (value->type == NG_JSON_NUMBER ? !has_number(evidence, value->text)
                                      : !find_string(evidence, value, &size))
      ng_json_print(out, "%b,", (char *)path->data, path->size);
    return;
  }
  /* A value may fit several alternatives of its schema. The one with the least to flag counts. */
  for (const struct ng_alternative *alternative = rule->first;
       alternative && fewest && !out->failed; alternative = alternative->next) {
    size_t end = out->size;
    if (alternative->type == value->type &&
        walk_children(out, path, alternative, value, evidence) && out->size - end < fewest) {
      fewest = out->size - end;
      memmove((char *)out->data + start, (char *)out->data + end, fewest);
    }
    out->size = fewest == SIZE_MAX ? start : start + fewest;
  }
}

void ng_list_ungrounded(struct ng_buffer *out, const struct ng_tool *tool,
                        const struct ng_json *arguments, const char *evidence) {
  struct ng_buffer path = {0};
  ng_buffer_add(&path, tool->name);
  walk(out, &path, tool->arguments, arguments, evidence);
  out->failed |= path.failed;
  free(path.data);
}

/* Whether a string argument quotes the word at this place of the request. A negation in the text
 * of a note, for example, forbids nothing. */
static bool is_quoted(const struct ng_json *value, const char *request, const char *place) {
  size_t size = 0;
  for (const char *at = request;
       value->type == NG_JSON_STRING && at <= place && (at = find_string(at, value, &size)); at++)
    if (at <= place && at + size >= place + strspn(place, LETTERS))
      return true;
  for (const struct ng_json *child = value->first; child; child = child->next)
    if (is_quoted(child, request, place))
      return true;
  return false;
}

/* Whether this word, after `previous`, tells someone not to do a thing. */
static bool forbids(const char *word, const char *previous) {
  const char *next = next_word(word);
  if ((find_word(word, " do should must ") && find_word(next, " not ")) ||
      (find_word(word, " no ") && find_word(next, " need ")))
    next = next_word(next);
  else if (!find_word(word, " don't dont never shouldn't mustn't "))
    return false;
  if (find_word(next, " ever "))
    next = next_word(next);
  if (find_word(previous, " i we they he she it ")) /* a statement, unless of a wish */
    return find_word(next, " want need ");
  return !find_word(next, " forget worry hesitate mind disturb ");
}

bool ng_is_negated(const char *request, const struct ng_json *calls) {
  struct ng_buffer folded = {0};
  bool negated = false;
  ng_fold(&folded, request, strlen(request));
  for (const char *at = folded.failed ? "" : folded.data, *previous = ""; *at && !negated;) {
    size_t letters = *at == '\'' ? 0 : strspn(at, LETTERS);
    negated = letters && forbids(at, previous) && !is_quoted(calls, folded.data, at);
    if (*at != ' ')
      previous = letters ? at : "";
    at += letters ? letters : 1;
  }
  free(folded.data);
  return negated;
}
