#include "stream.h"

#include "repair.h"

static const char fence[] = "```json", gap_kinds[NG_GAP_KINDS + 1] = "{,:";

enum { BARE_FENCE = 3, COMMA = 1, COLON = 2 };

static void restart(struct ng_stream *stream) {
  ng_matcher_start(&stream->matcher, stream->matcher.root);
  ng_buffer_clear(&stream->raw);
  ng_buffer_clear(&stream->tidy);
  stream->now = (struct ng_stream_state){0};
}

void ng_stream_start(struct ng_stream *stream, const struct ng_rule *rule, bool spaces) {
  stream->matcher.root = rule;
  restart(stream);
  stream->watched = 0;
  stream->prompt = NULL;
  stream->holds = false;
  stream->now.gaps[COMMA][0] = stream->now.gaps[COLON][0] = spaces ? ' ' : 0;
}

void ng_stream_free(struct ng_stream *stream) {
  ng_matcher_free(&stream->matcher);
  NG_FREE(stream->raw.data, stream->tidy.data);
}

void ng_stream_restore(struct ng_stream *stream, const struct ng_stream_mark *mark) {
  stream->now = mark->state;
  stream->matcher.now = mark->progress;
  stream->raw.size = smaller(stream->raw.size, mark->state.at.raw);
  stream->tidy.size = smaller(stream->tidy.size, mark->state.at.tidy);
}

static void settle(struct ng_stream *stream, struct ng_offsets end) {
  if (!stream->holds && end.compact > stream->now.settled.compact)
    stream->now.settled = end;
}

static bool is_in_array(const struct ng_stream_state *now) {
  return now->depth && !(now->objects & 1);
}

static void end_value(struct ng_stream *stream) {
  struct ng_stream_state *now = &stream->now;
  now->in_word = false;
  now->value_end = now->at;
  now->watched_has_ended |= now->at.compact > stream->watched && now->depth == now->watched_depth;
}

/* In `[1,500, 2,300]` two of the commas separate thousands. A comma between digits therefore
 * settles nothing, and an array that has both kinds of comma is suspect. */
static void begin_value(struct ng_stream *stream, char byte, bool after_blank) {
  struct ng_stream_state *now = &stream->now;
  const char *end = ng_matcher_text(&stream->matcher) + now->at.compact;
  bool follows_number =
      is_in_array(now) && end[-1] == ',' && ng_is_digit(end[-2]) && ng_is_digit(byte);
  if (follows_number) {
    *(after_blank ? &now->spaced : &now->tight) = true;
    now->suspect |= now->spaced && now->tight;
  }
  if (!follows_number || !now->tight)
    settle(stream, now->value_end);
  if (now->at.compact == stream->watched)
    now->watched_depth = now->depth;
  now->value_start = now->at.compact;
  now->in_word = ng_is_word_byte(byte);
  now->after_escape = false;
  if (byte == '{' || byte == '[') {
    now->objects = now->objects << 1 | (byte == '{');
    now->depth++;
    now->in_key = byte == '{';
    now->tight = now->spaced = false;
  }
}

static void read_in_string(struct ng_stream *stream, char byte, bool escaped) {
  struct ng_stream_state *now = &stream->now;
  const char *content = ng_matcher_text(&stream->matcher) + now->value_start + 1;
  size_t size = now->at.compact - now->value_start - 1;
  now->value_bytes++;
  now->suspect |= escaped && byte != '\\' && ng_is_drive(content, size - 1);
  now->after_escape = byte == '\\' || (now->after_escape && ng_continues_path(byte));
}

/* Takes note of a byte outside of any string, before `at` moves past it. */
static void read_syntax(struct ng_stream *stream, char byte, bool after_blank) {
  struct ng_stream_state *now = &stream->now;
  if (now->in_word && !ng_is_word_byte(byte))
    end_value(stream);
  if (byte == ',' || byte == ':') {
    now->in_key = byte == ',' && !is_in_array(now);
  } else if (byte == '}' || byte == ']') {
    /* The matcher accepts a closing bracket only within a container. */
    NG_ASSERT(now->depth);
    now->objects >>= 1;
    now->depth--;
    now->in_key = now->tight = now->spaced = false;
  } else if (!ng_is_blank(byte) && !now->in_key && !now->in_word) {
    begin_value(stream, byte, after_blank);
  }
  now->value_bytes += now->in_word;
}

/* Many models put JSON in a Markdown fence. Its opening is taken for white space, so that such an
 * answer streams like any other. */
static bool step_fence(struct ng_stream *stream, char byte) {
  uint8_t *count = &stream->now.fence;
  bool continues = !stream->now.at.compact && byte && byte == fence[*count];
  *count += continues;
  return continues;
}

/* Keeps the white space that the raw text ends in as the model's habit after that punctuation. An
 * array's commas are often laid out otherwise than an object's, and matter less. */
static void learn_gap(struct ng_stream *stream, char punctuation, size_t size) {
  if (!ng_is_among(punctuation, gap_kinds) || size >= NG_MAX_GAP || is_in_array(&stream->now) ||
      stream->raw.failed)
    return;
  char *gap = stream->now.gaps[strchr(gap_kinds, punctuation) - gap_kinds];
  memcpy(gap, (const char *)stream->raw.data + stream->raw.size - size, size);
  gap[size] = 0;
}

static bool step(struct ng_stream *stream, char byte) {
  struct ng_stream_state *now = &stream->now;
  struct ng_matcher *matcher = &stream->matcher;
  const struct ng_matcher_state before = matcher->now;
  bool within_fence = now->fence && now->fence != BARE_FENCE && fence[now->fence];
  bool fenced = step_fence(stream, byte);
  if (!fenced && (within_fence || !ng_matcher_step(matcher, byte)))
    return false;
  bool kept = matcher->now.text > before.text;
  bool closes = before.quoted ? !matcher->now.quoted && !now->in_key : byte == '}' || byte == ']';
  char last = (char)(before.text && !before.quoted ? ng_matcher_text(matcher)[before.text - 1] : 0);
  if (kept)
    learn_gap(stream, last, before.blanks);
  if (!fenced && !before.quoted)
    read_syntax(stream, byte, before.blanks);
  else if (!fenced && !now->in_key && !closes)
    read_in_string(stream, byte, before.escaped);
  else if (closes && now->after_escape)
    now->suspect |=
        ng_is_copied_path(stream->prompt, ng_matcher_text(matcher) + now->value_start + 1,
                          before.text - now->value_start - 1);
  if (kept)
    ng_buffer_append(&stream->tidy, &byte, 1);
  else if (!before.blanks && ng_is_among(last, ",:"))
    ng_buffer_add(&stream->tidy, " ");
  ng_buffer_append(&stream->raw, &byte, 1);
  now->at = (struct ng_offsets){stream->raw.size, matcher->now.text, stream->tidy.size};
  if (closes)
    end_value(stream);
  if (!before.quoted && ng_is_among(byte, "{[]}"))
    settle(stream, now->at);
  return true;
}

size_t ng_stream_step(struct ng_stream *stream, const char *bytes, size_t size) {
  /* Whoever steps the matcher directly undoes those steps before the stream is used again. */
  NG_ASSERT(stream->now.at.compact == stream->matcher.now.text);
  size_t taken = 0;
  while (taken < size && !ng_stream_is_closed(stream) && step(stream, bytes[taken]))
    taken++;
  return taken;
}

bool ng_stream_try(struct ng_stream *stream, const char *bytes, size_t size) {
  const struct ng_stream_mark before = ng_stream_mark(stream);
  if (size && ng_stream_step(stream, bytes, size) == size && ng_matcher_can_go_on(&stream->matcher))
    return true;
  ng_stream_restore(stream, &before);
  return false;
}

/* Whether the text ends in a string whose characters so far will stay, between two of them. */
static bool is_in_plain_string(const struct ng_matcher *matcher) {
  for (size_t i = matcher->now.first; i < matcher->now.end; i++) {
    const struct ng_frame *frame = ng_live(matcher, i);
    const struct ng_alternative *form = frame->form;
    if (form->type != NG_JSON_STRING || form->automaton || form->exceptions || frame->may_repeat ||
        frame->character != matcher->now.text)
      return false;
  }
  return matcher->now.quoted;
}

void ng_stream_commit(struct ng_stream *stream) {
  struct ng_stream_state *now = &stream->now;
  ng_matcher_commit(&stream->matcher);
  if (!now->in_key && !now->after_escape && is_in_plain_string(&stream->matcher))
    settle(stream, now->at);
}

size_t ng_stream_raw_offset(const struct ng_stream *stream, size_t compact) {
  const char *raw = stream->raw.data, *text = ng_matcher_text(&stream->matcher);
  size_t at = 0;
  /* No JSON starts with the fence's bytes, and white space is missing only outside of strings. */
  for (size_t ticks = 0; compact && ticks < stream->now.fence && at < stream->raw.size; at++)
    ticks += !ng_is_blank(raw[at]);
  for (size_t matched = 0; matched < compact && at < stream->raw.size; at++)
    matched += raw[at] == text[matched];
  return at;
}

/* The matcher has freed the frames that it would need to go back, so it reads the text again. */
void ng_stream_rewind(struct ng_stream *stream, size_t compact) {
  const struct ng_stream_state old = stream->now;
  size_t size = ng_stream_raw_offset(stream, compact);
  /* Settled text may have been shown to the caller, so it can never be taken back. */
  NG_ASSERT(old.settled.compact <= compact && compact <= old.at.compact);
  struct ng_buffer raw = stream->raw;
  stream->raw = (struct ng_buffer){0};
  restart(stream);
  stream->matcher.lenient = true;
  for (size_t at = 0; at < size; at++) {
    step(stream, ((const char *)raw.data)[at]);
    ng_matcher_commit(&stream->matcher);
  }
  stream->now.settled = old.settled;
  memcpy(stream->now.gaps, old.gaps, sizeof old.gaps);
  stream->raw.failed |= raw.failed;
  free(raw.data);
}

void ng_stream_format(const struct ng_stream *stream, const char *text, size_t end,
                      struct ng_buffer *out) {
  const struct ng_matcher_state *now = &stream->matcher.now;
  struct ng_json_cursor place = {.quoted = now->quoted, .escaped = now->escaped};
  bool spaced = now->blanks;
  for (size_t at = now->text; at < end; at++) {
    if (at && !place.quoted && !spaced && ng_is_among(text[at - 1], gap_kinds) && text[at] != '}') {
      bool in_array = text[at - 1] == ',' && text[at] != '"';
      size_t kind = in_array ? COLON : (size_t)(strchr(gap_kinds, text[at - 1]) - gap_kinds);
      ng_buffer_add(out, stream->now.gaps[kind]);
    }
    ng_json_advance(&place, text[at]);
    ng_buffer_append(out, text + at, 1);
    spaced = false;
  }
}
