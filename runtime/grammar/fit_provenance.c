/* Decides where a value came from: whether the model had written it before, copied it from the
 * prompt, or invented it when it was asked. fit.c uses the answers to move values between keys, and
 * to decide which values to report as overruled. These are heuristics, which compare texts loosely
 * (coerce.h). */
#include "fit_internal.h"

/* A predicate on a scalar node. `other` is passed through from find_leaf. */
typedef bool leaf_test(struct ng_fit *fit, uint32_t leaf, uint32_t other);

/* Returns the first scalar within a value, at any depth, that passes the test; or 0. */
static uint32_t find_leaf(struct ng_fit *fit, uint32_t number, leaf_test *test, uint32_t other) {
  if (ng_is_scalar(ng_fit_node(fit, number)))
    return test(fit, number, other) ? number : 0;
  NG_EACH_CHILD(child, number) {
    uint32_t found = find_leaf(fit, child, test, other);
    if (found)
      return found;
  }
  return 0;
}

/* Returns whether a member describes something other than its object does, so that its scalars must
 * not be moved into that object. A list of several containers does. So does an object that shares a
 * key with the outer one, as "boss" does in {"name": "Bo", "boss": {"name": "Al"}}. */
static bool is_other_record(const struct ng_fit *fit, uint32_t object, uint32_t member) {
  NG_EACH_CHILD(inner, member) {
    const char *key = ng_fit_text(fit, ng_fit_node(fit, inner)->key);
    if (ng_fit_node(fit, member)->kind == NG_ARRAY_VALUE)
      return !ng_is_scalar(ng_fit_node(fit, inner)) && ng_fit_node(fit, inner)->next;
    NG_EACH_CHILD(own, object)
      if (ng_fit_node(fit, own)->written && !ng_fit_node(fit, own)->supplied &&
          strcmp(ng_fit_text(fit, ng_fit_node(fit, own)->key), key) == 0)
        return true;
  }
  return false;
}

static uint32_t find_spare_leaf(struct ng_fit *fit, uint32_t object, leaf_test *test,
                                uint32_t other) {
  NG_EACH_CHILD(member, object) {
    bool spare = !ng_fit_node(fit, member)->written && !is_other_record(fit, object, member);
    uint32_t found = spare ? find_leaf(fit, member, test, other) : 0;
    if (found)
      return found;
  }
  return 0;
}

static bool fits_here(struct ng_fit *fit, uint32_t leaf, bool converts) {
  const struct ng_matcher_state before = fit->matcher.now;
  bool fits = ng_fit_scalar(fit, ng_fit_node(fit, leaf), converts) == NG_CERTAIN;
  fit->matcher.now = before;
  return fits;
}

static bool is_another_that_fits(struct ng_fit *fit, uint32_t leaf, uint32_t other) {
  return leaf != other && fits_here(fit, leaf, false);
}

uint32_t ng_find_only_fit(struct ng_fit *fit, uint32_t container) {
  uint32_t found = find_leaf(fit, container, is_another_that_fits, 0);
  return find_leaf(fit, container, is_another_that_fits, found) ? 0 : found;
}

/* Returns false for true, false and null. Those occur in many fields and are not quoted from a
 * prompt, so finding one elsewhere says nothing about where it came from. */
static bool is_distinctive(struct ng_fit *fit, uint32_t leaf, uint32_t unused) {
  (void)unused;
  const char *text = ng_fit_text(fit, ng_fit_node(fit, leaf)->text);
  return ng_find_word("true false null ", text, strlen(text)) < 0;
}

static bool is_unclaimed(struct ng_fit *fit, uint32_t leaf) {
  const struct ng_tree_node *node = ng_fit_node(fit, leaf);
  return !node->claimed && !ng_is_absent(&fit->tree, node) && is_distinctive(fit, leaf, 0);
}

static bool could_be_due(struct ng_fit *fit, uint32_t leaf, uint32_t unused) {
  (void)unused;
  return is_unclaimed(fit, leaf) &&
         (ng_matcher_allows_any(&fit->matcher, "{[") || fits_here(fit, leaf, true));
}

bool ng_has_spare_fit(struct ng_fit *fit, uint32_t object) {
  return find_spare_leaf(fit, object, could_be_due, 0);
}

static bool is_same(struct ng_fit *fit, uint32_t leaf, uint32_t other) {
  return ng_is_same_scalar(&fit->tree, ng_fit_node(fit, leaf), ng_fit_node(fit, other));
}

static bool is_unclaimed_and_same(struct ng_fit *fit, uint32_t leaf, uint32_t other) {
  return is_unclaimed(fit, leaf) && is_same(fit, leaf, other);
}

static bool repeats_spare(struct ng_fit *fit, uint32_t leaf, uint32_t object) {
  return find_spare_leaf(fit, object, is_unclaimed_and_same, leaf);
}

uint32_t ng_claim_spare(struct ng_fit *fit, uint32_t object, uint32_t member) {
  uint32_t leaf = find_leaf(fit, member, repeats_spare, object);
  uint32_t spare = leaf ? find_spare_leaf(fit, object, is_unclaimed_and_same, leaf) : 0;
  ng_fit_node(fit, spare)->claimed = true;
  return spare;
}

static bool is_in_prompt(const struct ng_fit *fit, const char *text) {
  const char *prompt = ng_buffer_text(&fit->prompt, "");
  return ng_is_within(text, prompt, strlen(prompt));
}

/* Returns whether a scalar occurs in the prompt or anywhere else in the tree, which keeps all that
 * the model has written, including what was dropped. */
static bool is_known(struct ng_fit *fit, uint32_t leaf, uint32_t unused) {
  (void)unused;
  for (uint32_t other = NG_ROOT_NODE; other < ng_tree_size(&fit->tree); other++)
    if (other != leaf && ng_fit_node(fit, other)->text && is_same(fit, leaf, other))
      return true;
  return is_in_prompt(fit, ng_fit_text(fit, ng_fit_node(fit, leaf)->text));
}

bool ng_is_new_value(struct ng_fit *fit, uint32_t number) {
  return find_leaf(fit, number, is_distinctive, 0) && !find_leaf(fit, number, is_known, 0);
}

bool ng_is_prose(const struct ng_fit *fit, const struct ng_tree_node *node) {
  size_t spaces = 0;
  for (const char *text = ng_fit_text(fit, node->text); *text; text++)
    spaces += *text == ' ';
  return node->kind == NG_QUOTED_VALUE && spaces >= 3;
}

void ng_remember_value(struct ng_fit *fit, uint32_t number) {
  const struct ng_tree_node node = *ng_fit_node(fit, number);
  if (node.earlier || node.kind == NG_NO_VALUE)
    return;
  uint32_t copy = ng_add_node(&fit->tree, NG_NO_VALUE);
  if (copy)
    *ng_fit_node(fit, copy) = node;
  ng_fit_node(fit, number)->earlier = copy;
}

/* Returns whether a scalar only repeats a hint in the prompt's parentheses. Asked for "amount
 * (dollars)", a small model may write "dollars", which is no value at all. */
static bool is_echo(struct ng_fit *fit, const struct ng_tree_node *node) {
  ng_buffer_clear(&fit->scratch);
  ng_json_print(&fit->scratch, "(%s", ng_fit_text(fit, node->text));
  return is_in_prompt(fit, ng_buffer_text(&fit->scratch, ""));
}

/* Returns whether the prompt has a member's value right after its key, as "Track 7" has for
 * "track": 7. */
static bool is_stated(struct ng_fit *fit, const struct ng_tree_node *node) {
  ng_buffer_clear(&fit->scratch);
  ng_json_print(&fit->scratch, "%s %s", ng_fit_text(fit, node->key), ng_fit_text(fit, node->text));
  return node->key && is_in_prompt(fit, ng_buffer_text(&fit->scratch, ""));
}

/* Whether the first four letters of `word` occur in `text`, as those of "directed_by" do in
 * "director". */
static bool has_stem_of(const char *text, const char *word) {
  size_t size = smaller(strlen(word), 4);
  for (; strlen(text) >= size; text++)
    if (ng_is_alike(text, size, word, size))
      return true;
  return false;
}

bool ng_is_doubtful_rename(struct ng_fit *fit, uint32_t spare, uint32_t member) {
  const char *old_key = ng_fit_text(fit, ng_fit_node(fit, spare)->key);
  const char *new_key = ng_fit_text(fit, ng_fit_node(fit, member)->key);
  return is_in_prompt(fit, old_key) && !has_stem_of(old_key, new_key) &&
         !has_stem_of(new_key, old_key) && !is_stated(fit, ng_fit_node(fit, member));
}

/* Returns whether the scalar `number` was picked from a container that has an equally good
 * candidate: another item of an array, or another number in an object such as {"min": 5, "max":
 * 9}. */
static bool has_competitor(struct ng_fit *fit, uint32_t container, uint32_t number) {
  bool picked = false, competitor = false,
       array = ng_fit_node(fit, container)->kind == NG_ARRAY_VALUE;
  NG_EACH_CHILD(child, container) {
    const struct ng_tree_node *node = ng_fit_node(fit, child);
    if (ng_is_scalar(node) && is_same(fit, child, number))
      picked = true;
    else if (ng_is_scalar(node))
      competitor |= array || (node->kind == NG_BARE_VALUE &&
                              ng_fit_node(fit, number)->kind == NG_BARE_VALUE &&
                              is_distinctive(fit, child, 0));
  }
  return picked && competitor;
}

/* Whether a short text would change a number if it stood after it, as "million" and "cents" would.
 */
static bool changes_number(struct ng_fit *fit, uint32_t leaf, uint32_t unused) {
  (void)unused;
  const char *text = ng_fit_text(fit, ng_fit_node(fit, leaf)->text);
  char phrase[32], digits[NG_NUMBER_BYTES];
  if (!ng_is_letter(*text) || text[strcspn(text, "0123456789")] ||
      snprintf(phrase, sizeof phrase, "1 %s", text) >= (int)sizeof phrase)
    return false;
  return ng_coerce_number(phrase, digits) != NG_CERTAIN || strcmp(digits, "1") != 0;
}

bool ng_loses_scale(struct ng_fit *fit, uint32_t container, uint32_t number) {
  const char *text = ng_fit_text(fit, ng_fit_node(fit, number)->text);
  char digits[NG_NUMBER_BYTES];
  return !ng_is_letter(*text) && ng_coerce_number(text, digits) == NG_CERTAIN &&
         find_leaf(fit, container, is_same, number) && find_leaf(fit, container, changes_number, 0);
}

/* Three kinds of second attempt are not counted as changes:
 *
 *  - A container replaces the first attempt, unless that said there is no value, or the container
 *    had to be masked.
 *  - A value from the prompt or from the model's own answer, or prose, replaces a container or an
 *    echo, unless a competing value or a scale word is lost.
 *  - The number that the prompt states for this key replaces something that was no number. */
bool ng_has_changed(struct ng_fit *fit, uint32_t number) {
  const struct ng_tree_node *node = ng_fit_node(fit, number),
                            *earlier = ng_fit_node(fit, node->earlier);
  if (node->earlier && ng_is_absent(&fit->tree, earlier))
    return true;
  if (!ng_is_scalar(node))
    return node->attempts == NG_MASKED_HOLE;
  if (!node->earlier) { /* the model wrote nothing, or prose where a string is the whole answer */
    bool is_text = number == NG_ROOT_NODE && node->kind == NG_QUOTED_VALUE;
    return node->attempts >= (is_text ? NG_MASKED_HOLE : NG_GUIDED_HOLE);
  }
  if (ng_is_scalar(earlier) && is_same(fit, number, node->earlier))
    return false;
  if (!ng_is_scalar(earlier) && ng_loses_scale(fit, node->earlier, number))
    return true;
  char digits[NG_NUMBER_BYTES];
  bool had_number =
      ng_is_scalar(earlier) && ng_coerce_number(ng_fit_text(fit, earlier->text), digits);
  if (node->kind == NG_BARE_VALUE && node->attempts == NG_GUIDED_HOLE && !had_number &&
      is_stated(fit, node))
    return false;
  if (ng_is_scalar(earlier) ? !is_echo(fit, earlier) : has_competitor(fit, node->earlier, number))
    return true;
  return !is_known(fit, number, 0) && !ng_is_prose(fit, node);
}
