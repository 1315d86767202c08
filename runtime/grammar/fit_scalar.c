/* Fits one scalar to the schema. Each possible spelling of the scalar is offered to the matcher in
 * turn, the most literal first, so the schema alone decides which coercion applies. For example,
 * the bare text 1,200 becomes the number 1200 where a number is expected, and the string "1,200"
 * where a string is. */
#include "../support/utf8.h"
#include "fit_internal.h"

static bool try_text(struct ng_fit *fit, const char *text) {
  return ng_matcher_try(&fit->matcher, text, strlen(text));
}

/* Writes a complete number, true, false or null. */
static bool try_word(struct ng_fit *fit, const char *word) {
  const struct ng_matcher_state before = fit->matcher.now;
  size_t size = 0;
  while (ng_is_word_byte(word[size]))
    size++;
  if (!word[size] && try_text(fit, word) && ng_matcher_can_end(&fit->matcher))
    return true;
  fit->matcher.now = before;
  return false;
}

/* After an opening quote, writes exactly this text and the closing quote. One of the bytes in
 * `followers` must be able to come next; if it is NULL, the value must be able to end. */
static bool try_content(struct ng_fit *fit, const char *text, size_t size, const char *followers) {
  struct ng_matcher *matcher = &fit->matcher;
  const struct ng_matcher_state before = matcher->now;
  if ((!size || ng_matcher_try(matcher, text, size)) && try_text(fit, "\"") &&
      (followers ? ng_matcher_allows_any(matcher, followers) : ng_matcher_can_end(matcher)))
    return true;
  matcher->now = before;
  return false;
}

size_t ng_list_candidates(struct ng_fit *fit) {
  ng_buffer_clear(&fit->candidates);
  ng_matcher_list_strings(&fit->matcher, &fit->candidates);
  return fit->candidates.size / sizeof(struct ng_candidate);
}

/* Returns the text with only the escapes that JSON requires, as the schema's literals are spelled:
 * `caf\u00e9` becomes `café`. The result may be in `fit->scratch`. */
static const char *without_needless_escapes(struct ng_fit *fit, const char *text) {
  struct ng_buffer *scratch = &fit->scratch;
  if (!strchr(text, '\\'))
    return text;
  ng_buffer_clear(scratch);
  ng_json_print(scratch, "\"%s\"", text);
  struct ng_json_document document = ng_json_parse(ng_buffer_text(scratch, ""), scratch->size);
  ng_buffer_clear(scratch);
  if (document.root)
    ng_json_write(scratch, document.root);
  ng_json_free(&document);
  if (!scratch->size || scratch->failed)
    return text;
  ((char *)scratch->data)[scratch->size - 1] = 0;
  return (const char *)scratch->data + 1;
}

/* Returns whether the text looks like a unit symbol such as `mW` or `Mb`, whose meaning depends on
 * letter case. */
static bool is_symbol(const char *text, size_t size) {
  return size == 2 && ng_count_letters(text) == 2 && (text[0] < 'a') != (text[1] < 'a') &&
         ng_find_word("no ok on up ", text, size) < 0;
}

bool ng_fit_string(struct ng_fit *fit, const char *text, const char *followers) {
  if (try_content(fit, text, strlen(text), followers))
    return true;
  text = without_needless_escapes(fit, text);
  size_t count = ng_list_candidates(fit), size = strlen(text);
  const struct ng_candidate *candidates = fit->candidates.data, *found = NULL;
  for (size_t i = 0; i < count; i++) {
    const struct ng_candidate *candidate = &candidates[i];
    if (candidate->size == size && memcmp(candidate->text, text, size) == 0)
      return try_content(fit, text, size, followers);
    if (!ng_is_alike(candidate->text, candidate->size, text, size) || is_symbol(text, size))
      continue;
    if (found &&
        (found->size != candidate->size || memcmp(found->text, candidate->text, found->size) != 0))
      return false; /* the text resembles two different candidates */
    found = candidate;
  }
  return found && try_content(fit, found->text, found->size, followers);
}

static bool try_string(struct ng_fit *fit, const char *text) {
  const struct ng_matcher_state before = fit->matcher.now;
  if (try_text(fit, "\"") && ng_fit_string(fit, text, NULL))
    return true;
  fit->matcher.now = before;
  return false;
}

bool ng_fit_string_start(struct ng_fit *fit, const struct ng_tree_node *node, size_t most) {
  const char *text = ng_tree_text(&fit->tree, node->text);
  size_t at = 0, length = strlen(text);
  if (!try_text(fit, "\""))
    return false;
  for (size_t size = 0; text[at] && at < most; at += size) {
    size = text[at] != '\\'      ? ng_utf8_decode(text + at, length - at).size
           : text[at + 1] == 'u' ? 6
                                 : 2;
    if (!ng_matcher_try(&fit->matcher, text + at, size))
      break;
  }
  return !text[at];
}

/* Returns the length of a text without the punctuation that may follow a word, as in "Yes.". */
static size_t word_size(const char *text) {
  size_t size = strlen(text);
  while (size && ng_is_among(text[size - 1], ".!)\\\" "))
    size--;
  return size;
}

static bool is_one_of(const char *list, const char *text) {
  return ng_find_word(list, text, word_size(text)) >= 0;
}

bool ng_is_absent(const struct ng_tree *tree, const struct ng_tree_node *node) {
  const char *text = ng_tree_text(tree, node->text);
  return node->kind < NG_ARRAY_VALUE &&
         (!*text || is_one_of("null none nil undefined n/a unknown ", text));
}

/* Writes true, false or null for a word that means one of them, such as `True` or `None`. With
 * `converts`, "yes", "no", 1, 0 and words such as "N/A" count too. */
static bool try_constant(struct ng_fit *fit, const struct ng_tree_node *node, bool converts) {
  const char *text = ng_tree_text(&fit->tree, node->text);
  if (is_one_of(converts ? "true yes 1 " : "true ", text))
    return try_word(fit, "true");
  if (is_one_of(converts ? "false no 0 " : "false ", text))
    return try_word(fit, "false");
  return (converts ? ng_is_absent(&fit->tree, node) : is_one_of("null none ", text)) &&
         try_word(fit, "null");
}

/* Turns 7.50 into 7.5, and 31.0 into 31. */
static void drop_trailing_zeros(char *number) {
  char *end = number + strlen(number);
  if (!strchr(number, '.') || number[strcspn(number, "eE")])
    return;
  while (end[-1] == '0')
    end--;
  *(end - (end[-1] == '.')) = 0;
}

static bool try_number(struct ng_fit *fit, char *number) {
  if (try_word(fit, number))
    return true;
  drop_trailing_zeros(number);
  return try_word(fit, number);
}

/* Writes the valid number that shares the most leading digits with this one. For example, 40
 * becomes 4 under a maximum of 5. */
static bool try_nearest_number(struct ng_fit *fit, const char *number) {
  struct ng_matcher *matcher = &fit->matcher;
  const struct ng_matcher_state before = matcher->now;
  struct ng_matcher_state after_digit = before;
  matcher->lenient = false;
  for (; *number && ng_matcher_try(matcher, number, 1); number++)
    if (ng_is_digit(*number))
      after_digit = matcher->now;
  matcher->now = after_digit;
  bool found = after_digit.text > before.text && ng_matcher_finish_scalar(matcher);
  matcher->lenient = true;
  if (!found)
    matcher->now = before;
  return found;
}

/* Writes a text as a date, a date-time or a time, whichever the grammar accepts. The result is
 * doubtful if a part of the text is lost, or if the time zone is missing and UTC is assumed. */
static enum ng_conversion try_datetime(struct ng_fit *fit, const char *text) {
  struct ng_datetime datetime = ng_coerce_datetime(text);
  const char *time = *datetime.time ? datetime.time : "00:00:00",
             *zone = *datetime.zone ? datetime.zone : "Z";
  char whole[sizeof datetime];
  snprintf(whole, sizeof whole, "%sT%s%s", datetime.date, time, zone);
  bool complete = false;
  if (*datetime.date && try_string(fit, datetime.date))
    complete = strspn(time, "0:.") == strlen(time);
  else if (*datetime.date && try_string(fit, whole))
    complete = *datetime.zone;
  else if (*datetime.time && try_string(fit, strchr(whole, 'T') + 1))
    complete = *datetime.zone && !*datetime.date;
  else
    return NG_UNREADABLE;
  return complete && !datetime.doubtful ? NG_CERTAIN : NG_DOUBTFUL;
}

bool ng_fit_sentence(struct ng_fit *fit, const char *text) {
  size_t size = ng_count_letters(text), length = strlen(text);
  char word[8] = {0};
  int truth = ng_find_word("no yes false true ", text, size);
  if (truth >= 0 && ng_is_among(text[size], ",.!:;\\")) {
    memcpy(word, text, size);
    if (try_string(fit, word) || try_word(fit, truth % 2 ? "true" : "false"))
      return true;
  }
  const struct ng_matcher_state before = fit->matcher.now;
  size_t count = try_text(fit, "\"") ? ng_list_candidates(fit) : 0, mentions = 0;
  struct ng_candidate found = {0};
  for (size_t i = 0; i < count; i++) {
    const struct ng_candidate candidate = ((const struct ng_candidate *)fit->candidates.data)[i];
    ng_buffer_clear(&fit->scratch);
    ng_buffer_append(&fit->scratch, candidate.text, candidate.size);
    if (ng_is_within(ng_buffer_text(&fit->scratch, ""), text, length) && !mentions++)
      found = candidate;
  }
  bool negated = ng_is_within("not", text, length) || strstr(text, "n't");
  if (mentions == 1 && !negated && try_content(fit, found.text, found.size, NULL))
    return true;
  fit->matcher.now = before;
  return false;
}

/* Returns a scalar's text without a leading copy of its own key, so that "lot": "lot37" gives
 * 37. */
static const char *without_key(const struct ng_fit *fit, const struct ng_tree_node *node) {
  const char *text = ng_fit_text(fit, node->text), *key = ng_fit_text(fit, node->key);
  size_t size = ng_count_letters(text);
  return size && ng_is_digit(text[size]) && ng_is_alike(text, size, key, strlen(key)) ? text + size
                                                                                      : text;
}

enum ng_conversion ng_fit_scalar(struct ng_fit *fit, const struct ng_tree_node *node,
                                 bool converts) {
  const char *text = ng_tree_text(&fit->tree, node->text);
  bool bare = node->kind == NG_BARE_VALUE;
  char number[NG_NUMBER_BYTES];
  if (bare ? try_word(fit, text) || try_constant(fit, node, false)
           : node->kind == NG_QUOTED_VALUE && try_string(fit, text))
    return NG_CERTAIN;
  enum ng_conversion conversion =
      bare || converts ? ng_coerce_number(without_key(fit, node), number) : NG_UNREADABLE;
  /* Bare text such as `Room 12` is a string rather than a number, if it may be either. */
  bool is_null = is_one_of("null none nil undefined ", text);
  if (converts && bare && !is_null && ng_is_letter(*text) && try_string(fit, text))
    return NG_CERTAIN;
  if (conversion == NG_CERTAIN && (converts || !ng_is_letter(*text)) && try_number(fit, number))
    return NG_CERTAIN;
  if (!converts)
    return NG_UNREADABLE;
  if (try_constant(fit, node, true) || (bare && !is_null && try_string(fit, text)))
    return NG_CERTAIN;
  enum ng_conversion as_datetime = try_datetime(fit, text);
  if (as_datetime)
    return as_datetime;
  return conversion && (try_number(fit, number) || try_nearest_number(fit, number)) ? NG_DOUBTFUL
                                                                                    : NG_UNREADABLE;
}

bool ng_is_same_scalar(const struct ng_tree *tree, const struct ng_tree_node *a,
                       const struct ng_tree_node *b) {
  const char *a_text = ng_tree_text(tree, a->text), *b_text = ng_tree_text(tree, b->text);
  char a_number[NG_NUMBER_BYTES], b_number[NG_NUMBER_BYTES];
  struct ng_datetime a_datetime = ng_coerce_datetime(a_text),
                     b_datetime = ng_coerce_datetime(b_text);
  if (*a_datetime.date && !a_datetime.doubtful && *b_datetime.date && !b_datetime.doubtful)
    return !strcmp(a_datetime.date, b_datetime.date) && !strcmp(a_datetime.time, b_datetime.time) &&
           !strcmp(a_datetime.zone, b_datetime.zone);
  if (ng_coerce_number(a_text, a_number) != NG_CERTAIN ||
      ng_coerce_number(b_text, b_number) != NG_CERTAIN)
    return ng_is_alike(a_text, strlen(a_text), b_text, strlen(b_text));
  drop_trailing_zeros(a_number);
  drop_trailing_zeros(b_number);
  return strcmp(a_number, b_number) == 0;
}
