/* Fits one scalar. Its spellings are offered to the matcher in turn, the most literal first, so the
 * schema alone decides which conversion applies. */
#include "../support/utf8.h"
#include "fit_steps.h"

static bool try_text(struct ng_fit *fit, const char *text) {
  return ng_matcher_try(&fit->matcher, text, strlen(text));
}

/* Steps by a whole number or constant. */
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

/* `followers` are the bytes of which one must be able to come next, or NULL after a value. */
static bool try_content(struct ng_fit *fit, const char *text, size_t size, const char *followers) {
  struct ng_matcher *matcher = &fit->matcher;
  const struct ng_matcher_state before = matcher->now;
  if ((!size || ng_matcher_try(matcher, text, size)) && try_text(fit, "\"") &&
      (followers ? ng_matcher_allows_any(matcher, followers) : ng_matcher_can_end(matcher)))
    return true;
  matcher->now = before;
  return false;
}

size_t ng_list_choices(struct ng_fit *fit) {
  ng_buffer_clear(&fit->choices);
  ng_matcher_list_strings(&fit->matcher, &fit->choices);
  return fit->choices.size / sizeof(struct ng_choice);
}

/* The schema's literals have no escapes but those that JSON needs. */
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

/* In a symbol such as `mW` or `Mb`, a change of letter case makes another unit. */
static bool is_symbol(const char *text, size_t size) {
  return size == 2 && ng_count_letters(text) == 2 && (text[0] < 'a') != (text[1] < 'a') &&
         ng_find_word("no ok on up ", text, size) < 0;
}

bool ng_fit_string(struct ng_fit *fit, const char *text, const char *followers) {
  if (try_content(fit, text, strlen(text), followers))
    return true;
  text = without_needless_escapes(fit, text);
  size_t count = ng_list_choices(fit), size = strlen(text);
  const struct ng_choice *choices = fit->choices.data, *found = NULL;
  for (size_t i = 0; i < count; i++) {
    const struct ng_choice *choice = &choices[i];
    if (choice->size == size && memcmp(choice->text, text, size) == 0)
      return try_content(fit, text, size, followers);
    if (!ng_is_alike(choice->text, choice->size, text, size) || is_symbol(text, size))
      continue;
    if (found &&
        (found->size != choice->size || memcmp(found->text, choice->text, found->size) != 0))
      return false; /* the text could be either */
    found = choice;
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

/* The length of a text without the punctuation that a sentence or a call may put after a word. */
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

/* The valid number that has the most leading digits in common with this one. */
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

/* A time needs a zone, so one that has none is taken, doubtfully, to be in UTC. */
static enum ng_reading try_moment(struct ng_fit *fit, const char *text) {
  struct ng_moment moment = ng_coerce_moment(text);
  const char *time = *moment.time ? moment.time : "00:00:00",
             *zone = *moment.zone ? moment.zone : "Z";
  char whole[sizeof moment];
  snprintf(whole, sizeof whole, "%sT%s%s", moment.date, time, zone);
  bool complete = false;
  if (*moment.date && try_string(fit, moment.date))
    complete = strspn(time, "0:.") == strlen(time);
  else if (*moment.date && try_string(fit, whole))
    complete = *moment.zone;
  else if (*moment.time && try_string(fit, strchr(whole, 'T') + 1))
    complete = *moment.zone && !*moment.date;
  else
    return NG_UNREADABLE;
  return complete && !moment.doubtful ? NG_CERTAIN : NG_DOUBTFUL;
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
  size_t count = try_text(fit, "\"") ? ng_list_choices(fit) : 0, mentions = 0;
  struct ng_choice found = {0};
  for (size_t i = 0; i < count; i++) {
    const struct ng_choice choice = ((const struct ng_choice *)fit->choices.data)[i];
    ng_buffer_clear(&fit->scratch);
    ng_buffer_append(&fit->scratch, choice.text, choice.size);
    if (ng_is_within(ng_buffer_text(&fit->scratch, ""), text, length) && !mentions++)
      found = choice;
  }
  bool negated = ng_is_within("not", text, length) || strstr(text, "n't");
  if (mentions == 1 && !negated && try_content(fit, found.text, found.size, NULL))
    return true;
  fit->matcher.now = before;
  return false;
}

/* A number may be written after its own key, as in "lot": "lot37". */
static const char *without_key(const struct ng_fit *fit, const struct ng_tree_node *node) {
  const char *text = ng_fit_text(fit, node->text), *key = ng_fit_text(fit, node->key);
  size_t size = ng_count_letters(text);
  return size && ng_is_digit(text[size]) && ng_is_alike(text, size, key, strlen(key)) ? text + size
                                                                                      : text;
}

enum ng_reading ng_fit_scalar(struct ng_fit *fit, const struct ng_tree_node *node, bool converts) {
  const char *text = ng_tree_text(&fit->tree, node->text);
  bool bare = node->kind == NG_BARE_VALUE;
  char number[NG_NUMBER_BYTES];
  if (bare ? try_word(fit, text) || try_constant(fit, node, false)
           : node->kind == NG_QUOTED_VALUE && try_string(fit, text))
    return NG_CERTAIN;
  enum ng_reading reading =
      bare || converts ? ng_coerce_number(without_key(fit, node), number) : NG_UNREADABLE;
  /* Bare text such as `Room 12` is a string rather than a number, if it may be either. */
  bool is_null = is_one_of("null none nil undefined ", text);
  if (converts && bare && !is_null && ng_is_letter(*text) && try_string(fit, text))
    return NG_CERTAIN;
  if (reading == NG_CERTAIN && (converts || !ng_is_letter(*text)) && try_number(fit, number))
    return NG_CERTAIN;
  if (!converts)
    return NG_UNREADABLE;
  if (try_constant(fit, node, true) || (bare && !is_null && try_string(fit, text)))
    return NG_CERTAIN;
  enum ng_reading as_moment = try_moment(fit, text);
  if (as_moment)
    return as_moment;
  return reading && (try_number(fit, number) || try_nearest_number(fit, number)) ? NG_DOUBTFUL
                                                                                 : NG_UNREADABLE;
}

bool ng_is_same_scalar(const struct ng_tree *tree, const struct ng_tree_node *a,
                       const struct ng_tree_node *b) {
  const char *a_text = ng_tree_text(tree, a->text), *b_text = ng_tree_text(tree, b->text);
  char a_number[NG_NUMBER_BYTES], b_number[NG_NUMBER_BYTES];
  struct ng_moment a_moment = ng_coerce_moment(a_text), b_moment = ng_coerce_moment(b_text);
  if (*a_moment.date && !a_moment.doubtful && *b_moment.date && !b_moment.doubtful)
    return !strcmp(a_moment.date, b_moment.date) && !strcmp(a_moment.time, b_moment.time) &&
           !strcmp(a_moment.zone, b_moment.zone);
  if (ng_coerce_number(a_text, a_number) != NG_CERTAIN ||
      ng_coerce_number(b_text, b_number) != NG_CERTAIN)
    return ng_is_alike(a_text, strlen(a_text), b_text, strlen(b_text));
  drop_trailing_zeros(a_number);
  drop_trailing_zeros(b_number);
  return strcmp(a_number, b_number) == 0;
}
