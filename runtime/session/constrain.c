/* The entry points of constrained decoding, and its common case, in which the grammar accepts the
 * token that the model sampled. constrain.h explains the method and names the other steps. */
#include "constrain.h"

#include "constrain_internal.h"

void ng_start_grammar(struct ng_decoder *decoder, const struct ng_rule *rule, bool spaces) {
  struct ng_constraint *constraint = &decoder->constraint;
  ng_stream_start(ng_stream_of(decoder), rule, spaces);
  decoder->sampler.translator = NULL;
  ng_buffer_clear(&constraint->tokens);
  ng_buffer_clear(&constraint->overruled);
  ng_buffer_clear(&constraint->plan_ids);
  ng_buffer_clear(&constraint->fit.prompt);
  ng_buffer_clear(&constraint->fit.tree.nodes);
  constraint->plan_tokens = constraint->resumed_size = 0;
  constraint->furthest = constraint->stalls = 0;
  constraint->trailer = "";
  constraint->hole = (struct ng_hole){NG_FREE_HOLE, NG_ROOT_NODE, 0};
}

void ng_free_constraint(struct ng_constraint *constraint) {
  ng_fit_free(&constraint->fit);
  NG_FREE(constraint->tokens.data, constraint->overruled.data, constraint->plan.data,
          constraint->plan_ids.data);
}

bool ng_prefill_grammar(struct ng_decoder *decoder, const char *text, size_t size) {
  bool valid = ng_stream_step(ng_stream_of(decoder), text, size) == size;
  ng_stream_commit(ng_stream_of(decoder));
  return valid;
}

bool ng_is_token_forced(const struct ng_decoder *decoder) {
  const struct ng_constraint *constraint = &decoder->constraint;
  if (!ng_has_plan(constraint))
    return decoder->sampler.stream.matcher.root && constraint->hole.kind == NG_NO_HOLE;
  return !ng_needs_every_row(&decoder->sampler) && !(constraint->rescores && decoder->needs_logits);
}

bool ng_is_value_finished(const struct ng_decoder *decoder) {
  const struct ng_constraint *constraint = &decoder->constraint;
  const struct ng_stream *stream = &decoder->sampler.stream;
  return stream->matcher.root && !ng_has_plan(constraint) &&
         (constraint->hole.kind == NG_NO_HOLE || ng_stream_is_closed(stream));
}

float ng_lowest_probability(const struct ng_decoder *decoder, size_t start, size_t end,
                            bool of_values) {
  const struct ng_constraint *constraint = &decoder->constraint;
  float weakest = 1;
  for (size_t i = ng_count_tokens(constraint);
       i-- > 1 && ng_token_at(constraint, i)->compact > start;) {
    const struct ng_token_record *token = ng_token_at(constraint, i);
    if (token[-1].compact < smaller(end, token->compact) && (token->of_value || !of_values))
      weakest = ng_min_float(weakest, token->probability);
  }
  return weakest;
}

/* A translator may hold a token's text back, and so the token that releases it shares its doubt. */
void ng_add_token(struct ng_decoder *decoder, struct ng_token_record token) {
  struct ng_constraint *constraint = &decoder->constraint;
  struct ng_translator *translator = decoder->sampler.translator;
  size_t count = ng_count_tokens(constraint);
  if (ng_translates(&decoder->sampler) && count) {
    const struct ng_token_record *last = ng_token_at(constraint, count - 1);
    if (count > 1 && last[-1].raw == last->raw)
      token.probability = ng_min_float(token.probability, last->probability);
    translator->keep(translator);
  }
  ng_buffer_append(&constraint->tokens, &token, sizeof token);
}

/* Commits the token that the model sampled and returns true, if that token can stand as it is. It
 * cannot if the grammar rejects it, if it leads to a dead end, or if it makes the text suspect (see
 * struct ng_stream_state). Nor can the token that ends a hole's value, because the tree, and not
 * the model, decides what follows that value. */
static bool accept_model_token(struct ng_decoder *decoder, int32_t id) {
  struct ng_constraint *constraint = &decoder->constraint;
  struct ng_stream *stream = ng_stream_of(decoder);
  stream->now.suspect = false;
  stream->matcher.lenient = true;
  const struct ng_stream_snapshot before = ng_stream_snapshot(stream);
  const struct ng_piece piece = ng_piece_of(&decoder->sampler, id, false);
  const char *text = piece.text;
  size_t size = piece.size;
  for (size_t i = 0; i < size; i++)
    if (text[i] == '\\')
      ng_load_prompt(decoder);
  size_t padding = ng_padding_of(decoder, &stream->raw, piece);
  size_t taken = padding + ng_stream_step(stream, text + padding, size - padding),
         rest = size - taken;
  bool whole = !rest || (ng_stream_is_closed(stream) && rest <= strlen(constraint->trailer) &&
                         memcmp(text + taken, constraint->trailer, rest) == 0);
  /* A translator has already decided what each comma and backslash means. */
  if (piece.broken || !whole || (stream->now.suspect && !ng_translates(&decoder->sampler)) ||
      (constraint->hole.start && stream->now.watched_has_ended) ||
      !ng_matcher_is_viable(&stream->matcher)) {
    ng_stream_restore(stream, &before);
    return false;
  }
  constraint->trailer += rest;
  ng_commit_token(decoder, &before, ng_probability_if_needed(decoder, id), false);
  return true;
}

/* Returns whether the next token must be selected under the token mask. In a guided hole the mask
 * applies only to the value's first byte, or for an object up to the quote of its first key. */
static bool is_masked(const struct ng_decoder *decoder) {
  const struct ng_matcher *matcher = &decoder->sampler.stream.matcher;
  size_t start = decoder->constraint.fit.matcher.now.text;
  if (decoder->constraint.hole.kind != NG_GUIDED_HOLE)
    return decoder->constraint.hole.kind == NG_MASKED_HOLE;
  return matcher->now.text == start ||
         (matcher->now.text == start + 1 && ng_matcher_text(matcher)[start] == '{');
}

int32_t ng_sample_constrained(struct ng_decoder *decoder) {
  struct ng_constraint *constraint = &decoder->constraint;
  const struct ng_offsets at = ng_stream_of(decoder)->now.at;
  if (!constraint->tokens.size) /* record 0 marks how far back a rewind may go */
    ng_add_token(decoder,
                 (struct ng_token_record){at.raw, at.compact, ng_count(&decoder->ids), 1, false});
  if (constraint->tokens.failed || ng_is_value_finished(decoder))
    return NG_NO_TOKEN;
  if (ng_has_plan(constraint))
    return ng_follow_plan(decoder);
  int32_t id = ng_sample_next(&decoder->sampler);
  if (is_masked(decoder))
    return ng_sample_masked(decoder, id);
  return !ng_is_stuck_in_white_space(decoder) && accept_model_token(decoder, id)
             ? id
             : ng_look_ahead(decoder, id);
}
