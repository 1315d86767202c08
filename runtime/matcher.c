/* Arrays and objects, and the set of frames. A value ends only with the byte after it, since a
 * number has no other end. */
#include "matcher.h"

enum { MAX_READINGS = 256, MAX_DEPTH = 48, LOOK_AHEAD_STEPS = 20000, LOOK_AHEAD_BYTES = 64 };

static const struct ng_form any_key = {.type = NG_JSON_STRING, .most = UINT32_MAX};

static const struct ng_frame *frozen(const struct ng_matcher *matcher, uint32_t number) {
  return (const struct ng_frame *)matcher->frozen.data + number - 1;
}

static const struct ng_frame *live(const struct ng_matcher *matcher, size_t index) {
  return (const struct ng_frame *)matcher->live.data + index;
}

static char last_byte(const struct ng_matcher *matcher, size_t back) {
  return ((const char *)matcher->text.data)[matcher->text.size - 1 - back];
}

static void keep(struct ng_matcher *matcher, const struct ng_frame *frame) {
  if (matcher->live.size / sizeof *frame - matcher->now.end < MAX_READINGS)
    ng_buffer_append(&matcher->live, frame, sizeof *frame);
}

/* A fresh frame within `parent`, which may be NULL. False if memory has run out. */
static bool make_child(struct ng_matcher *matcher, const struct ng_frame *parent, bool checked,
                       struct ng_frame *child) {
  *child = (struct ng_frame){.start = (uint32_t)matcher->text.size - 1};
  if (!parent)
    return true;
  ng_buffer_append(&matcher->frozen, parent, sizeof *parent);
  child->parent = (uint32_t)(matcher->frozen.size / sizeof *parent);
  child->depth = parent->depth + 1;
  child->may_repeat = parent->may_repeat || (checked && parent->count);
  return !matcher->frozen.failed;
}

static void begin_value(struct ng_matcher *matcher, const struct ng_frame *parent,
                        const struct ng_rule *rule) {
  struct ng_frame fresh;
  if (!make_child(matcher, parent,
                  parent && parent->form->type == NG_JSON_ARRAY && parent->form->unique, &fresh))
    return;
  for (const struct ng_form *form = rule->first; form; form = form->next) {
    struct ng_frame frame = fresh;
    frame.form = form;
    if (!form->possible)
      continue;
    if (form->type < NG_JSON_ARRAY) {
      memset(&frame.seen, 0, sizeof frame.seen);
      if (ng_step_scalar(&frame, matcher->text.data, matcher->text.size, NULL))
        keep(matcher, &frame);
    } else if (last_byte(matcher, 0) == (form->type == NG_JSON_ARRAY ? '[' : '{') &&
               frame.depth < MAX_DEPTH) {
      frame.phase = NG_OPEN;
      frame.seen = form->barred;
      frame.earlier = 0;
      keep(matcher, &frame);
    }
  }
}

static size_t count_missing(const struct ng_frame *frame) {
  size_t missing = 0;
  for (size_t i = 0; i < NG_MAX_KEYS / 32; i++)
    missing += (size_t)__builtin_popcount(frame->form->required.words[i] & ~frame->seen.words[i]);
  return missing;
}

/* With no room but for the required keys, the others count as seen. */
static struct ng_key_set unavailable_keys(const struct ng_frame *frame) {
  struct ng_key_set keys = frame->seen;
  for (size_t i = 0;
       frame->count + count_missing(frame) >= frame->form->most && i < NG_MAX_KEYS / 32; i++)
    keys.words[i] |= ~frame->form->required.words[i];
  return keys;
}

static bool has_room(const struct ng_frame *frame) {
  const struct ng_form *form = frame->form;
  bool room = form->item && form->item->possible;
  for (size_t key = 0; key < form->count && !room; key++)
    room = !ng_has_key(&frame->seen, key);
  return room && frame->count < form->most;
}

static void step_key(struct ng_matcher *matcher, struct ng_frame key) {
  struct ng_key_set seen = unavailable_keys(frozen(matcher, key.parent));
  if (ng_step_scalar(&key, matcher->text.data, matcher->text.size, &seen))
    keep(matcher, &key);
}

static void begin_key(struct ng_matcher *matcher, struct ng_frame object) {
  struct ng_frame key;
  object.phase = NG_IN_KEY;
  if (!make_child(matcher, &object, object.form->unique, &key))
    return;
  memset(&key.seen, 0, sizeof key.seen);
  key.form = object.form->item ? &any_key : object.form;
  key.phase = object.form->item ? NG_FRESH : NG_IN_KEY;
  step_key(matcher, key);
}

static void try_closing(struct ng_matcher *matcher, struct ng_frame frame) {
  if (last_byte(matcher, 0) != (frame.form->type == NG_JSON_ARRAY ? ']' : '}') ||
      frame.count < frame.form->least || count_missing(&frame))
    return;
  frame.phase = NG_CLOSED;
  keep(matcher, &frame);
}

static void step_container(struct ng_matcher *matcher, struct ng_frame frame) {
  const struct ng_form *form = frame.form;
  if (frame.phase == NG_OPEN)
    try_closing(matcher, frame);
  if (last_byte(matcher, 0) == ' ') {
    if (matcher->spaces && strchr(",:", last_byte(matcher, 1)))
      keep(matcher, &frame);
  } else if (frame.phase == NG_AFTER_COLON) {
    begin_value(matcher, &frame, form->item ? form->item : form->literals[frame.key].value);
  } else if (has_room(&frame)) {
    if (form->type == NG_JSON_ARRAY)
      begin_value(matcher, &frame, form->item);
    else
      begin_key(matcher, frame);
  }
}

/* Whether the item or key that has just ended differs from those before it. If so, notes it. */
static bool is_new(struct ng_matcher *matcher, struct ng_frame *parent,
                   const struct ng_frame *child) {
  uint64_t hash = ng_json_hash((char *)matcher->text.data + child->start,
                               matcher->text.size - 1 - child->start);
  for (const struct ng_frame *past = parent; past->earlier; past = frozen(matcher, past->earlier))
    if (past->hash == hash)
      return false;
  parent->earlier = child->parent;
  parent->hash = hash;
  matcher->now.distinct++;
  return true;
}

/* Hands the byte after a whole value, or key, to the frame around it. */
static void leave(struct ng_matcher *matcher, const struct ng_frame *child) {
  struct ng_frame frame = *frozen(matcher, child->parent);
  bool key = frame.phase == NG_IN_KEY;
  char byte = last_byte(matcher, 0);
  if (key != (byte == ':') || (frame.form->unique && (key || frame.form->type == NG_JSON_ARRAY) &&
                               !is_new(matcher, &frame, child)))
    return;
  if (key && !frame.form->item)
    ng_add_key(&frame.seen, frame.key = child->low);
  frame.count += !key;
  frame.phase = key ? NG_AFTER_COLON : NG_AFTER_COMMA;
  if (key || (byte == ',' && has_room(&frame)))
    keep(matcher, &frame);
  else
    try_closing(matcher, frame);
}

static void step_frame(struct ng_matcher *matcher, struct ng_frame frame) {
  char byte = last_byte(matcher, 0);
  bool ends = byte == ',' || byte == ':' || byte == ']' || byte == '}';
  if (ends && frame.parent && ng_is_whole(&frame, matcher->text.data, matcher->text.size - 1))
    leave(matcher, &frame);
  else if (frame.phase == NG_IN_KEY)
    step_key(matcher, frame);
  else if (frame.form->type >= NG_JSON_ARRAY && frame.phase != NG_CLOSED)
    step_container(matcher, frame);
  else if (frame.phase != NG_CLOSED &&
           ng_step_scalar(&frame, matcher->text.data, matcher->text.size, NULL))
    keep(matcher, &frame);
}

bool ng_matcher_step(struct ng_matcher *matcher, char byte) {
  struct ng_mark before = matcher->now;
  matcher->live.size = before.end * sizeof(struct ng_frame);
  matcher->frozen.size = before.frozen;
  matcher->text.size = before.text;
  ng_buffer_append(&matcher->text, &byte, 1);
  if (matcher->text.failed)
    return false;
  if (!before.text)
    begin_value(matcher, NULL, matcher->root);
  for (size_t i = before.first; i < before.end; i++)
    step_frame(matcher, *live(matcher, i));
  size_t end = matcher->live.size / sizeof(struct ng_frame);
  matcher->now = end == before.end ? before
                                   : (struct ng_mark){before.end, end, matcher->frozen.size,
                                                      before.text + 1, matcher->now.distinct};
  return end > before.end;
}

/* Most frames allow no byte that cannot be followed to an end. These are the others. */
static bool may_be_stuck(const struct ng_frame *frame) {
  const struct ng_form *form = frame->form;
  return frame->may_repeat || (form->unique && frame->phase == NG_AFTER_COMMA) ||
         (form->automaton && form->least && frame->phase == NG_OPEN);
}

/* A search that runs out of steps or depth gives the benefit of the doubt. */
static bool can_go_on(struct ng_matcher *matcher, size_t depth, size_t *steps) {
  static const char likely[] = "\"]}:,";
  struct ng_mark before = matcher->now;
  for (size_t i = before.first; i < before.end; i++)
    if (!may_be_stuck(live(matcher, i)))
      return true;
  bool found = depth == LOOK_AHEAD_BYTES;
  for (int i = 1 - (int)sizeof likely; i < 256 && !found; i++) {
    char byte = (char)(i < 0 ? likely[i + (int)sizeof likely - 1] : i);
    found = ++*steps > LOOK_AHEAD_STEPS ||
            (ng_matcher_step(matcher, byte) &&
             (matcher->now.distinct > before.distinct || can_go_on(matcher, depth + 1, steps)));
    matcher->now = before;
  }
  return found;
}

bool ng_matcher_take(struct ng_matcher *matcher, const char *bytes, size_t size) {
  struct ng_mark before = matcher->now, *now = &matcher->now;
  size_t taken = 0, steps = 0;
  while (taken < size && ng_matcher_step(matcher, bytes[taken]))
    taken++;
  if (!size || taken < size || !can_go_on(matcher, 0, &steps)) {
    *now = before;
    return false;
  }
  memmove(matcher->live.data, live(matcher, now->first),
          (now->end - now->first) * sizeof(struct ng_frame));
  now->end -= now->first;
  now->first = 0;
  return true;
}

bool ng_matcher_is_whole(const struct ng_matcher *matcher) {
  for (size_t i = matcher->now.first; i < matcher->now.end; i++)
    if (!live(matcher, i)->parent &&
        ng_is_whole(live(matcher, i), matcher->text.data, matcher->now.text))
      return true;
  return false;
}

bool ng_matcher_is_closed(const struct ng_matcher *matcher) {
  return ng_matcher_is_whole(matcher) &&
         !strchr("0123456789", ((const char *)matcher->text.data)[matcher->now.text - 1]);
}

void ng_matcher_start(struct ng_matcher *matcher, const struct ng_rule *root, bool spaces) {
  matcher->root = root;
  matcher->spaces = spaces;
  matcher->now = (struct ng_mark){0};
  ng_buffer_clear(&matcher->live);
  ng_buffer_clear(&matcher->frozen);
  ng_buffer_clear(&matcher->text);
}

void ng_matcher_free(struct ng_matcher *matcher) {
  free(matcher->live.data);
  free(matcher->frozen.data);
  free(matcher->text.data);
}
