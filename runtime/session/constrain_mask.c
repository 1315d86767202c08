/* The last resort: decoding among the tokens that the grammar allows. */
#include "constrain_steps.h"

/* Steps the stream by the fewest bytes that finish the scalar in hand, or else its container. */
static bool step_to_end(struct ng_stream *stream, bool closes) {
  struct ng_matcher *matcher = &stream->matcher;
  const struct ng_matcher_state before = matcher->now;
  bool in_word = stream->now.in_word;
  if (ng_matcher_finish_scalar(matcher) && (in_word || (closes && !before.quoted)))
    ng_matcher_try_any(matcher, "]},");
  struct ng_buffer bytes = {0};
  ng_buffer_append(&bytes, ng_matcher_text(matcher) + before.text, matcher->now.text - before.text);
  matcher->now = before;
  size_t taken = ng_stream_step(stream, bytes.data, bytes.size);
  free(bytes.data);
  return taken || (in_word && ng_matcher_is_whole(matcher));
}

/* A refused token that would have ended a scalar still ends it, and so does any refused token once
 * the scalar could end. A model's second choice there is mostly one more digit. */
static bool step_by_intent(struct ng_stream *stream, const char *text, size_t size) {
  struct ng_matcher *matcher = &stream->matcher;
  const struct ng_stream_mark before = ng_stream_mark(stream);
  size_t taken = ng_stream_step(stream, text, size);
  if (stream->now.watched_has_ended)
    return true;
  bool ends = !size;
  if (taken < size)
    ends = matcher->now.quoted ? text[taken] == '"'
                               : stream->now.in_word && !ng_is_word_byte(text[taken]);
  if (!ends) {
    ng_stream_restore(stream, &before);
    ends = matcher->now.quoted ? ng_matcher_allows_any(matcher, "\"")
                               : stream->now.in_word && ng_matcher_can_end(matcher);
  }
  if (ends && step_to_end(stream, !size))
    return true;
  ng_stream_restore(stream, &before);
  return false;
}

/* Guiding is only to settle a value's type. A model that is guided to an item wanted one, so it may
 * not end the array instead; and a token such as `[-` would choose a part of the value too. */
static bool says_too_much(int32_t id) {
  size_t size = 0, at = 0;
  const char *text = ng_text_of(id, &size);
  while (at < size && ng_is_blank(text[at]))
    at++;
  return at < size &&
         (text[at] == ']' || (text[at] == '[' && at + 1 < size && ng_is_word_byte(text[at + 1])));
}

/* Steps by the likeliest token that the grammar allows. White space is cut short, since a model
 * that has lost its way prefers it to anything else. */
static int32_t step_by_mask(struct ng_decoder *decoder) {
  struct ng_stream *stream = ng_stream_of(decoder);
  int32_t id = -1;
  stream->matcher.most_blanks = stream->now.at.compact ? 1 : 0;
  while ((id = ng_choose_allowed(&decoder->chooser)) >= 0 &&
         decoder->constraint.hole.kind == NG_GUIDED_HOLE && says_too_much(id))
    ng_ban(&decoder->chooser, id);
  size_t size = 0;
  const char *text = id >= 0 ? ng_text_of(id, &size) : "";
  ng_stream_step(stream, text, size);
  stream->matcher.most_blanks = NG_MAX_BLANKS;
  return id;
}

int32_t ng_choose_masked(struct ng_decoder *decoder, int32_t id) {
  struct ng_constraint *constraint = &decoder->constraint;
  struct ng_stream *stream = ng_stream_of(decoder);
  const struct ng_stream_mark before = ng_stream_mark(stream);
  size_t size = 0;
  const char *text = ng_text_of(id, &size);
  stream->matcher.lenient = false;
  bool own = !ng_is_idling(constraint) && ng_stream_try(stream, text, size);
  bool mended =
      !own && constraint->hole.kind == NG_MASKED_HOLE && step_by_intent(stream, text, size);
  id = own || mended ? id : step_by_mask(decoder);
  if (id < 0)
    return NG_NO_TOKEN;
  /* Whatever else ended the value, the model gave it no more than the rest of the probability. */
  float chance =
      mended && decoder->needs_logits ? 1 - ng_measure(decoder, id) : ng_measure(decoder, id);
  if (stream->now.watched_has_ended || (mended && ng_matcher_is_whole(&stream->matcher))) {
    if (constraint->hole.kind == NG_MASKED_HOLE)
      return ng_finish_masked(decoder, &before, chance);
    ng_stream_restore(stream, &before);
    return ng_look_ahead(decoder, id);
  }
  if (!mended) {
    ng_commit_token(decoder, &before, chance, false);
    return id;
  }
  ng_buffer_clear(&constraint->plan);
  ng_buffer_append(&constraint->plan, (const char *)stream->raw.data + before.state.at.raw,
                   stream->raw.size - before.state.at.raw);
  ng_stream_restore(stream, &before);
  constraint->rescores = true;
  return ng_encode_plan(constraint, 0) ? NG_CHOOSE_AGAIN : NG_NO_TOKEN;
}
