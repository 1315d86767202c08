/* The plan of constrained decoding (step 3 in constrain.h): fitted text that is forced on the model
 * in place of what it wrote. This file makes a plan from the fitter's result, tokenizes it, and
 * gives out its tokens one at a time.
 *
 * The fitter (fit.h) works on the tree of the repaired JSON. Its result has a span, a range of the
 * fitted text, for each value, and may end at a hole: a value that the model must still supply.
 * grammar/stream.h explains the stream, with its raw, compact and settled text. */
#include "constrain_internal.h"
#include "lookahead.h"

/* Rewound tokens do not count towards the token limit, so the limit alone would not end an answer
 * that is rewound again and again. After this many plans in a row that have not made the text
 * longer, the rest of the answer is decoded under the token mask. */
enum { MAX_STALLS = 64 };

/* A forced token is given the probability with which the model wrote the values that the token
 * overlaps. For example, the tokens of `12500` get the lowest probability among those of
 * `12,500`. If the plan overrules a value, `rescores` is set, and the token's probability under the
 * model's current logits counts too. */
int32_t ng_follow_plan(struct ng_decoder *decoder) {
  struct ng_constraint *constraint = &decoder->constraint;
  struct ng_stream *stream = ng_stream_of(decoder);
  const struct ng_stream_snapshot before = ng_stream_snapshot(stream);
  /* A token of the plan is left, and the offsets into its text are within that text. */
  NG_ASSERT(ng_has_plan(constraint));
  NG_ASSERT(constraint->plan_bytes <= constraint->plan.size);
  NG_ASSERT(constraint->plan_overlap <= constraint->plan.size);
  int32_t id = ((const int32_t *)constraint->plan_ids.data)[constraint->plan_tokens++];
  size_t size = 0, start = constraint->plan_bytes;
  /* A tokenizer may normalise text, so the stream gets the plan's own bytes, and not the
   * token's. */
  ng_spelling(ng_language.tokenizer, id, &size);
  if (ng_translates(&decoder->sampler)) {
    size_t reach = decoder->sampler.translator->plan_ends[constraint->plan_tokens - 1];
    size = reach - smaller(start, reach);
  }
  size_t end = ng_has_plan(constraint) ? smaller(start + size, constraint->plan.size)
                                       : constraint->plan.size;
  constraint->plan_bytes = end;
  start = start > constraint->plan_overlap ? start : smaller(constraint->plan_overlap, end);
  /* The token mask may have left the matcher strict, but the fitter matched this text leniently. */
  stream->matcher.lenient = true;
  if (ng_stream_step(stream, (const char *)constraint->plan.data + start, end - start) <
      end - start)
    return NG_NO_TOKEN;
  if (ng_needs_every_row(&decoder->sampler))
    ng_next_logits(&decoder->sampler); /* log-probabilities need this token's logits */
  float probability = constraint->rescores ? ng_probability_if_needed(decoder, id) : 1;
  size_t from = ng_token_at(constraint, ng_count_tokens(constraint) - 1)->compact;
  const struct ng_span *spans = constraint->fit.spans.data;
  for (size_t i = 0; i < constraint->fit.spans.size / sizeof *spans; i++)
    if (spans[i].start < stream->now.at.compact && spans[i].end > from)
      probability = ng_min_float(probability, spans[i].probability);
  ng_commit_token(decoder, &before, probability,
                  constraint->rescores || from < before.state.at.compact);
  return id;
}

bool ng_encode_plan(struct ng_decoder *decoder, size_t known) {
  struct ng_constraint *constraint = &decoder->constraint;
  const struct ng_buffer *plan = &constraint->plan;
  ng_buffer_clear(&constraint->plan_ids);
  constraint->plan_bytes = constraint->plan_tokens = 0;
  constraint->plan_overlap = known;
  if (ng_translates(&decoder->sampler))
    return decoder->sampler.translator->encode_plan(decoder->sampler.translator, known);
  if (plan->size && !plan->failed)
    ng_encode_inside(ng_language.tokenizer, (struct ng_passage){plan->data, plan->size, false},
                     &constraint->plan_ids);
  return !plan->failed && !constraint->plan_ids.failed && (ng_has_plan(constraint) || !plan->size);
}

/* Updates the list of overruled values from the fitter's spans. Entries before the offset `kept`
 * stay, because that text is not rewritten and the tree may no longer show why they were listed. */
static void note_overruled(struct ng_constraint *constraint, size_t kept) {
  struct ng_buffer *list = &constraint->overruled;
  const struct ng_span *spans = constraint->fit.spans.data;
  size_t *offsets = list->data, count = 0;
  for (size_t i = 0; i < list->size / sizeof *offsets; i++)
    if (offsets[i] < kept)
      offsets[count++] = offsets[i];
  list->size = count * sizeof *offsets;
  constraint->rescores = false;
  for (size_t i = 0; i < constraint->fit.spans.size / sizeof *spans; i++) {
    if (!spans[i].overruled || ng_has_offset(list, spans[i].start))
      continue;
    ng_buffer_append(list, &spans[i].start, sizeof(size_t));
    constraint->rescores = true;
  }
}

int32_t ng_plan_fitted_text(struct ng_decoder *decoder) {
  struct ng_constraint *constraint = &decoder->constraint;
  struct ng_stream *stream = ng_stream_of(decoder);
  const struct ng_fit *fit = &constraint->fit;
  const char *text = ng_matcher_text(&fit->matcher), *old = ng_matcher_text(&stream->matcher);
  size_t kept = 0, size = fit->matcher.now.text, count = ng_count_tokens(constraint);
  while (kept < smaller(size, stream->now.at.compact) && text[kept] == old[kept])
    kept++;
  /* The model writes only once the previous plan is used up. The first token record marks where
   * the grammar began, and is never removed. */
  NG_ASSERT(!ng_has_plan(constraint) && count);
  ng_buffer_clear(&constraint->plan);
  ng_buffer_clear(&constraint->plan_ids);
  constraint->stalls = size > constraint->furthest ? 0 : constraint->stalls + 1;
  constraint->furthest = size > constraint->furthest ? size : constraint->furthest;
  if (fit->hole.kind == NG_DEAD_END || constraint->stalls > MAX_STALLS ||
      kept < stream->now.settled.compact) {
    /* The fitter found no text that both satisfies the schema and extends what has been shown. The
     * text so far is kept, the rest is decoded under the token mask, and the whole answer is
     * reported as overruled. If that has been tried already, decoding fails. */
    bool again = constraint->hole.kind == NG_MASKED_HOLE && !constraint->hole.start;
    constraint->hole = (struct ng_hole){NG_MASKED_HOLE, NG_ROOT_NODE, 0};
    ng_buffer_append(&constraint->overruled, &(size_t){NG_EVERY_VALUE}, sizeof(size_t));
    if (again)
      return NG_NO_TOKEN;
    constraint->stalls = 0;
    kept = size = stream->now.at.compact;
  } else {
    constraint->hole = fit->hole;
    note_overruled(constraint, kept);
  }
  stream->watched = constraint->hole.start;
  stream->holds_back = false;
  ng_stream_rewind(stream, kept);
  /* An optional member is "on trial" while the model is asked for it, to see whether it wrote that
   * value under another key. It is dropped if not, so none of it may be shown yet. */
  stream->holds_back =
      constraint->hole.kind && ng_node_at(&fit->tree, constraint->hole.node)->on_trial;
  while (count > 1 && ng_token_at(constraint, count - 1)->raw > stream->raw.size)
    count--;
  constraint->tokens.size = count * sizeof(struct ng_token_record);
  struct ng_token_record *last = ng_token_at(constraint, count - 1);
  if (!fit->can_rewind || last->raw > stream->raw.size) {
    last->raw = stream->raw.size;
    last->compact = kept;
  }
  if (fit->can_rewind)
    ng_take_back(decoder, last->ids);
  /* The kept tokens may end before the stream does. The `known` bytes in between start the plan,
   * and are not given to the stream again. */
  NG_ASSERT(last->raw <= stream->raw.size);
  size_t known = stream->raw.size - last->raw;
  ng_buffer_append(&constraint->plan, ng_buffer_text(&stream->raw, "") + last->raw, known);
  ng_stream_format(stream, text, size, &constraint->plan);
  return !stream->raw.failed && ng_encode_plan(decoder, known) ? NG_SAMPLE_AGAIN : NG_NO_TOKEN;
}
