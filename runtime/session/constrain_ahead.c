/* The look-ahead: the model writes on past a refused token, and that text is read into the tree. */
#include "constrain_steps.h"

enum {
  MAX_LOOK_AHEAD = 512, /* tokens at a time; a longer answer is fitted in parts */
  /* The look-ahead gives up after so many tokens that have no place in the answer. It does so
   * sooner in prose, and in JSON that has started to repeat itself. Prose is hardly worth reading
   * if it can neither lead up to JSON nor hold the answer. */
  PATIENCE = 256,
  SHORT_PATIENCE = 64,
  LEAST_PATIENCE = 8,
  REPEATS = 4, /* of a key, which show that */
  TOKENS_BETWEEN_FITS = 8
};

/* The text of the value in hand, as the model would have it, and the tree as it was without it. */
struct ahead {
  struct ng_buffer text, nodes;
  size_t texts_size;
  bool ended;
  bool lists; /* the whole answer may be an array */
};

void ng_load_prompt(struct ng_decoder *decoder) {
  const struct ng_chooser *chooser = &decoder->chooser;
  struct ng_buffer *prompt = &decoder->constraint.fit.prompt;
  if (chooser->stream.prompt)
    return;
  for (size_t i = 0, size = 0; i < chooser->answer_start; i++) {
    const char *text = ng_text_of(((const int32_t *)chooser->context.data)[i], &size);
    ng_buffer_append(prompt, text, size);
  }
  ng_stream_of(decoder)->prompt = ng_buffer_text(prompt, "");
}

/* Nothing here is needed unless the grammar refuses a token, so the first refusal sets it up. */
static bool start_ahead(struct ng_decoder *decoder, struct ahead *ahead) {
  const struct ng_chooser *chooser = &decoder->chooser;
  struct ng_fit *fit = &decoder->constraint.fit;
  ng_load_prompt(decoder);
  if (!fit->tree.nodes.size)
    ng_fit_start(fit, chooser->stream.matcher.root);
  fit->retries = !ng_model.description.window;
  fit->settled = chooser->stream.now.settled.compact;
  fit->written = chooser->stream.now.at.compact;
  *ahead = (struct ahead){.texts_size = fit->tree.texts.size, .lists = ng_may_be_list(fit)};
  ng_buffer_append(&ahead->text, chooser->stream.raw.data, chooser->stream.raw.size);
  ng_buffer_append(&ahead->nodes, fit->tree.nodes.data, fit->tree.nodes.size);
  return !fit->tree.nodes.failed && !fit->tree.texts.failed && !ahead->nodes.failed;
}

static void extend_ahead(struct ng_decoder *decoder, struct ahead *ahead, const char *text,
                         size_t size, float chance) {
  ng_buffer_append(&ahead->text, text, size);
  ng_add_token(&decoder->constraint,
               (struct ng_token_record){.raw = ahead->text.size, .chance = chance});
}

static void weigh_node(const struct ng_constraint *constraint, struct ng_tree_node *node) {
  size_t low = 1;
  for (size_t high = ng_count_tokens(constraint); low < high;) {
    size_t middle = low + (high - low) / 2;
    *(ng_token_at(constraint, middle)->raw <= node->start ? &low : &high) =
        middle + (ng_token_at(constraint, middle)->raw <= node->start);
  }
  for (; low < ng_count_tokens(constraint) && ng_token_at(constraint, low - 1)->raw < node->end;
       low++)
    node->chance = ng_lesser(node->chance, ng_token_at(constraint, low)->chance);
}

/* Reads that text into the tree, in place of any earlier reading. Returns whether it is whole. */
static bool read_ahead(struct ng_decoder *decoder, const struct ahead *ahead) {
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
                             stream->prompt};
  if (hole.start)
    source.within =
        ng_matcher_text(&stream->matcher)[hole.start - 1] == ':' ? NG_OBJECT_VALUE : NG_ARRAY_VALUE;
  uint32_t first = ng_tree_size(tree), value = ahead->text.failed ? 0 : ng_repair(tree, &source);
  for (uint32_t number = first; number < ng_tree_size(tree); number++)
    weigh_node(constraint, ng_node_at(tree, number));
  tree->nodes.failed |= !value;
  ng_fill_hole(&constraint->fit, hole, value);
  return !ng_node_at(tree, hole.node)->open;
}

/* An unfinished value goes back to the model, unless that could only lead to the same refusal. */
static void fit_for_good(struct ng_constraint *constraint) {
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

static int32_t finish_ahead(struct ng_decoder *decoder, struct ahead *ahead, size_t tokens) {
  NG_FREE(ahead->text.data, ahead->nodes.data);
  decoder->constraint.tokens.size = tokens * sizeof(struct ng_token_record);
  return decoder->ending == NG_ENDED_BY_CALLBACK ? NG_NO_TOKEN : ng_adopt_fit(decoder);
}

/* The most tokens that the model may write ahead. */
static size_t look_ahead_limit(const struct ng_decoder *decoder) {
  size_t limit = smaller(MAX_LOOK_AHEAD, ng_tokens_left(decoder) + SHORT_PATIENCE);
  return smaller(smaller(limit, decoder->room - ng_count(&decoder->ids)),
                 ng_model.description.window ? NG_MAX_REWIND : SIZE_MAX);
}

static bool is_prose_of_use(struct ng_fit *fit) {
  const char *prompt = ng_buffer_text(&fit->prompt, "");
  return fit->written || strchr(prompt, '{') || ng_is_within("json", prompt, strlen(prompt)) ||
         ng_may_be_list(fit) || ng_is_short_answer(fit);
}

/* Whether the value in hand is an object whose members may yet include one that is wanted. */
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

/* Lets the model write on from a token that was refused, until the value in hand is whole or more
 * of it would be of no use. Returns whether it gave up for the second reason. */
static bool write_ahead(struct ng_decoder *decoder, struct ahead *ahead, int32_t id) {
  struct ng_fit *fit = &decoder->constraint.fit;
  struct ng_detour detour = {0};
  size_t limit = look_ahead_limit(decoder), best = fit->written;
  size_t count = 1, useful = 0, patience = is_prose_of_use(fit) ? SHORT_PATIENCE : LEAST_PATIENCE;
  for (;; count++) {
    size_t size = 0;
    const char *text = ng_text_of(id, &size);
    extend_ahead(decoder, ahead, text, size, ng_measure(decoder, id));
    ahead->ended = !size;
    if (read_ahead(decoder, ahead) || count >= limit)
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
    if (count >= patience || (id = ng_go_ahead(decoder, &detour, id, limit - count - 1)) < 0)
      break;
  }
  ng_come_back(decoder, &detour);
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
  bool gave_up = write_ahead(decoder, &ahead, id);
  read_ahead(decoder, &ahead);
  if (gave_up)
    ng_abandon_tree(fit);
  fit_for_good(&decoder->constraint);
  return finish_ahead(decoder, &ahead, tokens);
}

int32_t ng_finish_masked(struct ng_decoder *decoder, const struct ng_stream_mark *before,
                         float chance) {
  struct ng_stream *stream = ng_stream_of(decoder);
  size_t tokens = ng_count_tokens(&decoder->constraint);
  struct ahead ahead;
  bool started = start_ahead(decoder, &ahead);
  extend_ahead(decoder, &ahead, "", 0, chance);
  ahead.ended = true;
  if (started)
    read_ahead(decoder, &ahead);
  ng_stream_restore(stream, before);
  decoder->constraint.fit.settled = stream->now.settled.compact;
  fit_for_good(&decoder->constraint);
  return finish_ahead(decoder, &ahead, tokens);
}
