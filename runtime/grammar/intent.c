#include "intent.h"

enum { MAX_COMPLETION_BYTES = 1024, ITSELF = -1 };

/* A value that starts here in the text, or a child of it. */
struct place {
  uint32_t start;
  int32_t child;
};

/* All readings of a text agree on where in JSON's syntax it is. */
enum situation { BEFORE_VALUE, BEFORE_KEY, IN_KEY, IN_STRING, IN_WORD, IN_CONSTANT, AFTER_VALUE };

struct reader {
  struct ng_intent *intent;
  struct ng_matcher *matcher;
  size_t start; /* of the plan, in the text */
};

void ng_intent_start(struct ng_intent *intent) {
  ng_buffer_clear(&intent->plan);
  ng_buffer_clear(&intent->overruled);
  intent->written = 0;
  intent->ends_value = false;
}

static bool is_among(char byte, const char *set) {
  return byte && strchr(set, byte);
}

static bool is_blank(char byte) {
  return is_among(byte, " \t\r\n");
}

static const struct ng_frame *frame_of(const struct ng_matcher *matcher) {
  return ng_live(matcher, matcher->now.first);
}

static bool is_inside_quotes(const char *text, const char *end) {
  bool inside = false;
  for (; text < end; text += *text == '\\' ? 2 : 1)
    inside ^= *text == '"';
  return inside;
}

static enum situation situation_of(const struct ng_matcher *matcher) {
  if (!matcher->now.text)
    return BEFORE_VALUE;
  const struct ng_frame *frame = frame_of(matcher), *parent = ng_parent(matcher, frame);
  const char *text = matcher->text.data, *value = text + frame->start;
  if (parent && parent->phase == NG_IN_KEY)
    return IN_KEY;
  if (frame->phase == NG_CLOSED)
    return AFTER_VALUE;
  if (frame->form->type >= NG_JSON_ARRAY)
    return frame->form->type == NG_JSON_OBJECT && frame->phase != NG_AFTER_COLON ? BEFORE_KEY
                                                                                 : BEFORE_VALUE;
  if (!is_among(*value, "\"[{"))
    return IN_WORD;
  if (ng_is_whole(frame, text, matcher->now.text))
    return AFTER_VALUE;
  return *value == '"' ? IN_STRING : IN_CONSTANT;
}

static void overrule(const struct reader *reader, uint32_t start, int32_t child) {
  ng_buffer_append(&reader->intent->overruled, &(struct place){start, child}, sizeof(struct place));
}

static void overrule_value(const struct reader *reader) {
  overrule(reader, frame_of(reader->matcher)->start, ITSELF);
}

static void overrule_next_child(const struct reader *reader, const struct ng_frame *container) {
  overrule(reader, container->start, (int32_t)container->count);
}

/* Steps by the first of these bytes that is allowed. */
static bool try_one_of(struct ng_matcher *matcher, const char *bytes) {
  for (; *bytes; bytes++)
    if (ng_matcher_try(matcher, bytes, 1))
      return true;
  return false;
}

static bool allows_one_of(struct ng_matcher *matcher, const char *bytes) {
  struct ng_progress before = matcher->now;
  bool allowed = try_one_of(matcher, bytes);
  matcher->now = before;
  return allowed;
}

static bool can_end(struct ng_matcher *matcher) {
  enum situation situation = situation_of(matcher);
  if (situation == IN_STRING)
    return false;
  return ng_matcher_is_whole(matcher) || allows_one_of(matcher, ",]}");
}

static size_t bytes_left(const struct ng_matcher *matcher) {
  size_t least = SIZE_MAX;
  for (size_t i = matcher->now.first; i < matcher->now.end; i++) {
    size_t left = ng_bytes_left(ng_live(matcher, i), matcher->text.data, matcher->now.text);
    least = left < least ? left : least;
  }
  return least;
}

/* Steps by the byte that leaves a scalar nearest to its end; of equals, the one that says least. */
static bool step_towards_end(struct ng_matcher *matcher) {
  static const char plain[] = "\" 0123456789.Zabcdefghijklmnopqrstuvwxyz";
  const struct ng_progress before = matcher->now;
  uint32_t start = frame_of(matcher)->start;
  size_t least = SIZE_MAX;
  char best = 0;
  for (size_t i = 0; i < sizeof plain + UINT8_MAX; i++) {
    char byte = (char)(i < sizeof plain ? plain[i] : (int)(i - sizeof plain + 1));
    if (ng_matcher_try(matcher, &byte, 1) && frame_of(matcher)->start == start &&
        bytes_left(matcher) < least) {
      least = bytes_left(matcher);
      best = byte;
    }
    matcher->now = before;
  }
  return best && ng_matcher_try(matcher, &best, 1);
}

/* Finishes the scalar in hand. A closing quote, or a zero after a point or an e, changes nothing
 * that the model wrote. */
static bool end_value(const struct reader *reader) {
  struct ng_matcher *matcher = reader->matcher;
  const struct ng_progress before = matcher->now;
  bool ended = can_end(matcher);
  while (!ended && matcher->now.text - before.text < MAX_COMPLETION_BYTES &&
         step_towards_end(matcher))
    ended = can_end(matcher);
  const char *added = (const char *)matcher->text.data + before.text;
  size_t count = matcher->now.text - before.text;
  bool harmless = count == 1 && (*added == '"' || (*added == '0' && is_among(added[-1], ".eE+")));
  if (!ended || (count && !harmless))
    overrule_value(reader);
  if (!ended) {
    matcher->now = before;
    return false;
  }
  ng_matcher_end_value(matcher);
  reader->intent->ends_value = true;
  return true;
}

/* Takes back what the plan has of the scalar in hand: the start of a token need not be a good
 * start of another value. */
static void drop_scalar(const struct reader *reader) {
  size_t start = frame_of(reader->matcher)->start;
  reader->matcher->now.text = start > reader->start ? start : reader->start;
}

/* A line break, like the end of the answer, says that no comma is coming. */
static void read_after_value(const struct reader *reader, char byte) {
  struct ng_matcher *matcher = reader->matcher;
  if (!frame_of(matcher)->parent || (byte && !is_among(byte, ",]}\r\n")))
    return;
  const struct ng_frame container = *ng_parent(matcher, frame_of(matcher));
  if (byte == ',' && try_one_of(matcher, ","))
    return;
  if (try_one_of(matcher, "]}")) {
    if (byte == ',' && container.form->type == NG_JSON_ARRAY)
      overrule(reader, container.start, ITSELF);
  } else if (try_one_of(matcher, ",")) {
    overrule(reader, container.start, (int32_t)container.count + 1);
  }
}

static void read_in_word(const struct reader *reader, char byte) {
  if (is_among(byte, "0123456789.eE") &&
      is_among(((const char *)reader->matcher->text.data)[frame_of(reader->matcher)->start],
               "-0123456789"))
    overrule_value(reader); /* the number is cut */
  if (end_value(reader))
    read_after_value(reader, byte);
}

static void read_in_string(const struct reader *reader, char byte) {
  struct ng_matcher *matcher = reader->matcher;
  if (!byte || byte == '"') {
    end_value(reader);
    return;
  }
  overrule_value(reader);
  if ((is_blank(byte) || is_among(byte, ",]}")) && allows_one_of(matcher, "\""))
    end_value(reader);
  else if (frame_of(matcher)->form->dated && !is_among(byte, "0123456789"))
    step_towards_end(matcher); /* a separator of another style, or a zone in words */
  else
    drop_scalar(reader);
}

/* Another key than the model wanted is news only if the object could have done without. */
static void read_at_key(const struct reader *reader, const struct ng_frame *object, char byte) {
  if (!is_blank(byte) && (!byte || byte == '}' || !ng_count_missing(object)))
    overrule_next_child(reader, object);
}

static void read_refusal(const struct reader *reader, char byte) {
  struct ng_matcher *matcher = reader->matcher;
  switch (situation_of(matcher)) {
  case BEFORE_VALUE:
    if (matcher->now.text && !is_blank(byte))
      overrule_next_child(reader, frame_of(matcher));
    else if (!matcher->now.text && is_among(byte, "\"-0123456789[{")) /* not just a preamble */
      overrule(reader, 0, ITSELF);
    break;
  case BEFORE_KEY:
    read_at_key(reader, frame_of(matcher), byte);
    break;
  case IN_KEY:
    read_at_key(reader, ng_parent(matcher, frame_of(matcher)), byte);
    drop_scalar(reader);
    break;
  case IN_STRING:
    read_in_string(reader, byte);
    break;
  case IN_WORD:
    read_in_word(reader, byte);
    break;
  case IN_CONSTANT:
    overrule_value(reader);
    break;
  case AFTER_VALUE:
    read_after_value(reader, byte);
  }
}

/* Steps by a byte, or by what JSON's layout or its escapes make of it. */
static bool read_byte(const struct reader *reader, char byte) {
  static const char blanks[] = "\n\r\t", names[] = "nrt";
  struct ng_matcher *matcher = reader->matcher;
  if (ng_matcher_try(matcher, &byte, 1))
    return true;
  if (!is_blank(byte))
    return false;
  enum situation situation = situation_of(matcher);
  const char *text = matcher->text.data;
  if (situation == BEFORE_VALUE || situation == BEFORE_KEY)
    return true;
  if (is_inside_quotes(text + frame_of(matcher)->start, text + matcher->now.text))
    return byte != ' ' &&
           ng_matcher_try(matcher, (char[]){'\\', names[strchr(blanks, byte) - blanks]}, 2);
  if (situation == IN_WORD && !end_value(reader))
    return false;
  return situation == IN_KEY || situation == IN_CONSTANT || byte == ' ' || byte == '\t';
}

/* Makes a plan of what the matcher has read since `before`, and takes that back. */
static void plan_since(struct ng_intent *intent, struct ng_matcher *matcher,
                       struct ng_progress before) {
  ng_buffer_clear(&intent->plan);
  intent->written = 0;
  if (matcher->now.text > before.text)
    ng_buffer_append(&intent->plan, (char *)matcher->text.data + before.text,
                     matcher->now.text - before.text);
  intent->ends_value = intent->ends_value && situation_of(matcher) == AFTER_VALUE;
  matcher->now = before;
}

void ng_interpret(struct ng_intent *intent, struct ng_matcher *matcher, const char *token,
                  size_t size) {
  const struct ng_progress before = matcher->now;
  const struct reader reader = {intent, matcher, before.text};
  size_t at = 0;
  intent->ends_value = false;
  while (at < size && read_byte(&reader, token[at]))
    at++;
  if (!token || at < size)
    read_refusal(&reader, (char)(token ? token[at] : 0));
  plan_since(intent, matcher, before);
}

/* A number in quotes where a number is due, or one without them where a string is. */
static enum ng_verdict read_requoted(struct ng_matcher *matcher, const char *at, const char *end) {
  bool quoted = *at == '"';
  if (quoted)
    at++;
  else if (!is_among(*at, "-0123456789") || !ng_matcher_step(matcher, '"'))
    return NG_UNREADABLE;
  for (; at < end && !is_among(*at, quoted ? "\"" : ",]}\r\n"); at++)
    if (!ng_matcher_step(matcher, *at) || situation_of(matcher) != (quoted ? IN_WORD : IN_STRING))
      return NG_UNREADABLE;
  if (at == end)
    return NG_UNDECIDED;
  if (quoted ? situation_of(matcher) != IN_WORD || !can_end(matcher) : !try_one_of(matcher, "\""))
    return NG_UNREADABLE;
  ng_matcher_end_value(matcher);
  return NG_PLANNED;
}

static enum ng_verdict read_leniently(struct ng_matcher *matcher, const char *at, const char *end) {
  for (bool provisional = false; at < end; at++) {
    if (!ng_matcher_step(matcher, *at)) {
      if (situation_of(matcher) != BEFORE_VALUE)
        return NG_UNREADABLE;
      if (!is_blank(*at))
        return read_requoted(matcher, at, end);
    } else if (ng_matcher_is_provisional(matcher)) {
      provisional = true;
    } else if (provisional) {
      return NG_PLANNED;
    }
  }
  return matcher->now.text && ng_matcher_is_provisional(matcher) ? NG_UNDECIDED : NG_UNREADABLE;
}

enum ng_verdict ng_consider(struct ng_intent *intent, struct ng_matcher *matcher, const char *text,
                            size_t size) {
  const struct ng_progress before = matcher->now;
  matcher->lenient = true;
  enum ng_verdict verdict = read_leniently(matcher, text, text + size);
  matcher->lenient = false;
  intent->ends_value = verdict == NG_PLANNED;
  if (verdict != NG_PLANNED)
    matcher->now = before;
  plan_since(intent, matcher, before);
  return verdict;
}

static bool is_overruled(const struct ng_intent *intent, const struct ng_json *value,
                         const struct ng_json *parent, int32_t index) {
  const struct place *places = intent->overruled.data;
  for (size_t i = 0; i < intent->overruled.size / sizeof *places; i++) {
    bool beyond = places[i].child == ITSELF || (size_t)places[i].child >= value->size;
    if ((places[i].start == value->offset && beyond) ||
        (parent && places[i].start == parent->offset && places[i].child == index))
      return true;
  }
  return false;
}

static void list_within(struct ng_buffer *out, const struct ng_intent *intent,
                        struct ng_buffer *path, const struct ng_json *value,
                        const struct ng_json *parent, int32_t index) {
  size_t length = path->size;
  if (is_overruled(intent, value, parent, index))
    ng_json_print(out, length ? "%b," : "\"$\",", (char *)path->data, length);
  index = 0;
  for (const struct ng_json *child = value->first; child; child = child->next, index++) {
    ng_json_add_step(path, child, (size_t)index);
    list_within(out, intent, path, child, value, index);
    path->size = length;
  }
}

void ng_list_overruled(struct ng_buffer *out, const struct ng_intent *intent,
                       const struct ng_json *value, const char *name) {
  struct ng_buffer path = {0};
  if (!intent->overruled.size || !value)
    return;
  ng_buffer_add(&path, name);
  list_within(out, intent, &path, value, NULL, 0);
  out->failed |= path.failed;
  free(path.data);
}
