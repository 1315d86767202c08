/* Arrays, objects and gaps. Nothing here reads the grammar's rules. It offers text to the matcher
 * and goes by what that allows, so it needs no case for `anyOf`, `const` or the frame of a call. */
#include "fit.h"

/* How many optional keys of one object the model is asked about. */
enum { MAX_TRIALS = 8 };

enum outcome { WRITTEN, STOPPED, LEFT_OUT };

static const char value_starts[] = "\"{[-0123456789tfn";

static struct ng_tree_node *node_at(const struct ng_fit *fit, uint32_t number) {
  return ng_node_at(&fit->tree, number);
}

static const char *text_at(const struct ng_fit *fit, uint32_t offset) {
  return ng_tree_text(&fit->tree, offset);
}

static bool is_scalar(const struct ng_tree_node *node) {
  return node->kind < NG_ARRAY_VALUE;
}

#define EACH_CHILD(child, parent)                                                                  \
  for (uint32_t child = node_at(fit, parent)->first; (child); (child) = node_at(fit, child)->next)

void ng_fit_start(struct ng_fit *fit, const struct ng_rule *rule) {
  fit->matcher.root = rule;
  ng_tree_clear(&fit->tree);
  ng_add_node(&fit->tree, NG_NO_VALUE);
  ng_buffer_clear(&fit->spans);
}

void ng_fit_free(struct ng_fit *fit) {
  ng_matcher_free(&fit->matcher);
  NG_FREE(fit->tree.nodes.data, fit->tree.texts.data, fit->prompt.data, fit->spans.data,
          fit->choices.data, fit->scratch.data);
}

void ng_graft(struct ng_fit *fit, struct ng_gap gap, uint32_t value) {
  struct ng_tree_node *node = node_at(fit, gap.node), fresh = *node_at(fit, value);
  fresh.key = node->key;
  fresh.next = node->next;
  fresh.earlier = node->earlier;
  fresh.supplied = node->supplied;
  fresh.on_trial = node->on_trial;
  fresh.attempts = gap.kind > node->attempts ? (uint8_t)gap.kind : node->attempts;
  *node = fresh;
}

void ng_abandon_tree(struct ng_fit *fit) {
  for (uint32_t number = 0; number < ng_tree_size(&fit->tree); number++)
    node_at(fit, number)->abandoned = node_at(fit, number)->open;
}

void ng_close_gap(struct ng_fit *fit) {
  struct ng_tree_node *node = node_at(fit, fit->innermost);
  node->open = false;
  node->unsure = node->kind == NG_QUOTED_VALUE || node->kind == NG_ARRAY_VALUE;
  if (node->kind == NG_BARE_VALUE) {
    node->kind = NG_NO_VALUE;
    node->text = 0;
  }
}

static void add_span(struct ng_fit *fit, size_t start, float chance, bool overruled) {
  ng_buffer_append(&fit->spans, &(struct ng_span){start, fit->matcher.now.text, chance, overruled},
                   sizeof(struct ng_span));
}

static void overrule(struct ng_fit *fit, size_t start) {
  add_span(fit, start, 1, true);
}

static enum outcome stop_at(struct ng_fit *fit, enum ng_gap_kind kind, uint32_t number,
                            size_t start) {
  fit->innermost = number;
  fit->gap = (struct ng_gap){node_at(fit, number)->attempts == NG_MASKED_GAP ? NG_DEAD_END : kind,
                             number, start};
  return STOPPED;
}

/* Hands an unfinished container back to the model. Tokens such as `",` and `},` join a comma to
 * what is before it, so a text that stopped short of the model's comma would tell it that none is
 * due. */
static enum outcome hand_back(struct ng_fit *fit, uint32_t number, size_t start, bool continues) {
  if (continues)
    ng_matcher_try(&fit->matcher, ",", 1);
  return stop_at(fit, NG_FREE_GAP, number, start);
}

/* For the same reason the model goes on with all of the unfinished values around a gap at once. */
static enum outcome widen_gap(struct ng_fit *fit, uint32_t child, uint32_t number, size_t start) {
  if (fit->gap.node == child && fit->gap.kind == NG_FREE_GAP && node_at(fit, child)->open &&
      !node_at(fit, child)->supplied && !node_at(fit, child)->attempts &&
      node_at(fit, number)->open)
    fit->gap = (struct ng_gap){NG_FREE_GAP, number, start};
  return STOPPED;
}

static uint32_t supply_child(struct ng_fit *fit, uint32_t parent, uint32_t key) {
  uint32_t number = ng_add_node(&fit->tree, NG_NO_VALUE), *link = &node_at(fit, parent)->first;
  while (*link)
    link = &node_at(fit, *link)->next;
  *link = number;
  node_at(fit, number)->key = key;
  node_at(fit, number)->supplied = true;
  return number;
}

/* The first of the scalars within a value that passes the test, or 0. */
typedef bool leaf_test(struct ng_fit *fit, uint32_t leaf, uint32_t other);

static uint32_t find_leaf(struct ng_fit *fit, uint32_t number, leaf_test *test, uint32_t other) {
  if (is_scalar(node_at(fit, number)))
    return test(fit, number, other) ? number : 0;
  EACH_CHILD(child, number) {
    uint32_t found = find_leaf(fit, child, test, other);
    if (found)
      return found;
  }
  return 0;
}

/* The same among an object's members that have not been written. */
static uint32_t find_spare_leaf(struct ng_fit *fit, uint32_t object, leaf_test *test,
                                uint32_t other) {
  EACH_CHILD(member, object) {
    uint32_t found = node_at(fit, member)->written ? 0 : find_leaf(fit, member, test, other);
    if (found)
      return found;
  }
  return 0;
}

static bool fits_here(struct ng_fit *fit, uint32_t leaf, bool converts) {
  const struct ng_progress before = fit->matcher.now;
  bool fits = ng_fit_scalar(fit, node_at(fit, leaf), converts) == NG_CERTAIN;
  fit->matcher.now = before;
  return fits;
}

/* True, false and null are the same in many fields and are never quoted from a prompt, so they say
 * nothing about where they came from. */
static bool is_telling(struct ng_fit *fit, uint32_t leaf, uint32_t unused) {
  (void)unused;
  const char *text = text_at(fit, node_at(fit, leaf)->text);
  return ng_find_word("true false null ", text, strlen(text)) < 0;
}

static bool is_unclaimed(struct ng_fit *fit, uint32_t leaf) {
  const struct ng_tree_node *node = node_at(fit, leaf);
  return !node->claimed && !ng_is_absent(&fit->tree, node) && is_telling(fit, leaf, 0);
}

static bool is_same(struct ng_fit *fit, uint32_t leaf, uint32_t other) {
  return ng_is_same_scalar(&fit->tree, node_at(fit, leaf), node_at(fit, other));
}

static bool is_different(struct ng_fit *fit, uint32_t leaf, uint32_t other) {
  return !is_same(fit, leaf, other);
}

static bool is_unclaimed_and_same(struct ng_fit *fit, uint32_t leaf, uint32_t other) {
  return is_unclaimed(fit, leaf) && is_same(fit, leaf, other);
}

static bool could_be_due(struct ng_fit *fit, uint32_t leaf, uint32_t unused) {
  (void)unused;
  return is_unclaimed(fit, leaf) &&
         (ng_matcher_allows_any(&fit->matcher, "{[") || fits_here(fit, leaf, true));
}

static bool is_another_that_fits(struct ng_fit *fit, uint32_t leaf, uint32_t other) {
  return leaf != other && fits_here(fit, leaf, false);
}

static bool is_in_prompt(struct ng_fit *fit, uint32_t leaf, uint32_t unused) {
  (void)unused;
  return ng_is_within(text_at(fit, node_at(fit, leaf)->text), ng_buffer_text(&fit->prompt, ""),
                      fit->prompt.failed ? 0 : fit->prompt.size);
}

/* If the model has written this scalar before, under a key that has no place, notes that. */
static bool claim(struct ng_fit *fit, uint32_t leaf, uint32_t object) {
  uint32_t found = find_spare_leaf(fit, object, is_unclaimed_and_same, leaf);
  node_at(fit, found)->claimed = true;
  return found;
}

/* Text of several words is composed, as reasoning or a summary is, and is not a guess at a fact. */
static bool is_prose(const struct ng_fit *fit, const struct ng_tree_node *node) {
  size_t spaces = 0;
  for (const char *text = text_at(fit, node->text); *text; text++)
    spaces += *text == ' ';
  return node->kind == NG_QUOTED_VALUE && spaces >= 3;
}

/* Whether a value that the model was asked for again is not what it wrote the first time. To spread
 * a scalar over a container, or to pick a field from an object, changes nothing that it said. Nor
 * is it overruled if at first it gave no value of the right type at all, as when it echoes
 * "dollars" for an amount, and then copied one from the prompt or composed one. */
static bool has_changed(struct ng_fit *fit, uint32_t number) {
  const struct ng_tree_node *node = node_at(fit, number), *earlier = node_at(fit, node->earlier);
  bool was_absent = node->earlier && ng_is_absent(&fit->tree, earlier);
  if (!is_scalar(node))
    return node->attempts == NG_MASKED_GAP || was_absent;
  if (!node->earlier) /* it wrote nothing, or only prose in place of the whole answer */
    return node->attempts >= (number == NG_ROOT_NODE ? NG_MASKED_GAP : NG_GUIDED_GAP);
  if (find_leaf(fit, node->earlier, is_same, number))
    return earlier->kind == NG_ARRAY_VALUE && find_leaf(fit, node->earlier, is_different, number);
  char digits[NG_NUMBER_BYTES];
  bool had_value = is_scalar(earlier) && (was_absent || node->kind == earlier->kind ||
                                          ng_coerce_number(text_at(fit, earlier->text), digits));
  return had_value || node->attempts != NG_GUIDED_GAP ||
         !(is_in_prompt(fit, number, 0) || is_prose(fit, node));
}

/* Keeps the value for has_changed. Prose in place of the whole answer is no value. */
static void remember(struct ng_fit *fit, uint32_t number) {
  const struct ng_tree_node node = *node_at(fit, number);
  if (node.earlier || node.kind == NG_NO_VALUE ||
      (number == NG_ROOT_NODE && node.kind == NG_BARE_VALUE && node.attempts < NG_GUIDED_GAP &&
       !ng_is_digit(*text_at(fit, node.text))))
    return;
  uint32_t copy = ng_add_node(&fit->tree, NG_NO_VALUE);
  if (copy)
    *node_at(fit, copy) = node;
  node_at(fit, number)->earlier = copy;
}

/* Asks the model again for a value that does not fit. A string keeps as much of its text as the
 * schema allows, except that the start of a wrong word is no guide to the right value of an enum.
 */
static enum outcome ask_again(struct ng_fit *fit, uint32_t number) {
  struct ng_matcher *matcher = &fit->matcher;
  const struct ng_progress before = matcher->now;
  remember(fit, number);
  const struct ng_tree_node *node = node_at(fit, number);
  bool is_string = node->kind == NG_QUOTED_VALUE && ng_matcher_try(matcher, "\"", 1);
  size_t most = SIZE_MAX;
  if (is_string && ng_list_choices(fit))
    most = fit->retries || fit->written <= before.text ? 0 : fit->written - before.text - 1;
  matcher->now = before;
  if (!is_string)
    return stop_at(fit, node->attempts < NG_GUIDED_GAP ? NG_GUIDED_GAP : NG_MASKED_GAP, number,
                   before.text);
  matcher->lenient = false;
  ng_fit_string_start(fit, node, most);
  return stop_at(fit, NG_MASKED_GAP, number, before.text);
}

static enum outcome write_value(struct ng_fit *fit, uint32_t number, bool optional);

static enum outcome write_scalar(struct ng_fit *fit, uint32_t number, bool optional) {
  struct ng_matcher *matcher = &fit->matcher;
  const struct ng_progress before = matcher->now;
  const struct ng_tree_node *node = node_at(fit, number);
  if (node->open) {
    if (node->kind != NG_QUOTED_VALUE || !ng_fit_string_start(fit, node, SIZE_MAX))
      matcher->now = before;
    return stop_at(fit, NG_FREE_GAP, number, before.text);
  }
  /* Prose is no answer where a container could be one, and holds no value that is merely near. */
  bool prose = number == NG_ROOT_NODE && node->kind != NG_QUOTED_VALUE &&
               node->attempts < NG_GUIDED_GAP && !ng_is_digit(*text_at(fit, node->text));
  bool converts = !prose || (node->kind && !ng_matcher_allows_any(matcher, "{["));
  enum ng_reading reading = ng_fit_scalar(fit, node, converts);
  if (reading == NG_CERTAIN || (reading && !prose && !node->on_trial)) {
    add_span(fit, before.text, node->chance,
             reading != NG_CERTAIN || node->unsure || has_changed(fit, number));
    return WRITTEN;
  }
  matcher->now = before;
  if (node->on_trial || (optional && ng_is_absent(&fit->tree, node)))
    return LEFT_OUT;
  return ask_again(fit, number);
}

/* An item that is no valid scalar, or that repeats one in a set, is left out and its array
 * reported. Asking the model for another would only make it invent one. */
static bool has_no_place(struct ng_fit *fit, uint32_t item) {
  struct ng_matcher *matcher = &fit->matcher;
  const struct ng_progress before = matcher->now;
  const struct ng_tree_node *node = node_at(fit, item);
  if (ng_matcher_text(matcher)[before.text - 1] == '[' &&
      !ng_matcher_allows_any(matcher, value_starts))
    return true;
  if (!is_scalar(node) || node->open || node->supplied || node->attempts ||
      before.text < fit->settled || ng_matcher_allows_any(matcher, "{["))
    return false;
  bool unreadable = ng_fit_scalar(fit, node, true) == NG_UNREADABLE;
  matcher->now = before;
  bool too_long = unreadable && node->kind == NG_QUOTED_VALUE && ng_matcher_try(matcher, "\"", 1) &&
                  !ng_list_choices(fit);
  matcher->now = before;
  bool repeats = ng_fit_string_start(fit, node, SIZE_MAX);
  matcher->now = before;
  return unreadable && (!too_long || repeats);
}

static enum outcome write_array(struct ng_fit *fit, uint32_t array) {
  struct ng_matcher *matcher = &fit->matcher;
  size_t start = matcher->now.text - 1;
  for (uint32_t item = node_at(fit, array)->first;; item = node_at(fit, item)->next) {
    const struct ng_progress before = matcher->now;
    if (!item && node_at(fit, array)->open)
      return hand_back(fit, array, start, node_at(fit, array)->continues);
    if (!item && ng_matcher_try(matcher, "]", 1))
      return WRITTEN;
    bool has_room = before.text == start + 1 || ng_matcher_try(matcher, ",", 1);
    if (!item && (!has_room || !(item = supply_child(fit, array, 0))))
      return stop_at(fit, NG_MASKED_GAP, array, start);
    if (!has_room || node_at(fit, item)->left_out ||
        (!node_at(fit, item)->supplied && has_no_place(fit, item))) {
      node_at(fit, item)->left_out = true;
      matcher->now = before;
      node_at(fit, array)->open &= has_room;
      overrule(fit, start);
      continue;
    }
    size_t item_start = matcher->now.text;
    if (!is_scalar(node_at(fit, item))) /* the choice to write one more, as of a further call */
      ng_buffer_append(
          &fit->spans,
          &(struct ng_span){before.text, before.text + 1, node_at(fit, item)->chance, false},
          sizeof(struct ng_span));
    if (write_value(fit, item, false) == STOPPED) {
      /* If the model mistook what an item is, it had better write the others anew too. */
      if (fit->gap.node == item && fit->gap.kind == NG_GUIDED_GAP && !is_scalar(node_at(fit, item)))
        return stop_at(fit, NG_GUIDED_GAP, array, start);
      for (uint32_t later = item; later; later = node_at(fit, later)->next)
        fit->waiting++;
      return widen_gap(fit, item, array, start);
    }
    if (node_at(fit, item)->supplied)
      overrule(fit, item_start);
    ng_matcher_commit(matcher);
  }
}

/* Steps by the comma that a further member needs, and by the quote that opens its key. */
static bool open_key(struct ng_fit *fit, size_t object_start) {
  struct ng_matcher *matcher = &fit->matcher;
  bool first = matcher->now.text == object_start + 1;
  return ng_matcher_try(matcher, &",\""[first], 2 - first);
}

static const struct ng_choice *find_choice(const struct ng_fit *fit, const char *key) {
  const struct ng_choice *choices = fit->choices.data;
  for (size_t i = 0; i < fit->choices.size / sizeof *choices; i++)
    if (ng_is_alike(choices[i].text, choices[i].size, key, strlen(key)))
      return &choices[i];
  return NULL;
}

/* After open_key, steps by the rest of a key and its colon. */
static bool finish_key(struct ng_fit *fit, const char *key) {
  return ng_fit_string(fit, key, ":") && ng_matcher_try(&fit->matcher, ":", 1);
}

/* After open_key, counts the members that have not been written although their keys have a place.
 */
static size_t count_placed(struct ng_fit *fit, uint32_t object) {
  const struct ng_progress before = fit->matcher.now;
  size_t count = 0;
  ng_list_choices(fit);
  EACH_CHILD(member, object) {
    const char *key = text_at(fit, node_at(fit, member)->key);
    count += !node_at(fit, member)->written && (find_choice(fit, key) || finish_key(fit, key));
    fit->matcher.now = before;
  }
  return count;
}

/* A model often puts the object that is due inside another, as in {"person": {"name": "Bo"}}. */
static uint32_t unwrap(struct ng_fit *fit, uint32_t object, size_t start) {
  const struct ng_progress before = fit->matcher.now;
  uint32_t inner = object;
  if (open_key(fit, start) && !count_placed(fit, object))
    EACH_CHILD(member, object)
      if (inner == object && node_at(fit, member)->kind == NG_OBJECT_VALUE &&
          count_placed(fit, member))
        inner = member;
  fit->matcher.now = before;
  return inner;
}

struct object {
  uint32_t node;
  size_t start, trials;
  bool has_reasoned; /* a supplied field has prose, which may bear on the fields after it */
};

/* After open_key, steps by the key of the first member that may come next, and returns that. */
static uint32_t take_member(struct ng_fit *fit, uint32_t object, bool *optional) {
  EACH_CHILD(member, object) {
    const char *key = text_at(fit, node_at(fit, member)->key);
    if (node_at(fit, member)->written)
      continue;
    ng_list_choices(fit);
    const struct ng_choice *choice = find_choice(fit, key);
    *optional = !choice || choice->optional;
    if (finish_key(fit, key))
      return member;
  }
  return 0;
}

static bool has_member(const struct ng_fit *fit, uint32_t object, struct ng_choice key) {
  EACH_CHILD(member, object) {
    const char *text = text_at(fit, node_at(fit, member)->key);
    if (ng_is_alike(key.text, key.size, text, strlen(text)))
      return true;
  }
  return false;
}

/* After open_key, adds a member for a key that the model has not written, if one is called for.
 *
 * An object that `closes` as it is lacks only optional keys. The model may have written one of them
 * under another name, such as "location" for "city". So if one of its spare values would fit, it is
 * asked for that key on trial, and the member stays only if it writes such a value again. */
static bool supply_member(struct ng_fit *fit, struct object *object, bool closes) {
  const struct ng_progress before = fit->matcher.now;
  size_t count = ng_list_choices(fit);
  for (size_t i = 0; i < 2 * count; i++) { /* the required keys first */
    ng_list_choices(fit);
    const struct ng_choice key = ((const struct ng_choice *)fit->choices.data)[i % count];
    if (key.optional != (i >= count) || (closes && has_member(fit, object->node, key)))
      continue;
    uint32_t text = ng_add_text(&fit->tree, key.text, key.size);
    bool wanted = finish_key(fit, text_at(fit, text)) &&
                  (!closes || find_spare_leaf(fit, object->node, could_be_due, 0));
    fit->matcher.now = before;
    if (!wanted)
      continue;
    if (closes && (!fit->retries || object->trials >= MAX_TRIALS)) {
      overrule(fit, object->start); /* a value may be lost, and there is no way to tell */
      return false;
    }
    uint32_t member = supply_child(fit, object->node, text);
    node_at(fit, member)->on_trial = closes;
    return member;
  }
  return false;
}

static bool has_spare_member(const struct ng_fit *fit, uint32_t object) {
  EACH_CHILD(member, object)
    if (!node_at(fit, member)->written)
      return true;
  return false;
}

/* The matcher has taken the member's key. */
static enum outcome write_member(struct ng_fit *fit, struct object *object, uint32_t member,
                                 bool optional) {
  size_t start = fit->matcher.now.text;
  struct ng_tree_node node = *node_at(fit, member);
  node_at(fit, member)->written = true;
  object->trials += node.on_trial;
  if (object->has_reasoned && is_scalar(&node) && !node.supplied && !node.attempts) {
    remember(fit, member);
    return stop_at(fit, NG_FREE_GAP, member, start);
  }
  bool is_copy = node.supplied && node.attempts && find_leaf(fit, member, claim, object->node);
  if (node.left_out || (node.on_trial && node.attempts && !is_copy))
    return LEFT_OUT;
  enum outcome outcome =
      write_value(fit, member, optional && !node.supplied && start >= fit->settled);
  node_at(fit, member)->left_out = outcome == LEFT_OUT;
  if (outcome != WRITTEN || !node.supplied || is_copy || !find_leaf(fit, member, is_telling, 0) ||
      find_leaf(fit, member, is_in_prompt, 0))
    return outcome;
  if (is_prose(fit, &node))
    object->has_reasoned = true;
  else if (!has_spare_member(fit, object->node))
    overrule(fit, start); /* the model had finished the object, so this is only its guess */
  return WRITTEN;
}

/* Whether the model may have more members to give. It has none if the look-ahead gave up on the
 * object in a member that has no place, for then the model is rambling. */
static bool is_unfinished(struct ng_fit *fit, uint32_t object) {
  uint32_t last = 0;
  EACH_CHILD(member, object)
    last = node_at(fit, member)->supplied ? last : member;
  return node_at(fit, object)->open &&
         (!node_at(fit, object)->abandoned || (last && node_at(fit, last)->written));
}

static enum outcome write_object(struct ng_fit *fit, uint32_t number) {
  struct ng_matcher *matcher = &fit->matcher;
  struct object object = {.start = matcher->now.text - 1};
  object.node = unwrap(fit, number, object.start);
  for (;;) {
    const struct ng_progress before = matcher->now;
    bool closes = ng_matcher_allows_any(matcher, "}"), optional = false;
    bool has_room = open_key(fit, object.start);
    size_t placed =
        has_room && node_at(fit, object.node)->open ? count_placed(fit, object.node) : 0;
    uint32_t member = has_room ? take_member(fit, object.node, &optional) : 0;
    enum outcome outcome = member ? write_member(fit, &object, member, optional) : LEFT_OUT;
    bool awaited = !member && has_room && is_unfinished(fit, object.node);
    fit->waiting += awaited || outcome == STOPPED ? placed : 0;
    if (outcome == STOPPED)
      return widen_gap(fit, member, object.node, object.start);
    if (outcome == WRITTEN) {
      ng_matcher_commit(matcher);
      continue;
    }
    bool goes_on = member || (has_room && !awaited && supply_member(fit, &object, closes));
    matcher->now = before;
    if (goes_on)
      continue;
    if (!awaited && ng_matcher_try(matcher, "}", 1))
      return WRITTEN;
    if (!awaited)
      return stop_at(fit, NG_MASKED_GAP, object.node, object.start);
    return hand_back(fit, object.node, object.start,
                     node_at(fit, object.node)->continues || has_spare_member(fit, object.node));
  }
}

/* The one value within a container that is of the type that is due, or 0. */
static uint32_t find_contained(struct ng_fit *fit, uint32_t number) {
  uint32_t found = 0;
  size_t count = 0;
  if (!ng_matcher_allows_any(&fit->matcher, "{[")) {
    if (node_at(fit, number)->kind == NG_OBJECT_VALUE && number != NG_ROOT_NODE)
      return 0; /* its one field may be about something else, so the model is asked again */
    found = find_leaf(fit, number, is_another_that_fits, 0);
    return find_leaf(fit, number, is_another_that_fits, found) ? 0 : found;
  }
  EACH_CHILD(child, number) {
    uint8_t kind = node_at(fit, child)->kind;
    if (kind >= NG_ARRAY_VALUE && kind != node_at(fit, number)->kind && !count++)
      found = child;
  }
  return count == 1 || node_at(fit, number)->kind == NG_ARRAY_VALUE ? found : 0;
}

static enum outcome write_value(struct ng_fit *fit, uint32_t number, bool optional) {
  struct ng_matcher *matcher = &fit->matcher;
  const struct ng_tree_node node = *node_at(fit, number);
  size_t start = matcher->now.text;
  if (node.supplied && !node.attempts)
    return stop_at(fit, NG_FREE_GAP, number, start);
  if (is_scalar(&node))
    return write_scalar(fit, number, optional);
  bool object = node.kind == NG_OBJECT_VALUE;
  if (node.unsure || has_changed(fit, number))
    overrule(fit, start);
  if (ng_matcher_try(matcher, object ? "{" : "[", 1))
    return object ? write_object(fit, number) : write_array(fit, number);
  uint32_t inner = find_contained(fit, number);
  inner = node.abandoned && is_scalar(node_at(fit, inner)) ? 0 : inner;
  if (node.open && !node.abandoned && (!inner || is_scalar(node_at(fit, inner))))
    return stop_at(fit, NG_FREE_GAP, number, start);
  if (!inner)
    return node.on_trial || (optional && !node.first) ? LEFT_OUT : ask_again(fit, number);
  if (!object && node_at(fit, node.first)->next)
    overrule(fit, start); /* the other items are lost */
  return write_value(fit, inner, optional);
}

void ng_fit(struct ng_fit *fit) {
  ng_matcher_start(&fit->matcher, fit->matcher.root);
  fit->matcher.lenient = true;
  ng_buffer_clear(&fit->spans);
  fit->gap = (struct ng_gap){.kind = NG_NO_GAP};
  fit->waiting = 0;
  for (uint32_t number = 0; number < ng_tree_size(&fit->tree); number++)
    node_at(fit, number)->written = node_at(fit, number)->claimed = false;
  if (!fit->tree.nodes.failed && !fit->tree.texts.failed)
    write_value(fit, NG_ROOT_NODE, false);
  if (fit->tree.nodes.failed || fit->tree.texts.failed || fit->spans.failed || fit->choices.failed)
    fit->gap.kind = NG_DEAD_END;
}

bool ng_has_offset(const struct ng_buffer *offsets, size_t offset) {
  for (size_t i = 0; i < offsets->size / sizeof offset; i++)
    if (((const size_t *)offsets->data)[i] == offset)
      return true;
  return false;
}

static void list_within(struct ng_buffer *out, const struct ng_buffer *offsets,
                        struct ng_buffer *path, const struct ng_json *value) {
  size_t length = path->size, index = 0;
  if (ng_has_offset(offsets, value->offset))
    ng_json_print(out, length ? "%b," : "\"$\",", (char *)path->data, length);
  for (const struct ng_json *child = value->first; child; child = child->next) {
    ng_json_add_step(path, child, index++);
    list_within(out, offsets, path, child);
    path->size = length;
  }
}

void ng_list_paths(struct ng_buffer *out, const struct ng_buffer *offsets,
                   const struct ng_json *value, const char *name) {
  struct ng_buffer path = {0};
  if (!offsets->size || !value)
    return;
  ng_buffer_add(&path, name);
  list_within(out, offsets, &path, value);
  out->failed |= path.failed || offsets->failed;
  free(path.data);
}
