/* The fitter's walk over the tree: arrays, objects and holes. fit.h explains what it is for.
 *
 * Nothing here reads the grammar's rules. The fitter offers text to the matcher and goes by what
 * the matcher accepts, so it needs no special case for anyOf, const or the object around a tool
 * call's arguments.
 *
 * To "write" is to add to the fitted text. A node is known by its `number` in the tree. A "hole" is
 * a value that the model must generate next: without a token mask (free), with one on its first
 * token (guided), or with one throughout (masked). A node's `attempts` is the strictest of those
 * that it has been asked for under. A member is "supplied" if the fitter added it, and "spare" if
 * the model wrote it and the fitted text does not have it. */
#include "fit.h"

/* The most optional keys of one object that are put on trial; see supply_member. */
enum { MAX_TRIALS = 8 };

/* The result of writing a value. STOPPED means that the fitted text ends at a hole. LEFT_OUT means
 * that the caller must drop the member. REPLACED never leaves write_value. */
enum outcome { WRITTEN, STOPPED, LEFT_OUT, REPLACED };

static const char value_starts[] = "\"{[-0123456789tfn";

void ng_fit_start(struct ng_fit *fit, const struct ng_rule *rule) {
  fit->matcher.root = rule;
  ng_tree_clear(&fit->tree);
  ng_add_node(&fit->tree, NG_NO_VALUE);
  ng_buffer_clear(&fit->spans);
}

void ng_fit_free(struct ng_fit *fit) {
  ng_matcher_free(&fit->matcher);
  NG_FREE(fit->tree.nodes.data, fit->tree.texts.data, fit->prompt.data, fit->spans.data,
          fit->candidates.data, fit->scratch.data);
}

void ng_fill_hole(struct ng_fit *fit, struct ng_hole hole, uint32_t value) {
  struct ng_tree_node *node = ng_fit_node(fit, hole.node), fresh = *ng_fit_node(fit, value);
  fresh.key = node->key;
  fresh.next = node->next;
  fresh.earlier = node->earlier;
  fresh.supplied = node->supplied;
  fresh.on_trial = node->on_trial;
  fresh.attempts = hole.kind > node->attempts ? (uint8_t)hole.kind : node->attempts;
  *ng_fit_node(fit, value) = (struct ng_tree_node){0};
  *node = fresh;
}

void ng_abandon_tree(struct ng_fit *fit) {
  for (uint32_t number = 0; number < ng_tree_size(&fit->tree); number++)
    ng_fit_node(fit, number)->abandoned = ng_fit_node(fit, number)->open;
}

void ng_close_hole(struct ng_fit *fit) {
  struct ng_tree_node *node = ng_fit_node(fit, fit->innermost);
  node->open = false;
  node->unsure = node->kind == NG_QUOTED_VALUE || node->kind == NG_ARRAY_VALUE;
  node->cut = node->kind == NG_BARE_VALUE;
}

bool ng_is_short_answer(struct ng_fit *fit) {
  struct ng_matcher *matcher = &fit->matcher;
  ng_matcher_start(matcher, matcher->root);
  const struct ng_matcher_state before = matcher->now;
  bool is_short = !ng_matcher_allows_any(matcher, "{[") &&
                  (!ng_matcher_try(matcher, "\"", 1) || ng_list_candidates(fit));
  matcher->now = before;
  return is_short;
}

bool ng_may_be_list(struct ng_fit *fit) {
  ng_matcher_start(&fit->matcher, fit->matcher.root);
  return ng_matcher_allows_any(&fit->matcher, "[");
}

static void add_span(struct ng_fit *fit, size_t start, float probability, bool overruled) {
  ng_buffer_append(&fit->spans,
                   &(struct ng_span){start, fit->matcher.now.text, probability, overruled},
                   sizeof(struct ng_span));
}

/* Marks the value that starts at this offset of the fitted text as overruled. */
static void overrule(struct ng_fit *fit, size_t start) {
  add_span(fit, start, 1, true);
}

/* Ends the fitted text with a hole for the node `number`, whose value starts at `start`. */
static enum outcome stop_at(struct ng_fit *fit, enum ng_hole_kind kind, uint32_t number,
                            size_t start) {
  fit->innermost = number;
  fit->hole = (struct ng_hole){
      ng_fit_node(fit, number)->attempts == NG_MASKED_HOLE ? NG_DEAD_END : kind, number, start};
  return STOPPED;
}

/* Ends the fitted text within an unfinished container, for the model to continue. If the model had
 * written a comma, the text includes it. Tokens such as `",` and `},` join a comma to what precedes
 * it, so a text that stopped before the comma would suggest to the model that the container
 * ends. */
static enum outcome resume_container(struct ng_fit *fit, uint32_t number, size_t start,
                                     bool continues) {
  if (continues)
    ng_matcher_try(&fit->matcher, ",", 1);
  return stop_at(fit, NG_FREE_HOLE, number, start);
}

/* After the walk has stopped in `child`, widens the hole to the container `number` if both are
 * unfinished. The model then continues all of its open values in one go, and can use tokens that
 * span the end of the child and what follows it. */
static enum outcome widen_hole(struct ng_fit *fit, uint32_t child, uint32_t number, size_t start) {
  if (fit->hole.node == child && fit->hole.kind == NG_FREE_HOLE && ng_fit_node(fit, child)->open &&
      !ng_fit_node(fit, child)->supplied && !ng_fit_node(fit, child)->attempts &&
      ng_fit_node(fit, number)->open)
    fit->hole = (struct ng_hole){NG_FREE_HOLE, number, start};
  return STOPPED;
}

/* Appends an empty child for the model to fill in. `key` is 0 for an array's item. */
static uint32_t supply_child(struct ng_fit *fit, uint32_t parent, uint32_t key) {
  uint32_t number = ng_add_node(&fit->tree, NG_NO_VALUE), *link = &ng_fit_node(fit, parent)->first;
  while (*link)
    link = &ng_fit_node(fit, *link)->next;
  *link = number;
  ng_fit_node(fit, number)->key = key;
  ng_fit_node(fit, number)->supplied = true;
  return number;
}

/* Makes a hole of a value that does not fit. If the value is a string and a string is expected, the
 * fitted text keeps as much of it as the grammar accepts, and the rest is masked. For an enum the
 * text is dropped if it can be rewound, because the start of a wrong word is no guide to the right
 * one. Any other value is guided first, and masked if that has failed. */
static enum outcome ask_again(struct ng_fit *fit, uint32_t number) {
  struct ng_matcher *matcher = &fit->matcher;
  const struct ng_matcher_state before = matcher->now;
  const struct ng_tree_node *node = ng_fit_node(fit, number);
  bool is_string = node->kind == NG_QUOTED_VALUE && ng_matcher_try(matcher, "\"", 1);
  size_t most = SIZE_MAX;
  if (is_string && ng_list_candidates(fit))
    most = fit->can_rewind || fit->written <= before.text ? 0 : fit->written - before.text - 1;
  matcher->now = before;
  if (!is_string)
    return stop_at(fit, node->attempts < NG_GUIDED_HOLE ? NG_GUIDED_HOLE : NG_MASKED_HOLE, number,
                   before.text);
  matcher->lenient = false;
  ng_fit_string_start(fit, node, most);
  return stop_at(fit, NG_MASKED_HOLE, number, before.text);
}

static enum outcome write_value(struct ng_fit *fit, uint32_t number, bool optional);

/* Handles a whole answer that has no quotes or brackets, such as "It is 12,500." If the schema
 * allows a container, the prose is not converted to another type. Prose that was cut short is not
 * used as a string either, since the model can write it again in quotes. */
static enum outcome write_prose(struct ng_fit *fit) {
  struct ng_matcher *matcher = &fit->matcher;
  const struct ng_matcher_state before = matcher->now;
  const struct ng_tree_node *node = ng_fit_node(fit, NG_ROOT_NODE);
  const char *text = ng_fit_text(fit, node->text);
  bool converts = !ng_matcher_allows_any(matcher, "{[");
  enum ng_conversion conversion = node->cut ? NG_UNREADABLE : ng_fit_scalar(fit, node, converts);
  if (conversion != NG_CERTAIN && !(conversion && ng_is_digit(*text))) {
    matcher->now = before;
    conversion = converts && ng_fit_sentence(fit, text) ? NG_CERTAIN : NG_UNREADABLE;
  }
  if (conversion) {
    add_span(fit, 0, node->probability, conversion != NG_CERTAIN);
    return WRITTEN;
  }
  if (ng_is_short_answer(fit))
    ng_remember_value(fit, NG_ROOT_NODE);
  return ask_again(fit, NG_ROOT_NODE);
}

/* Where an array of numbers is expected and the node is one number, turns the node into an array of
 * that number and returns true. A string is not wrapped, because it may be a list such as "a, b",
 * which only the model can split. */
static bool wrap_in_array(struct ng_fit *fit, uint32_t number) {
  struct ng_matcher *matcher = &fit->matcher;
  const struct ng_matcher_state before = matcher->now;
  struct ng_tree_node item = *ng_fit_node(fit, number);
  char digits[NG_NUMBER_BYTES];
  bool fits = !item.cut && ng_coerce_number(ng_fit_text(fit, item.text), digits) == NG_CERTAIN &&
              ng_matcher_try(matcher, "[", 1) && !ng_matcher_allows_any(matcher, "\"") &&
              ng_fit_scalar(fit, &item, true) == NG_CERTAIN;
  matcher->now = before;
  uint32_t first = fits ? ng_add_node(&fit->tree, NG_NO_VALUE) : 0;
  if (!first)
    return false;
  *ng_fit_node(fit, first) = (struct ng_tree_node){
      .text = item.text, .probability = item.probability, .kind = item.kind, .unsure = item.unsure};
  ng_fit_node(fit, number)->kind = NG_ARRAY_VALUE;
  ng_fit_node(fit, number)->first = first;
  ng_fit_node(fit, number)->text = 0;
  return true;
}

/* Writes a scalar, or makes a hole of it. If `optional`, a scalar such as null that does not fit is
 * left out. The function is not inlined, to keep its buffers out of the recursion's frames. */
__attribute__((noinline)) static enum outcome write_scalar(struct ng_fit *fit, uint32_t number,
                                                           bool optional) {
  struct ng_matcher *matcher = &fit->matcher;
  const struct ng_matcher_state before = matcher->now;
  const struct ng_tree_node *node = ng_fit_node(fit, number);
  if (node->open) {
    if (node->kind != NG_QUOTED_VALUE || !ng_fit_string_start(fit, node, SIZE_MAX))
      matcher->now = before;
    return stop_at(fit, NG_FREE_HOLE, number, before.text);
  }
  if (number == NG_ROOT_NODE && node->kind == NG_BARE_VALUE && node->attempts < NG_GUIDED_HOLE)
    return write_prose(fit);
  enum ng_conversion conversion = node->cut ? NG_UNREADABLE : ng_fit_scalar(fit, node, true);
  if (conversion == NG_CERTAIN || (conversion && !node->on_trial)) {
    add_span(fit, before.text, node->probability,
             conversion != NG_CERTAIN || node->unsure || ng_has_changed(fit, number));
    return WRITTEN;
  }
  matcher->now = before;
  if (node->on_trial || (optional && ng_is_absent(&fit->tree, node)))
    return LEFT_OUT;
  if (wrap_in_array(fit, number))
    return REPLACED;
  ng_remember_value(fit, number);
  return ask_again(fit, number);
}

/* Returns whether an item must be dropped from its array: the array allows no items, or the item is
 * a scalar that cannot be converted or that repeats another under uniqueItems. The array is then
 * reported. Asking the model for a replacement would only make it invent one. */
static bool must_drop_item(struct ng_fit *fit, uint32_t array, uint32_t item) {
  struct ng_matcher *matcher = &fit->matcher;
  const struct ng_matcher_state before = matcher->now;
  const struct ng_tree_node *node = ng_fit_node(fit, item);
  if (ng_matcher_text(matcher)[before.text - 1] == '[' &&
      !ng_matcher_allows_any(matcher, value_starts))
    return true;
  if (!ng_is_scalar(node) || node->open || node->supplied || node->attempts ||
      before.text < fit->settled || ng_matcher_allows_any(matcher, "{["))
    return false;
  enum ng_conversion conversion = ng_fit_scalar(fit, node, true);
  matcher->now = before;
  for (uint32_t other = ng_fit_node(fit, array)->first; conversion != NG_CERTAIN && other != item;
       other = ng_fit_node(fit, other)->next)
    if (ng_is_same_scalar(&fit->tree, node, ng_fit_node(fit, other)))
      return true;
  /* A string that breaks a pattern or a length is kept, for ask_again to repair. */
  bool mendable =
      node->kind == NG_QUOTED_VALUE && ng_matcher_try(matcher, "\"", 1) && !ng_list_candidates(fit);
  matcher->now = before;
  return conversion == NG_UNREADABLE && !mendable;
}

/* Writes an array's items and its closing bracket; the opening bracket has been written. Items that
 * minItems requires are supplied, and items past maxItems are dropped. */
static enum outcome write_array(struct ng_fit *fit, uint32_t array) {
  struct ng_matcher *matcher = &fit->matcher;
  size_t start = matcher->now.text - 1;
  for (uint32_t item = ng_fit_node(fit, array)->first;; item = ng_fit_node(fit, item)->next) {
    const struct ng_matcher_state before = matcher->now;
    if (!item && ng_fit_node(fit, array)->open)
      return resume_container(fit, array, start, ng_fit_node(fit, array)->continues);
    if (!item && ng_matcher_try(matcher, "]", 1))
      return WRITTEN;
    bool has_room = before.text == start + 1 || ng_matcher_try(matcher, ",", 1);
    if (!item && (!has_room || !(item = supply_child(fit, array, 0))))
      return stop_at(fit, NG_MASKED_HOLE, array, start);
    if (!has_room || ng_fit_node(fit, item)->left_out ||
        (!ng_fit_node(fit, item)->supplied && must_drop_item(fit, array, item))) {
      ng_fit_node(fit, item)->left_out = true;
      matcher->now = before;
      ng_fit_node(fit, array)->open &= has_room;
      overrule(fit, start);
      continue;
    }
    size_t item_start = matcher->now.text;
    /* Record how sure the model was of adding one more container, such as a further tool call. */
    if (!ng_is_scalar(ng_fit_node(fit, item)))
      ng_buffer_append(&fit->spans,
                       &(struct ng_span){before.text, before.text + 1,
                                         ng_fit_node(fit, item)->probability, false},
                       sizeof(struct ng_span));
    if (write_value(fit, item, false) == STOPPED) {
      /* An item of the wrong type suggests that all are, so the whole array is asked for again. */
      if (fit->hole.node == item && fit->hole.kind == NG_GUIDED_HOLE &&
          !ng_is_scalar(ng_fit_node(fit, item)))
        return stop_at(fit, NG_GUIDED_HOLE, array, start);
      for (uint32_t later = item; later; later = ng_fit_node(fit, later)->next)
        fit->waiting++;
      return widen_hole(fit, item, array, start);
    }
    if (ng_fit_node(fit, item)->supplied)
      overrule(fit, item_start);
    ng_matcher_commit(matcher);
  }
}

/* Writes the quote that opens a key, after a comma unless this is the object's first member.
 * Returns false if the object can take no further member. */
static bool open_key(struct ng_fit *fit, size_t object_start) {
  struct ng_matcher *matcher = &fit->matcher;
  bool first = matcher->now.text == object_start + 1;
  return ng_matcher_try(matcher, &",\""[first], 2 - first);
}

static const struct ng_candidate *find_candidate(const struct ng_fit *fit, const char *key) {
  const struct ng_candidate *candidates = fit->candidates.data;
  for (size_t i = 0; i < fit->candidates.size / sizeof *candidates; i++)
    if (ng_is_alike(candidates[i].text, candidates[i].size, key, strlen(key)))
      return &candidates[i];
  return NULL;
}

/* After open_key, writes the rest of a key and its colon. */
static bool finish_key(struct ng_fit *fit, const char *key) {
  return ng_fit_string(fit, key, ":") && ng_matcher_try(&fit->matcher, ":", 1);
}

/* After open_key, counts the object's unwritten members whose keys the schema declares or
 * accepts. */
static size_t count_usable_members(struct ng_fit *fit, uint32_t object) {
  const struct ng_matcher_state before = fit->matcher.now;
  size_t count = 0;
  ng_list_candidates(fit);
  NG_EACH_CHILD(member, object) {
    const char *key = ng_fit_text(fit, ng_fit_node(fit, member)->key);
    count +=
        !ng_fit_node(fit, member)->written && (find_candidate(fit, key) || finish_key(fit, key));
    fit->matcher.now = before;
  }
  return count;
}

/* Returns the node to use for the expected object. Models often wrap that in another object, as in
 * {"person": {"name": "Bo"}}. So if `object` has no usable member, the first object within it that
 * has one is returned. */
static uint32_t unwrap(struct ng_fit *fit, uint32_t object, size_t start) {
  const struct ng_matcher_state before = fit->matcher.now;
  uint32_t inner = object;
  if (open_key(fit, start) && !count_usable_members(fit, object))
    NG_EACH_CHILD(member, object)
      if (inner == object && ng_fit_node(fit, member)->kind == NG_OBJECT_VALUE &&
          count_usable_members(fit, member))
        inner = member;
  fit->matcher.now = before;
  return inner;
}

/* The state of writing one object. */
struct object {
  uint32_t node;
  size_t start, trials; /* the offset of its opening brace, and the keys put on trial so far */
  /* The model has filled a supplied member with prose, such as its reasoning. That may change its
   * mind about the members after it, so those are asked for again. */
  bool has_reasoned;
};

/* After open_key, writes the key of the first unwritten member that may come next, and returns that
 * member, or 0. `*optional` is set to whether the key is optional. */
static uint32_t take_member(struct ng_fit *fit, uint32_t object, bool *optional) {
  NG_EACH_CHILD(member, object) {
    const char *key = ng_fit_text(fit, ng_fit_node(fit, member)->key);
    if (ng_fit_node(fit, member)->written)
      continue;
    ng_list_candidates(fit);
    const struct ng_candidate *candidate = find_candidate(fit, key);
    *optional = !candidate || candidate->optional;
    if (finish_key(fit, key))
      return member;
  }
  return 0;
}

static bool has_member(const struct ng_fit *fit, uint32_t object, struct ng_candidate key) {
  NG_EACH_CHILD(member, object) {
    const char *text = ng_fit_text(fit, ng_fit_node(fit, member)->key);
    if (ng_is_alike(key.text, key.size, text, strlen(text)))
      return true;
  }
  return false;
}

/* After open_key, adds an empty member for a declared key that the model has not written, and
 * returns whether it did. `closes` means that the object is valid as it stands.
 *
 * Such an object lacks only optional keys, but the model may have written one of them under another
 * name, such as "town" for "city". So if a spare scalar would fit an optional key, that key is put
 * "on trial": the model is asked for it, and the member is kept only if the model repeats a spare
 * scalar. */
static bool supply_member(struct ng_fit *fit, struct object *object, bool closes) {
  const struct ng_matcher_state before = fit->matcher.now;
  size_t count = ng_list_candidates(fit);
  for (size_t i = 0; i < 2 * count; i++) { /* the required keys first */
    ng_list_candidates(fit);
    const struct ng_candidate *candidates = fit->candidates.data;
    const struct ng_candidate key = candidates[i < count ? i : i - count];
    if (key.optional != (i >= count) || (closes && has_member(fit, object->node, key)))
      continue;
    uint32_t text = ng_add_text(&fit->tree, key.text, key.size);
    bool wanted =
        finish_key(fit, ng_fit_text(fit, text)) && (!closes || ng_has_spare_fit(fit, object->node));
    fit->matcher.now = before;
    if (!wanted)
      continue;
    if (closes && (!fit->can_rewind || object->trials >= MAX_TRIALS)) {
      overrule(fit, object->start); /* a value may be lost, and the model cannot be asked */
      return false;
    }
    uint32_t member = supply_child(fit, object->node, text);
    ng_fit_node(fit, member)->on_trial = closes;
    return member;
  }
  return false;
}

static bool has_spare_member(const struct ng_fit *fit, uint32_t object) {
  NG_EACH_CHILD(member, object)
    if (!ng_fit_node(fit, member)->written)
      return true;
  return false;
}

/* Writes the value of a member whose key has been written, and decides whether to report it. */
static enum outcome write_member(struct ng_fit *fit, struct object *object, uint32_t member,
                                 bool optional) {
  size_t start = fit->matcher.now.text;
  struct ng_tree_node node = *ng_fit_node(fit, member);
  ng_fit_node(fit, member)->written = true;
  object->trials += node.on_trial;
  if (object->has_reasoned && ng_is_scalar(&node) && !node.supplied && !node.attempts) {
    ng_remember_value(fit, member);
    return stop_at(fit, NG_FREE_HOLE, member, start);
  }
  uint32_t original =
      node.supplied && node.attempts ? ng_claim_spare(fit, object->node, member) : 0;
  if (node.left_out || (node.on_trial && node.attempts && !original))
    return LEFT_OUT;
  enum outcome outcome =
      write_value(fit, member, optional && !node.supplied && start >= fit->settled);
  ng_fit_node(fit, member)->left_out = outcome == LEFT_OUT;
  if (outcome == WRITTEN && node.on_trial && ng_is_doubtful_rename(fit, original, member))
    overrule(fit, start);
  if (outcome != WRITTEN || !node.supplied || original || !ng_is_new_value(fit, member))
    return outcome;
  if (ng_is_prose(fit, &node))
    object->has_reasoned = true;
  else if (!has_spare_member(fit, object->node))
    overrule(fit, start); /* the model had nothing more to say, so it made this up */
  return WRITTEN;
}

/* Returns whether the model may still add members to an object. It is taken to have none left if
 * the look-ahead gave up within a member that the schema does not want, for it is then rambling. */
static bool is_unfinished(struct ng_fit *fit, uint32_t object) {
  uint32_t last = 0;
  NG_EACH_CHILD(member, object)
    last = ng_fit_node(fit, member)->supplied ? last : member;
  return ng_fit_node(fit, object)->open &&
         (!ng_fit_node(fit, object)->abandoned || (last && ng_fit_node(fit, last)->written));
}

/* Writes the closing brace. Dropping a member is expected where the schema lists the properties
 * that it wants, but the object is reported if its schema asked for other members too. A comma at
 * the end of an open object shows a member that the look-ahead did not wait for. */
static enum outcome close_object(struct ng_fit *fit, const struct object *object) {
  const struct ng_tree_node *node = ng_fit_node(fit, object->node);
  if (!ng_matcher_try(&fit->matcher, "}", 1))
    return stop_at(fit, NG_MASKED_HOLE, object->node, object->start);
  if ((has_spare_member(fit, object->node) || (node->open && node->continues)) &&
      ng_matcher_wanted_more_members(&fit->matcher))
    overrule(fit, object->start);
  return WRITTEN;
}

/* Writes an object's members and its closing brace; the opening brace has been written. Each round
 * writes one member that the model wrote, or else supplies a missing one, or else ends the
 * object. */
static enum outcome write_object(struct ng_fit *fit, uint32_t number) {
  struct ng_matcher *matcher = &fit->matcher;
  struct object object = {.start = matcher->now.text - 1};
  object.node = unwrap(fit, number, object.start);
  for (;;) {
    const struct ng_matcher_state before = matcher->now;
    bool closes = ng_matcher_allows_any(matcher, "}"), optional = false;
    bool has_room = open_key(fit, object.start);
    size_t usable = has_room && ng_fit_node(fit, object.node)->open
                        ? count_usable_members(fit, object.node)
                        : 0;
    uint32_t member = has_room ? take_member(fit, object.node, &optional) : 0;
    enum outcome outcome = member ? write_member(fit, &object, member, optional) : LEFT_OUT;
    bool awaited = !member && has_room && is_unfinished(fit, object.node);
    fit->waiting += awaited || outcome == STOPPED ? usable : 0;
    if (outcome == STOPPED)
      return widen_hole(fit, member, object.node, object.start);
    if (outcome == WRITTEN) {
      ng_matcher_commit(matcher);
      continue;
    }
    bool goes_on = member || (has_room && !awaited && supply_member(fit, &object, closes));
    matcher->now = before;
    if (goes_on)
      continue;
    if (!awaited)
      return close_object(fit, &object);
    return resume_container(fit, object.node, object.start,
                            ng_fit_node(fit, object.node)->continues ||
                                has_spare_member(fit, object.node));
  }
}

/* Returns whether an object has members but none that the expected object can use, which suggests
 * that it is about something else. */
static bool is_foreign(struct ng_fit *fit, uint32_t object) {
  const struct ng_matcher_state before = fit->matcher.now;
  bool foreign = ng_fit_node(fit, object)->first && ng_matcher_try(&fit->matcher, "{\"", 2) &&
                 !count_usable_members(fit, object);
  fit->matcher.now = before;
  return foreign;
}

/* For a container that is not of the expected type, returns the value within it that is, or 0. An
 * example is the object in [{"name": "Bo"}] where an object is expected. */
static uint32_t find_contained(struct ng_fit *fit, uint32_t number) {
  uint32_t found = 0;
  size_t count = 0;
  if (!ng_matcher_allows_any(&fit->matcher, "{[")) {
    if (ng_fit_node(fit, number)->kind == NG_OBJECT_VALUE && number != NG_ROOT_NODE)
      return 0; /* its member may be about something else, so the model is asked again */
    return ng_find_only_fit(fit, number);
  }
  NG_EACH_CHILD(child, number) {
    uint8_t kind = ng_fit_node(fit, child)->kind;
    if (kind >= NG_ARRAY_VALUE && kind != ng_fit_node(fit, number)->kind && !count++)
      found = child;
  }
  if (ng_fit_node(fit, number)->kind == NG_ARRAY_VALUE)
    return is_foreign(fit, found) ? 0 : found;
  return count == 1 ? found : 0;
}

/* Writes the node `*current`; or, if the value that the schema expects is nested in that node, sets
 * `*current` to the nested value and returns REPLACED. */
static enum outcome write_node(struct ng_fit *fit, uint32_t *current, bool optional) {
  const uint32_t number = *current;
  struct ng_matcher *matcher = &fit->matcher;
  const struct ng_tree_node node = *ng_fit_node(fit, number);
  size_t start = matcher->now.text;
  if (node.supplied && !node.attempts)
    return stop_at(fit, NG_FREE_HOLE, number, start);
  if (ng_is_scalar(&node))
    return write_scalar(fit, number, optional);
  bool object = node.kind == NG_OBJECT_VALUE;
  if (node.unsure || ng_has_changed(fit, number))
    overrule(fit, start);
  if (ng_matcher_try(matcher, object ? "{" : "[", 1))
    return object ? write_object(fit, number) : write_array(fit, number);
  uint32_t inner = find_contained(fit, number);
  inner = node.abandoned && ng_is_scalar(ng_fit_node(fit, inner)) ? 0 : inner;
  bool may_grow = !inner || ng_is_scalar(ng_fit_node(fit, inner)) ||
                  (!object && !ng_fit_node(fit, node.first)->next);
  if (node.open && !node.abandoned && may_grow)
    return stop_at(fit, NG_FREE_HOLE, number, start);
  if (!inner && (node.on_trial || (optional && !node.first)))
    return LEFT_OUT;
  if (!inner) {
    ng_remember_value(fit, number);
    return ask_again(fit, number);
  }
  if (object ? ng_loses_scale(fit, number, inner) : node.open || ng_fit_node(fit, node.first)->next)
    overrule(fit, start); /* a scale word is lost, or the array's other items are */
  *current = inner;
  return REPLACED;
}

/* Writes one value. This loops where it could recurse, so that it recurses only after the matcher
 * has accepted an opening bracket. NG_MAX_NESTING therefore bounds the stack, however deep the tree
 * or recursive the schema: fitting needs at most 16 KiB on a Cortex-M. */
static enum outcome write_value(struct ng_fit *fit, uint32_t number, bool optional) {
  enum outcome outcome = REPLACED;
  while (outcome == REPLACED)
    outcome = write_node(fit, &number, optional);
  return outcome;
}

void ng_fit(struct ng_fit *fit) {
  ng_matcher_start(&fit->matcher, fit->matcher.root);
  fit->matcher.lenient = true;
  ng_buffer_clear(&fit->spans);
  fit->hole = (struct ng_hole){.kind = NG_NO_HOLE};
  fit->waiting = 0;
  for (uint32_t number = 0; number < ng_tree_size(&fit->tree); number++)
    ng_fit_node(fit, number)->written = ng_fit_node(fit, number)->claimed = false;
  if (!fit->tree.nodes.failed && !fit->tree.texts.failed)
    write_value(fit, NG_ROOT_NODE, false);
  if (fit->tree.nodes.failed || fit->tree.texts.failed || fit->spans.failed ||
      fit->candidates.failed)
    fit->hole.kind = NG_DEAD_END;
  /* The fitted text is a complete value, unless it stops at or within a hole. */
  NG_ASSERT(fit->hole.kind != NG_NO_HOLE || ng_matcher_is_whole(&fit->matcher));
  NG_ASSERT(fit->hole.kind == NG_DEAD_END || fit->hole.start <= fit->matcher.now.text);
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
    ng_buffer_add_string(out, ng_buffer_text(path, "$"));
  NG_EACH_JSON(child, value) {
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
