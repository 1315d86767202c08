/* The look-ahead of constrained decoding (step 2 in constrain.h). After the grammar has rejected a
 * token, the model keeps generating without constraint and unseen. After each token its text is
 * parsed again by JSON repair, and every few tokens the tree is fitted to the schema to see whether
 * the text is still of use. When the look-ahead stops, its tokens are removed from the model's
 * context, and constrain_plan.c takes over. */
#include "constrain_internal.h"
#include "lookahead.h"

enum {
  MAX_LOOK_AHEAD = 512, /* tokens in one look-ahead; a longer answer is fitted in parts */
  /* The look-ahead gives up after this many tokens in a row that add nothing to the answer.
   * PATIENCE applies within an object that may still get a wanted member. LEAST_PATIENCE applies to
   * prose that can neither lead up to JSON nor be the answer. SHORT_PATIENCE applies otherwise. */
  PATIENCE = 256,
  SHORT_PATIENCE = 64,
  LEAST_PATIENCE = 8,
  REPEATS = 4, /* a key that occurs this often shows that the model is in a loop */
  TOKENS_BETWEEN_FITS = 8
};

/* The state of one look-ahead. */
struct ahead {
  /* `text` is the stream's raw text followed by the unseen tokens. `nodes` and `texts_size` are a
   * snapshot of the tree from before the look-ahead, to which each new parse is added. */
  struct ng_buffer text, nodes;
  size_t texts_size;
  bool ended; /* the model has written its stop token */
  bool lists; /* the whole answer may be an array */
};

void ng_load_prompt(struct ng_decoder *decoder) {
  const struct ng_sampler *sampler = &decoder->sampler;
  struct ng_buffer *prompt = &decoder->constraint.fit.prompt;
  if (sampler->stream.prompt)
    return;
  for (size_t i = 0, size = 0; i < sampler->answer_start; i++) {
    const char *text = ng_text_of(((const int32_t *)sampler->context.data)[i], &size);
    ng_buffer_append(prompt, text, size);
  }
  ng_stream_of(decoder)->prompt = ng_buffer_text(prompt, "");
}

/* Prepares a look-ahead, and returns false if memory has run out. The fitter is set up here, at the
 * first rejected token, because most answers never need it. */
static bool start_ahead(struct ng_decoder *decoder, struct ahead *ahead) {
  const struct ng_sampler *sampler = &decoder->sampler;
  struct ng_fit *fit = &decoder->constraint.fit;
  ng_load_prompt(decoder);
  if (!fit->tree.nodes.size)
    ng_fit_start(fit, sampler->stream.matcher.root);
  fit->can_rewind = !ng_model.rewind.recurrent;
  fit->settled = sampler->stream.now.settled.compact;
  fit->written = sampler->stream.now.at.compact;
  *ahead = (struct ahead){.texts_size = fit->tree.texts.size, .lists = ng_may_be_list(fit)};
  ng_buffer_append(&ahead->text, sampler->stream.raw.data, sampler->stream.raw.size);
  ng_buffer_append(&ahead->nodes, fit->tree.nodes.data, fit->tree.nodes.size);
  return !fit->tree.nodes.failed && !fit->tree.texts.failed && !ahead->nodes.failed;
}

/* Appends an unseen token's text. Its token record is temporary, and serves only to give the nodes
 * of the tree their probabilities. */
static void extend_ahead(struct ng_decoder *decoder, struct ahead *ahead, const char *text,
                         size_t size, float probability) {
  ng_buffer_append(&ahead->text, text, size);
  ng_add_token(decoder,
               (struct ng_token_record){.raw = ahead->text.size, .probability = probability});
}

/* Sets a node's probability to the lowest among the tokens that overlap its text. The first such
 * token is found by binary search. */
static void set_node_probability(const struct ng_constraint *constraint,
                                 struct ng_tree_node *node) {
  size_t low = 1;
  for (size_t high = ng_count_tokens(constraint); low < high;) {
    size_t middle = low + (high - low) / 2;
    *(ng_token_at(constraint, middle)->raw <= node->start ? &low : &high) =
        middle + (ng_token_at(constraint, middle)->raw <= node->start);
  }
  for (; low < ng_count_tokens(constraint) && ng_token_at(constraint, low - 1)->raw < node->end;
       low++)
    node->probability = ng_min_float(node->probability, ng_token_at(constraint, low)->probability);
}

/* Parses the look-ahead's text and fills the current hole with the result, replacing the previous
 * parse. Returns whether the hole's value is complete. */
static bool parse_ahead(struct ng_decoder *decoder, const struct ahead *ahead) {
  struct ng_constraint *constraint = &decoder->constraint;
  const struct ng_stream *stream = ng_stream_of(decoder);
  const struct ng_hole hole = constraint->hole;
  struct ng_tree *tree = &constraint->fit.tree;
  memcpy(tree->nodes.data, ahead->nodes.data, tree->nodes.size = ahead->nodes.size);
  tree->texts.size = ahead->texts_size;
  struct ng_repair source = {ng_buffer_text(&ahead->text, ""),
                             ng_stream_raw_offset(stream, hole.start),
                             ahead->text.size,
                             hole.kind == NG_MASKED_HOLE ? ahead->text.size
                                                         : stream->now.settled.raw,
                             ahead->ended,
                             NG_NO_VALUE,
                             ahead->lists,
                             stream->prompt,
                             .exact_escapes = ng_translates(&decoder->sampler)};
  if (hole.start)
    source.within =
        ng_matcher_text(&stream->matcher)[hole.start - 1] == ':' ? NG_OBJECT_VALUE : NG_ARRAY_VALUE;
  uint32_t first = ng_tree_size(tree), value = ahead->text.failed ? 0 : ng_repair(tree, &source);
  for (uint32_t number = first; number < ng_tree_size(tree); number++)
    set_node_probability(constraint, ng_node_at(tree, number));
  tree->nodes.failed |= !value;
  ng_fill_hole(&constraint->fit, hole, value);
  return !ng_node_at(tree, hole.node)->open;
}

/* Fits the tree for the last time before a plan is made. If the fitted text stops within an
 * unfinished value, the model normally resumes that value. But if the text is no longer than when
 * the model last resumed, the same token would be rejected again, so the value is taken to be
 * finished as it stands. */
static void fit_for_plan(struct ng_constraint *constraint) {
  struct ng_fit *fit = &constraint->fit;
  for (ng_fit(fit); fit->hole.kind == NG_FREE_HOLE && ng_node_at(&fit->tree, fit->innermost)->open;
       ng_fit(fit)) {
    size_t size = fit->matcher.now.text;
    if (size > constraint->resumed_size &&
        (size > fit->written || constraint->hole.start > fit->hole.start)) {
      constraint->resumed_size = size;
      return;
    }
    ng_close_hole(fit);
  }
}

/* Frees the look-ahead, drops all but the first `tokens` token records, and makes the plan. */
static int32_t finish_ahead(struct ng_decoder *decoder, struct ahead *ahead, size_t tokens) {
  NG_FREE(ahead->text.data, ahead->nodes.data);
  decoder->constraint.tokens.size = tokens * sizeof(struct ng_token_record);
  return decoder->ending == NG_ENDED_BY_CALLBACK ? NG_NO_TOKEN : ng_plan_fitted_text(decoder);
}

/* Returns the most tokens that this look-ahead may generate. */
static size_t look_ahead_limit(const struct ng_decoder *decoder) {
  size_t limit = smaller(MAX_LOOK_AHEAD, ng_tokens_left(decoder) + SHORT_PATIENCE);
  return smaller(smaller(limit, decoder->room - ng_count(&decoder->ids)),
                 ng_model.rewind.recurrent ? NG_MAX_LOOKAHEAD : SIZE_MAX);
}

/* Returns whether prose from the model is worth reading at length: either JSON is likely to follow
 * it, or the answer is of a kind that can be taken from a sentence or a Markdown list. */
static bool is_prose_useful(struct ng_fit *fit) {
  const char *prompt = ng_buffer_text(&fit->prompt, "");
  return fit->written || strchr(prompt, '{') || ng_is_within("json", prompt, strlen(prompt)) ||
         ng_may_be_list(fit) || ng_is_short_answer(fit);
}

/* Returns whether the hole's value is an object that may still get a member which the schema wants,
 * and in which the model has not begun to repeat keys. Array items count as one empty key, which
 * may occur more often. */
static bool is_promising(const struct ng_constraint *constraint, const struct ahead *ahead) {
  const struct ng_tree *tree = &constraint->fit.tree;
  uint32_t first = (uint32_t)(ahead->nodes.size / sizeof(struct ng_tree_node));
  for (uint32_t number = first; number < ng_tree_size(tree); number++) {
    const char *key = ng_tree_text(tree, ng_node_at(tree, number)->key);
    size_t count = 0;
    for (uint32_t other = first; other <= number; other++)
      count += strcmp(key, ng_tree_text(tree, ng_node_at(tree, other)->key)) == 0;
    if (count >= (size_t)REPEATS * (*key ? 1 : REPEATS))
      return false;
  }
  return ng_node_at(tree, constraint->hole.node)->kind == NG_OBJECT_VALUE &&
         constraint->fit.hole.kind == NG_FREE_HOLE;
}

/* Lets the model generate from the rejected token `id` until the hole's value is complete, the
 * schema needs no more, or a limit is reached. Then restores the model's context. Returns true if
 * it stopped because its patience ran out. */
static bool generate_ahead(struct ng_decoder *decoder, struct ahead *ahead, int32_t id) {
  struct ng_fit *fit = &decoder->constraint.fit;
  struct ng_lookahead lookahead = {0};
  size_t limit = look_ahead_limit(decoder), best = fit->written;
  size_t count = 1, useful = 0, patience = is_prose_useful(fit) ? SHORT_PATIENCE : LEAST_PATIENCE;
  for (;; count++) {
    struct ng_piece piece = ng_piece_of(&decoder->sampler, id, false);
    size_t padding = ng_padding_of(decoder, &ahead->text, piece);
    extend_ahead(decoder, ahead, piece.text + padding, piece.size - padding,
                 ng_probability_if_needed(decoder, id));
    ahead->ended = piece.ends;
    if (parse_ahead(decoder, ahead) || count >= limit)
      break;
    if (count <= TOKENS_BETWEEN_FITS || count % TOKENS_BETWEEN_FITS == 0) {
      ng_fit(fit);
      if (fit->hole.kind == NG_NO_HOLE)
        break;
      if (fit->matcher.now.text + fit->waiting > best) {
        best = fit->matcher.now.text + fit->waiting;
        useful = count;
      }
      if (best)
        patience = useful + (is_promising(&decoder->constraint, ahead) ? PATIENCE : SHORT_PATIENCE);
    }
    if (count >= patience ||
        (id = ng_extend_lookahead(decoder, &lookahead, id, limit - count - 1)) < 0)
      break;
  }
  ng_end_lookahead(decoder, &lookahead);
  return count >= patience;
}

int32_t ng_look_ahead(struct ng_decoder *decoder, int32_t id) {
  struct ng_fit *fit = &decoder->constraint.fit;
  size_t tokens = ng_count_tokens(&decoder->constraint);
  struct ahead ahead;
  if (!start_ahead(decoder, &ahead)) {
    NG_FREE(ahead.text.data, ahead.nodes.data);
    return NG_NO_TOKEN;
  }
  bool gave_up = generate_ahead(decoder, &ahead, id);
  parse_ahead(decoder, &ahead);
  if (gave_up)
    ng_abandon_tree(fit);
  fit_for_plan(&decoder->constraint);
  return finish_ahead(decoder, &ahead, tokens);
}

int32_t ng_finish_masked(struct ng_decoder *decoder, const struct ng_stream_snapshot *before,
                         float probability) {
  struct ng_stream *stream = ng_stream_of(decoder);
  size_t tokens = ng_count_tokens(&decoder->constraint);
  struct ahead ahead;
  bool started = start_ahead(decoder, &ahead);
  extend_ahead(decoder, &ahead, "", 0, probability);
  ahead.ended = true;
  if (started)
    parse_ahead(decoder, &ahead);
  ng_stream_restore(stream, before);
  decoder->constraint.fit.settled = stream->now.settled.compact;
  fit_for_plan(&decoder->constraint);
  return finish_ahead(decoder, &ahead, tokens);
}
