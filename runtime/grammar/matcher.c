/* The pushdown automaton of matcher.h: the set of live frames, and the syntax of arrays and
 * objects. scalars.c steps the frames of other values.
 *
 * A step offers the new byte to each live frame, and each frame appends its successors, if it has
 * any. A value is popped only at the byte after it, a comma, colon or closing bracket, because
 * nothing else shows where a number ends. */
#include "matcher.h"

enum {
  MAX_LIVE_FRAMES = NG_MAX_ALTERNATIVES,
  MAX_COMPLETION_BYTES = 1024,
  MAX_SEARCH_STEPS = 500,
  MAX_SEARCH_DEPTH = 64
};

static const struct ng_frame *frozen(const struct ng_matcher *matcher, uint32_t number) {
  /* A frame refers only to frames that were frozen before it, and undoing drops the later first. */
  NG_ASSERT(number && number * sizeof(struct ng_frame) <= matcher->frozen.size);
  return (const struct ng_frame *)matcher->frozen.data + number - 1;
}

static char last_byte(const struct ng_matcher *matcher, size_t back) {
  return ((const char *)matcher->text.data)[matcher->text.size - 1 - back];
}

/* Adds a frame to the live frames that the current step produces. Parses beyond the limit are
 * dropped, which can only make the matcher stricter. */
static void add_live_frame(struct ng_matcher *matcher, const struct ng_frame *frame) {
  if (matcher->live.size / sizeof *frame - matcher->now.end < MAX_LIVE_FRAMES)
    ng_buffer_append(&matcher->live, frame, sizeof *frame);
}

/* Returns whether the child that starts now is an item or a key that must differ from others. */
static bool must_differ(const struct ng_frame *parent) {
  const struct ng_alternative *alternative = parent->alternative;
  return alternative->unique &&
         (alternative->type == NG_JSON_ARRAY || parent->phase == NG_IN_KEY) &&
         (parent->count || alternative->count);
}

/* Freezes `parent`, and initialises `child` as a frame within it that starts at the latest byte.
 * `parent` is NULL for the root value. Returns false if memory has run out. */
static bool make_child(struct ng_matcher *matcher, const struct ng_frame *parent,
                       struct ng_frame *child) {
  *child = (struct ng_frame){.start = (uint32_t)matcher->text.size - 1};
  if (!parent)
    return true;
  /* Only an open container has children, and begin_value opens none past the nesting limit. */
  NG_ASSERT(parent->alternative->type >= NG_JSON_ARRAY && parent->phase != NG_CLOSED);
  NG_ASSERT(parent->depth < NG_MAX_NESTING);
  ng_buffer_append(&matcher->frozen, parent, sizeof *parent);
  child->parent = (uint32_t)(matcher->frozen.size / sizeof *parent);
  child->depth = parent->depth + 1;
  child->may_repeat = parent->may_repeat || parent->alternative->exceptions || must_differ(parent);
  return !matcher->frozen.failed;
}

/* Starts a frame for each alternative of the rule that can begin with the latest byte. */
static void begin_value(struct ng_matcher *matcher, const struct ng_frame *parent,
                        const struct ng_rule *rule) {
  struct ng_frame fresh;
  if (!make_child(matcher, parent, &fresh))
    return;
  for (const struct ng_alternative *alternative = rule->first; alternative;
       alternative = alternative->next) {
    struct ng_frame frame = fresh;
    frame.alternative = alternative;
    if (!alternative->possible)
      continue;
    if (alternative->type < NG_JSON_ARRAY) {
      memset(&frame.seen, 0, sizeof frame.seen);
      if (ng_step_scalar(&frame, matcher->text.data, matcher->text.size, NULL))
        add_live_frame(matcher, &frame);
    } else if (last_byte(matcher, 0) == (alternative->type == NG_JSON_ARRAY ? '[' : '{') &&
               frame.depth < NG_MAX_NESTING) {
      frame.phase = NG_OPEN;
      frame.seen = alternative->barred;
      frame.earlier = 0;
      add_live_frame(matcher, &frame);
    }
  }
}

/* Returns how many required keys an object still lacks. */
static size_t count_missing(const struct ng_frame *frame) {
  size_t missing = 0;
  for (size_t i = 0; i < NG_MAX_KEYS / 32; i++)
    missing +=
        (size_t)__builtin_popcount(frame->alternative->required.words[i] & ~frame->seen.words[i]);
  return missing;
}

/* Returns whether maxProperties leaves room for one more member besides the missing required
 * ones. */
static bool has_room_for_optional(const struct ng_frame *object) {
  return object->count + count_missing(object) < object->alternative->most;
}

static bool is_open_to(const struct ng_extra_members *others) {
  return others->key->possible && others->value->possible;
}

static bool takes_others(const struct ng_frame *object) {
  for (const struct ng_extra_members *others = object->alternative->others; others;
       others = others->next)
    if (is_open_to(others))
      return has_room_for_optional(object);
  return false;
}

/* Adds to `keys` every missing required key but the one that was declared first, which is the only
 * one of them that may come next. */
static void add_out_of_order(const struct ng_frame *object, struct ng_key_set *keys) {
  const struct ng_alternative *alternative = object->alternative;
  bool blocked = false;
  for (size_t rank = 0; rank < alternative->count; rank++) {
    size_t key = alternative->order[rank];
    if (ng_has_key(&object->seen, key) || !ng_has_key(&alternative->required, key))
      continue;
    if (blocked)
      ng_add_key(keys, key);
    blocked = true;
  }
}

/* Returns the declared keys that may not come next. */
static struct ng_key_set unavailable_keys(const struct ng_frame *object) {
  struct ng_key_set keys = object->seen;
  if (!has_room_for_optional(object))
    for (size_t i = 0; i < NG_MAX_KEYS / 32; i++)
      keys.words[i] |= ~object->alternative->required.words[i];
  if (object->alternative->ordered)
    add_out_of_order(object, &keys);
  return keys;
}

/* Returns whether a container can take one more item or member. */
static bool has_room(const struct ng_frame *frame) {
  const struct ng_alternative *alternative = frame->alternative;
  if (frame->count >= alternative->most)
    return false;
  if (alternative->type == NG_JSON_ARRAY)
    return ng_item_rule(alternative, frame->count)->possible;
  struct ng_key_set unavailable = unavailable_keys(frame);
  for (size_t key = 0; key < alternative->count; key++)
    if (!ng_has_key(&unavailable, key))
      return true;
  return takes_others(frame);
}

static void step_key(struct ng_matcher *matcher, struct ng_frame key) {
  struct ng_key_set seen = unavailable_keys(frozen(matcher, key.parent));
  if (ng_step_scalar(&key, matcher->text.data, matcher->text.size, &seen))
    add_live_frame(matcher, &key);
}

/* Starts one frame for all declared keys, and frames for each kind of undeclared key. */
static void begin_key(struct ng_matcher *matcher, struct ng_frame object) {
  struct ng_frame key;
  object.phase = NG_IN_KEY;
  if (object.alternative->count && make_child(matcher, &object, &key)) {
    memset(&key.seen, 0, sizeof key.seen);
    key.alternative = object.alternative;
    key.phase = NG_IN_KEY;
    key.may_repeat = object.may_repeat;
    step_key(matcher, key);
  }
  for (const struct ng_extra_members *others = object.alternative->others; others;
       others = others->next) {
    object.value = others->value;
    if (is_open_to(others) && has_room_for_optional(&object))
      begin_value(matcher, &object, others->key);
  }
}

static void try_closing(struct ng_matcher *matcher, struct ng_frame frame) {
  if (last_byte(matcher, 0) != (frame.alternative->type == NG_JSON_ARRAY ? ']' : '}') ||
      frame.count < frame.alternative->least || count_missing(&frame))
    return;
  frame.phase = NG_CLOSED;
  add_live_frame(matcher, &frame);
}

/* Steps a container that is between its children: the byte closes it or begins a child. */
static void step_container(struct ng_matcher *matcher, struct ng_frame frame) {
  const struct ng_alternative *alternative = frame.alternative;
  /* A container is on top of its stack only between its children. */
  NG_ASSERT(frame.phase == NG_OPEN || frame.phase == NG_AFTER_COMMA ||
            frame.phase == NG_AFTER_COLON);
  if (frame.phase == NG_OPEN)
    try_closing(matcher, frame);
  if (frame.phase == NG_AFTER_COLON) {
    begin_value(matcher, &frame, frame.value);
  } else if (has_room(&frame)) {
    if (alternative->type == NG_JSON_ARRAY)
      begin_value(matcher, &frame, ng_item_rule(alternative, frame.count));
    else
      begin_key(matcher, frame);
  }
}

/* Returns whether the item or undeclared key that has just ended differs from the earlier ones, and
 * from all declared keys. If it does, its hash is recorded in `parent`. */
static bool is_new(struct ng_matcher *matcher, struct ng_frame *parent,
                   const struct ng_frame *child) {
  uint64_t hash = ng_json_hash((char *)matcher->text.data + child->start,
                               matcher->text.size - 1 - child->start);
  for (size_t key = 0; key < parent->alternative->count; key++)
    if (parent->alternative->literals[key].hash == hash)
      return false;
  for (const struct ng_frame *past = parent; past->earlier; past = frozen(matcher, past->earlier))
    if (past->hash == hash)
      return false;
  parent->earlier = child->parent;
  parent->hash = hash;
  matcher->now.distinct++;
  return true;
}

static void take_declared_key(struct ng_frame *object, size_t key) {
  /* step_key skips the keys that the object has, so no key is accepted twice. */
  NG_ASSERT(key < object->alternative->count && !ng_has_key(&object->seen, key));
  ng_add_key(&object->seen, key);
  object->value = object->alternative->literals[key].value;
}

/* Pops a complete value or key, and gives the byte after it to a copy of the enclosing frame. */
static void pop_frame(struct ng_matcher *matcher, const struct ng_frame *child) {
  struct ng_frame frame = *frozen(matcher, child->parent);
  bool key = frame.phase == NG_IN_KEY;
  char byte = last_byte(matcher, 0);
  /* A child is one level below its parent, and was begun only because the parent had room. */
  NG_ASSERT(child->depth == frame.depth + 1 && frame.count < frame.alternative->most);
  if (key != (byte == ':'))
    return;
  if (child->phase == NG_IN_KEY)
    take_declared_key(&frame, child->low);
  else if (frame.alternative->unique && (key || frame.alternative->type == NG_JSON_ARRAY) &&
           !is_new(matcher, &frame, child))
    return;
  frame.count += !key;
  frame.phase = key ? NG_AFTER_COLON : NG_AFTER_COMMA;
  if (key || (byte == ',' && has_room(&frame)))
    add_live_frame(matcher, &frame);
  else
    try_closing(matcher, frame);
}

static void step_frame(struct ng_matcher *matcher, struct ng_frame frame) {
  char byte = last_byte(matcher, 0);
  bool ends = byte == ',' || byte == ':' || byte == ']' || byte == '}';
  if (ends && frame.parent && ng_is_whole(&frame, matcher->text.data, matcher->text.size - 1))
    pop_frame(matcher, &frame);
  else if (frame.phase == NG_IN_KEY)
    step_key(matcher, frame);
  else if (frame.alternative->type >= NG_JSON_ARRAY && frame.phase != NG_CLOSED)
    step_container(matcher, frame);
  else if (frame.phase != NG_CLOSED &&
           ng_step_scalar(&frame, matcher->text.data, matcher->text.size, NULL))
    add_live_frame(matcher, &frame);
}

static bool is_in_word(const struct ng_matcher *matcher) {
  const struct ng_matcher_state *now = &matcher->now;
  return !now->quoted && now->text && ng_is_word_byte(ng_matcher_text(matcher)[now->text - 1]);
}

/* Consumes a byte of white space outside a string, which changes no frame and is not stored. It
 * does end a number or a literal, which must therefore be complete. */
static bool step_blank(struct ng_matcher *matcher) {
  if (matcher->now.blanks >= matcher->most_blanks ||
      (!matcher->now.blanks && is_in_word(matcher) && !ng_matcher_can_end(matcher)))
    return false;
  matcher->now.blanks++;
  return true;
}

bool ng_matcher_step(struct ng_matcher *matcher, char byte) {
  struct ng_matcher_state before = matcher->now;
  /* A caller may restore only a state that the current text still extends. A state from an
   * abandoned branch, or from before a commit, refers to data that has been overwritten. */
  NG_ASSERT(before.text <= matcher->text.size && before.frozen <= matcher->frozen.size);
  NG_ASSERT(before.end * sizeof(struct ng_frame) <= matcher->live.size);
  /* Every accepted byte leaves a live frame, and a backslash is accepted only in a string. */
  NG_ASSERT(before.text ? before.first < before.end : !before.end);
  NG_ASSERT(before.quoted || !before.escaped);
  if (!before.quoted && ng_is_blank(byte))
    return step_blank(matcher);
  if (before.blanks && ng_is_word_byte(byte) && is_in_word(matcher))
    return false;
  matcher->live.size = before.end * sizeof(struct ng_frame);
  matcher->frozen.size = before.frozen;
  matcher->text.size = before.text;
  ng_buffer_append(&matcher->text, &byte, 1);
  if (matcher->text.failed)
    return false;
  if (!before.text)
    begin_value(matcher, NULL, matcher->root);
  for (size_t i = before.first; i < before.end; i++)
    step_frame(matcher, *ng_live(matcher, i));
  matcher->now =
      (struct ng_matcher_state){.first = before.end,
                                .end = matcher->live.size / sizeof(struct ng_frame),
                                .frozen = matcher->frozen.size,
                                .text = before.text + 1,
                                .distinct = matcher->now.distinct,
                                .quoted = before.quoted != (byte == '"' && !before.escaped),
                                .escaped = byte == '\\' && !before.escaped};
  if (matcher->now.end > before.end && (matcher->lenient || !ng_matcher_is_provisional(matcher)))
    return true;
  matcher->now = before;
  return false;
}

bool ng_matcher_step_forced(struct ng_matcher *matcher) {
  const struct ng_matcher_state before = matcher->now;
  char only = 0;
  for (int byte = before.quoted ? ' ' : '!'; byte <= '~'; byte++) {
    if (!ng_matcher_step(matcher, (char)byte))
      continue;
    matcher->now = before;
    if (only)
      return false;
    only = (char)byte;
  }
  return only && ng_matcher_step(matcher, only);
}

bool ng_matcher_is_provisional(const struct ng_matcher *matcher) {
  for (size_t i = matcher->now.first; i < matcher->now.end; i++)
    if (!ng_live(matcher, i)->provisional)
      return false;
  return true;
}

/* Returns whether a frame might be at a dead end. Most frames accept only bytes after which their
 * value can be completed, and so need no search. */
static bool may_be_stuck(const struct ng_frame *frame) {
  const struct ng_alternative *alternative = frame->alternative;
  return frame->may_repeat || alternative->exceptions ||
         (alternative->unique && frame->phase == NG_AFTER_COMMA) ||
         (alternative->dfa && alternative->least && frame->phase == NG_OPEN);
}

/* Returns whether the latest byte begins a number's exponent. The search for a completion skips
 * exponents, which only respell numbers that it can reach by digits. */
static bool opens_exponent(const struct ng_matcher *matcher) {
  return (last_byte(matcher, 0) == 'e' || last_byte(matcher, 0) == 'E') &&
         ng_live(matcher, matcher->now.first)->alternative->type == NG_JSON_NUMBER;
}

/* Searches depth first for bytes that lead to a frame which cannot be stuck, to the end of the
 * value, or past a check for repeats. Closing punctuation is tried first. If the search runs out of
 * steps or depth, it assumes that such bytes exist. */
static bool search_completion(struct ng_matcher *matcher, size_t depth, size_t *steps) {
  static const char likely[] = "\"]}:,";
  struct ng_matcher_state before = matcher->now;
  for (size_t i = before.first; i < before.end; i++)
    if (!may_be_stuck(ng_live(matcher, i)))
      return true;
  bool found = depth == MAX_SEARCH_DEPTH || ng_matcher_is_whole(matcher);
  for (int i = 1 - (int)sizeof likely; i < 256 && !found; i++) {
    char byte = (char)(i < 0 ? likely[i + (int)sizeof likely - 1] : i);
    if ((before.quoted || !ng_is_blank(byte)) && ng_matcher_step(matcher, byte) &&
        !opens_exponent(matcher))
      found = ++*steps > MAX_SEARCH_STEPS || matcher->now.distinct > before.distinct ||
              search_completion(matcher, depth + 1, steps);
    matcher->now = before;
  }
  return found;
}

bool ng_matcher_is_viable(struct ng_matcher *matcher) {
  size_t steps = 0;
  bool lenient = matcher->lenient;
  if (!matcher->now.text || ng_matcher_is_provisional(matcher))
    return true;
  matcher->lenient = false; /* keeps the search out of numbers that need an exponent */
  const struct ng_matcher_state before = matcher->now;
  bool found = search_completion(matcher, 0, &steps);
  /* The search has undone every byte that it tried, whether that was accepted or refused. */
  NG_ASSERT(matcher->now.text == before.text && matcher->now.first == before.first &&
            matcher->now.end == before.end && matcher->now.frozen == before.frozen);
  matcher->lenient = lenient;
  return found;
}

bool ng_matcher_try(struct ng_matcher *matcher, const char *bytes, size_t size) {
  struct ng_matcher_state before = matcher->now;
  size_t taken = 0;
  while (taken < size && ng_matcher_step(matcher, bytes[taken]))
    taken++;
  if (size && taken == size && ng_matcher_is_viable(matcher))
    return true;
  matcher->now = before;
  return false;
}

void ng_matcher_commit(struct ng_matcher *matcher) {
  struct ng_matcher_state *now = &matcher->now;
  if (!now->first)
    return;
  memmove(matcher->live.data, ng_live(matcher, now->first),
          (now->end - now->first) * sizeof(struct ng_frame));
  now->end -= now->first;
  now->first = 0;
}

bool ng_matcher_take(struct ng_matcher *matcher, const char *bytes, size_t size) {
  if (!ng_matcher_try(matcher, bytes, size))
    return false;
  ng_matcher_commit(matcher);
  return true;
}

bool ng_matcher_try_any(struct ng_matcher *matcher, const char *bytes) {
  for (; *bytes; bytes++)
    if (ng_matcher_try(matcher, bytes, 1))
      return true;
  return false;
}

bool ng_matcher_allows_any(struct ng_matcher *matcher, const char *bytes) {
  const struct ng_matcher_state before = matcher->now;
  bool allowed = ng_matcher_try_any(matcher, bytes);
  matcher->now = before;
  return allowed;
}

bool ng_matcher_can_end(struct ng_matcher *matcher) {
  return !matcher->now.quoted &&
         (ng_matcher_is_whole(matcher) || ng_matcher_allows_any(matcher, "]},"));
}

static size_t bytes_left(const struct ng_matcher *matcher) {
  size_t least = SIZE_MAX;
  for (size_t i = matcher->now.first; i < matcher->now.end; i++)
    least =
        smaller(least, ng_bytes_left(ng_live(matcher, i), matcher->text.data, matcher->now.text));
  return least;
}

/* Consumes the byte that leaves the current scalar nearest to its end. Among equals it prefers the
 * one that adds the least meaning, such as a space or a zero. */
static bool step_towards_end(struct ng_matcher *matcher) {
  static const char plain[] = "\" 0123456789.Zabcdefghijklmnopqrstuvwxyz";
  const struct ng_matcher_state before = matcher->now;
  size_t least = SIZE_MAX;
  char best = 0;
  for (size_t i = 0; i < sizeof plain + UINT8_MAX; i++) {
    char byte = (char)(i < sizeof plain ? plain[i] : (int)(i - sizeof plain + 1));
    if ((before.quoted || ng_is_word_byte(byte)) && ng_matcher_try(matcher, &byte, 1) &&
        bytes_left(matcher) < least) {
      least = bytes_left(matcher);
      best = byte;
    }
    matcher->now = before;
  }
  return best && ng_matcher_try(matcher, &best, 1);
}

bool ng_matcher_finish_scalar(struct ng_matcher *matcher) {
  const struct ng_matcher_state before = matcher->now;
  while (matcher->now.quoted || (is_in_word(matcher) && !ng_matcher_can_end(matcher)))
    if (matcher->now.text - before.text == MAX_COMPLETION_BYTES || !step_towards_end(matcher)) {
      matcher->now = before;
      return false;
    }
  return true;
}

/* A candidate may start in the middle of a literal. The strings of a constant object are parts of
 * one literal, and so are a tool call's name and the key of its arguments. */
void ng_matcher_list_strings(const struct ng_matcher *matcher, struct ng_buffer *candidates) {
  for (size_t i = matcher->now.first; i < matcher->now.end; i++) {
    const struct ng_frame *frame = ng_live(matcher, i);
    const struct ng_alternative *alternative = frame->alternative;
    size_t depth = matcher->now.text - frame->start;
    bool declared = frame->phase == NG_IN_KEY && alternative->order;
    for (size_t rank = 0; rank < alternative->count; rank++) {
      size_t index = declared ? alternative->order[rank] : rank;
      struct ng_candidate candidate = {.text = alternative->literals[index].text,
                                       .optional =
                                           declared && !ng_has_key(&alternative->required, index)};
      if (strncmp(candidate.text, ng_matcher_text(matcher) + frame->start, depth) != 0)
        continue;
      for (candidate.text += depth; candidate.text[candidate.size] != '"'; candidate.size++)
        candidate.size += candidate.text[candidate.size] == '\\';
      ng_buffer_append(candidates, &candidate, sizeof candidate);
    }
  }
}

bool ng_matcher_wanted_more_members(const struct ng_matcher *matcher) {
  for (size_t i = matcher->now.first; i < matcher->now.end; i++) {
    const struct ng_frame *frame = ng_live(matcher, i);
    const struct ng_alternative *alternative = frame->alternative;
    if (alternative->order && frame->count == alternative->most &&
        frame->count < alternative->count)
      return true;
    for (const struct ng_extra_members *others = alternative->others; others; others = others->next)
      if (is_open_to(others))
        return true;
  }
  return false;
}

bool ng_matcher_is_whole(const struct ng_matcher *matcher) {
  for (size_t i = matcher->now.first; i < matcher->now.end; i++)
    if (!ng_live(matcher, i)->parent &&
        ng_is_whole(ng_live(matcher, i), matcher->text.data, matcher->now.text))
      return true;
  return false;
}

void ng_matcher_start(struct ng_matcher *matcher, const struct ng_rule *root) {
  matcher->root = root;
  matcher->most_blanks = NG_MAX_BLANKS;
  matcher->lenient = false;
  matcher->now = (struct ng_matcher_state){0};
  ng_buffer_clear(&matcher->live);
  ng_buffer_clear(&matcher->frozen);
  ng_buffer_clear(&matcher->text);
}

void ng_matcher_free(struct ng_matcher *matcher) {
  free(matcher->live.data);
  NG_FREE(matcher->frozen.data, matcher->text.data);
}
