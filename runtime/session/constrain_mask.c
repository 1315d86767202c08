/* The token mask, which is the last resort of constrained decoding (step 4 in constrain.h). It is
 * used for the first token of a guided hole and for every token of a masked hole. Even here the
 * model's own token is preferred, and then the text that the token was meant to produce; only after
 * that is the likeliest allowed token selected. */
#include "constrain_internal.h"

/* Steps the stream by the fewest bytes that finish the current scalar. A number or a literal such
 * as `true` ends only with the byte after it, so a bracket or comma is added then. With `closes`,
 * one is also added if the text is not within a string. Returns whether this made progress. */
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

/* Handles a rejected token by ending the current scalar, if the token would have ended it or if the
 * scalar is valid as it stands. Returns whether it did so. The mask would do worse here, because
 * the likeliest allowed token is usually one more digit. */
static bool end_scalar_instead(struct ng_stream *stream, const char *text, size_t size) {
  struct ng_matcher *matcher = &stream->matcher;
  const struct ng_stream_snapshot before = ng_stream_snapshot(stream);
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

/* Returns whether a token does more than select a type, which is all that the mask is for in a
 * guided hole. `]` would end an array to which the model wanted to add an item, and `[-` would
 * select a part of the value as well. */
static bool selects_more_than_type(int32_t id) {
  size_t size = 0, at = 0;
  const char *text = ng_text_of(id, &size);
  while (at < size && ng_is_blank(text[at]))
    at++;
  return at < size &&
         (text[at] == ']' || (text[at] == '[' && at + 1 < size && ng_is_word_byte(text[at + 1])));
}

/* Selects a token among those that the grammar allows, steps the stream by it, and returns it; or
 * returns a negative number if there is none. At most one byte of white space is allowed, because a
 * confused model prefers white space to anything else. */
static int32_t step_by_mask(struct ng_decoder *decoder) {
  struct ng_stream *stream = ng_stream_of(decoder);
  int32_t id = -1;
  stream->matcher.most_blanks = stream->now.at.compact ? 1 : 0;
  while ((id = ng_sample_allowed(&decoder->sampler)) >= 0 &&
         decoder->constraint.hole.kind == NG_GUIDED_HOLE && selects_more_than_type(id))
    ng_ban(&decoder->sampler, id);
  if (id >= 0) {
    struct ng_piece piece = ng_piece_of(&decoder->sampler, id, true);
    ng_stream_step(stream, piece.text, piece.size);
  }
  stream->matcher.most_blanks = NG_MAX_BLANKS;
  return id;
}

int32_t ng_sample_masked(struct ng_decoder *decoder, int32_t id) {
  struct ng_constraint *constraint = &decoder->constraint;
  struct ng_stream *stream = ng_stream_of(decoder);
  const struct ng_stream_snapshot before = ng_stream_snapshot(stream);
  stream->matcher.lenient = false;
  const struct ng_piece piece = ng_piece_of(&decoder->sampler, id, true);
  const char *text = piece.text;
  size_t size = piece.ends ? 0 : piece.size, padding = ng_padding_of(decoder, &stream->raw, piece);
  bool own = !piece.broken && !ng_is_stuck_in_white_space(decoder) &&
             (size == padding || ng_stream_try(stream, text + padding, size - padding));
  bool repaired =
      !own && constraint->hole.kind == NG_MASKED_HOLE && end_scalar_instead(stream, text, size);
  id = own || repaired ? id : step_by_mask(decoder);
  if (id < 0)
    return NG_NO_TOKEN;
  /* Text that replaces a rejected token can have at most the probability that the token left. */
  float probability = repaired && decoder->needs_logits ? 1 - ng_probability_if_needed(decoder, id)
                                                        : ng_probability_if_needed(decoder, id);
  if (stream->now.watched_has_ended || (repaired && ng_matcher_is_whole(&stream->matcher))) {
    if (constraint->hole.kind == NG_MASKED_HOLE)
      return ng_finish_masked(decoder, &before, probability);
    ng_stream_restore(stream, &before);
    return ng_look_ahead(decoder, id);
  }
  if (!repaired) {
    ng_commit_token(decoder, &before, probability, false);
    return id;
  }
  ng_buffer_clear(&constraint->plan);
  ng_buffer_append(&constraint->plan, (const char *)stream->raw.data + before.state.at.raw,
                   stream->raw.size - before.state.at.raw);
  ng_stream_restore(stream, &before);
  constraint->rescores = true;
  return ng_encode_plan(decoder, 0) ? NG_SAMPLE_AGAIN : NG_NO_TOKEN;
}
