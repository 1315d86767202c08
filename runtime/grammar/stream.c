/* Implements the stream of stream.h. Each byte goes first to the matcher. If it is accepted, a
 * small scanner here tracks where values begin and end, which decides what is settled, and learns
 * how the model uses white space. */
#include "stream.h"

#include "repair.h"

static const char fence[] = "```json", spacing_kinds[NG_SPACING_KINDS + 1] = "{,:";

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
  stream->holds_back = false;
  stream->now.spacing[COMMA][0] = stream->now.spacing[COLON][0] = spaces ? ' ' : 0;
}

void ng_stream_free(struct ng_stream *stream) {
  ng_matcher_free(&stream->matcher);
  NG_FREE(stream->raw.data, stream->tidy.data);
}

void ng_stream_restore(struct ng_stream *stream, const struct ng_stream_snapshot *snapshot) {
  stream->now = snapshot->state;
  stream->matcher.now = snapshot->progress;
  stream->raw.size = smaller(stream->raw.size, snapshot->state.at.raw);
  stream->tidy.size = smaller(stream->tidy.size, snapshot->state.at.tidy);
}

static void settle(struct ng_stream *stream, struct ng_offsets end) {
  if (!stream->holds_back && end.compact > stream->now.settled.compact)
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

/* Handles the first byte of a value, which normally settles the value before it. But in `[1,500,
 * 2,300]` two of the commas separate thousands. So a comma directly between digits settles nothing,
 * and an array that has commas both with and without white space is suspect. */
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

/* Handles a byte within a string value. An escape after a drive letter makes the text suspect. */
static void read_in_string(struct ng_stream *stream, char byte, bool escaped) {
  struct ng_stream_state *now = &stream->now;
  const char *content = ng_matcher_text(&stream->matcher) + now->value_start + 1;
  size_t size = now->at.compact - now->value_start - 1;
  now->value_bytes++;
  now->suspect |= escaped && byte != '\\' && ng_is_drive(content, size - 1);
  now->after_escape = byte == '\\' || (now->after_escape && ng_continues_path(byte));
}

/* Handles a byte that is outside any string, before `at` moves past it. */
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

/* Consumes a byte of an opening Markdown fence, or returns false. Many models put JSON in a fence,
 * and treating its opening as white space lets such an answer stream like any other. */
static bool step_fence(struct ng_stream *stream, char byte) {
  uint8_t *count = &stream->now.fence;
  bool continues = !stream->now.at.compact && byte && byte == fence[*count];
  *count += continues;
  return continues;
}

/* Remembers the last `size` bytes of the raw text as the white space that the model puts after this
 * punctuation. Arrays are ignored, because models often format them unlike objects. */
static void learn_spacing(struct ng_stream *stream, char punctuation, size_t size) {
  if (!ng_is_among(punctuation, spacing_kinds) || size >= NG_MAX_SPACING ||
      is_in_array(&stream->now) || stream->raw.failed)
    return;
  char *blanks = stream->now.spacing[strchr(spacing_kinds, punctuation) - spacing_kinds];
  memcpy(blanks, (const char *)stream->raw.data + stream->raw.size - size, size);
  blanks[size] = 0;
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
    learn_spacing(stream, last, before.blanks);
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
  const struct ng_stream_snapshot before = ng_stream_snapshot(stream);
  if (size && ng_stream_step(stream, bytes, size) == size && ng_matcher_is_viable(&stream->matcher))
    return true;
  ng_stream_restore(stream, &before);
  return false;
}

/* Returns whether the text ends between two characters of a string that has no pattern and no
 * values to avoid. The fitter never rewrites the start of such a string. */
static bool is_in_plain_string(const struct ng_matcher *matcher) {
  for (size_t i = matcher->now.first; i < matcher->now.end; i++) {
    const struct ng_frame *frame = ng_live(matcher, i);
    const struct ng_alternative *alternative = frame->alternative;
    if (alternative->type != NG_JSON_STRING || alternative->dfa || alternative->exceptions ||
        frame->may_repeat || frame->character != matcher->now.text)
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
  /* Skip any fence, and then match the two texts byte by byte. The raw text differs only by white
   * space outside strings, where the compact text has none, so a greedy match is exact. */
  for (size_t ticks = 0; compact && ticks < stream->now.fence && at < stream->raw.size; at++)
    ticks += !ng_is_blank(raw[at]);
  for (size_t matched = 0; matched < compact && at < stream->raw.size; at++)
    matched += raw[at] == text[matched];
  return at;
}

/* Committing has discarded the frames that undoing would need, so the text is matched again from
 * its start. */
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
  memcpy(stream->now.spacing, old.spacing, sizeof old.spacing);
  stream->raw.failed |= raw.failed;
  free(raw.data);
}

void ng_stream_format(const struct ng_stream *stream, const char *text, size_t end,
                      struct ng_buffer *out) {
  const struct ng_matcher_state *now = &stream->matcher.now;
  struct ng_json_cursor cursor = {.quoted = now->quoted, .escaped = now->escaped};
  bool spaced = now->blanks;
  for (size_t at = now->text; at < end; at++) {
    if (at && !cursor.quoted && !spaced && ng_is_among(text[at - 1], spacing_kinds) &&
        text[at] != '}') {
      bool in_array = text[at - 1] == ',' && text[at] != '"';
      size_t kind =
          in_array ? COLON : (size_t)(strchr(spacing_kinds, text[at - 1]) - spacing_kinds);
      ng_buffer_add(out, stream->now.spacing[kind]);
    }
    ng_json_advance(&cursor, text[at]);
    ng_buffer_append(out, text + at, 1);
    spaced = false;
  }
}
