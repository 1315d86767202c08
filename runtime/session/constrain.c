#include "decode.h"

enum {
  MAX_LOOK_AHEAD = 512, /* tokens at a time; a longer answer is fitted in parts */
  /* The look-ahead gives up after so many tokens that have no place in the answer. Prose seldom
   * leads up to JSON unless the prompt has asked for JSON, so otherwise it gets fewer. */
  PATIENCE = 64,
  PATIENCE_WITH_PROSE = 8,
  TOKENS_BETWEEN_FITS = 8,
  /* Taking tokens back returns them to the budget, so this is what makes sure that an answer ends.
   */
  MAX_STALLS = 64
};

struct token {
  size_t raw, compact; /* where it ends in the stream */
  size_t ids;          /* the answer's count of ids, with this one */
  float chance;
  bool of_value;
};

static struct ng_stream *stream_of(struct ng_decoder *decoder) {
  return &decoder->chooser.stream;
}

static size_t count_tokens(const struct ng_constraint *constraint) {
  return constraint->tokens.size / sizeof(struct token);
}

static struct token *token_at(const struct ng_constraint *constraint, size_t index) {
  return (struct token *)constraint->tokens.data + index;
}

static void add_token(struct ng_constraint *constraint, struct token token) {
  ng_buffer_append(&constraint->tokens, &token, sizeof token);
}

static float least(float a, float b) {
  return a < b ? a : b;
}

static float chance_of(struct ng_decoder *decoder, int32_t id) {
  return decoder->needs_logits ? ng_chance(&decoder->chooser, id) : 1;
}

void ng_start_grammar(struct ng_decoder *decoder, const struct ng_rule *rule, bool spaces) {
  struct ng_constraint *constraint = &decoder->constraint;
  ng_stream_start(stream_of(decoder), rule, spaces);
  ng_buffer_clear(&constraint->tokens);
  ng_buffer_clear(&constraint->overruled);
  ng_buffer_clear(&constraint->plan_ids);
  ng_buffer_clear(&constraint->fit.prompt);
  ng_buffer_clear(&constraint->fit.tree.nodes);
  constraint->plan_tokens = constraint->handed_back = 0;
  constraint->furthest = constraint->stalls = 0;
  constraint->trailer = "";
  constraint->gap = (struct ng_gap){NG_FREE_GAP, NG_ROOT_NODE, 0};
}

void ng_free_constraint(struct ng_constraint *constraint) {
  ng_fit_free(&constraint->fit);
  NG_FREE(constraint->tokens.data, constraint->overruled.data, constraint->plan.data,
          constraint->plan_ids.data);
}

bool ng_assume(struct ng_decoder *decoder, const char *text, size_t size) {
  bool valid = ng_stream_step(stream_of(decoder), text, size) == size;
  ng_stream_commit(stream_of(decoder));
  return valid;
}

static bool has_plan(const struct ng_constraint *constraint) {
  return constraint->plan_tokens < ng_count(&constraint->plan_ids);
}

bool ng_is_planned(const struct ng_decoder *decoder) {
  const struct ng_constraint *constraint = &decoder->constraint;
  if (!has_plan(constraint))
    return decoder->chooser.stream.matcher.root && constraint->gap.kind == NG_NO_GAP;
  return !decoder->chooser.follower.wrote && !(constraint->measures && decoder->needs_logits);
}

bool ng_is_finished(const struct ng_decoder *decoder) {
  const struct ng_constraint *constraint = &decoder->constraint;
  const struct ng_stream *stream = &decoder->chooser.stream;
  return stream->matcher.root && !has_plan(constraint) &&
         (constraint->gap.kind == NG_NO_GAP || ng_stream_is_closed(stream));
}

float ng_weakest(const struct ng_decoder *decoder, size_t start, size_t end, bool of_values) {
  const struct ng_constraint *constraint = &decoder->constraint;
  float weakest = 1;
  for (size_t i = count_tokens(constraint); i-- > 1 && token_at(constraint, i)->compact > start;) {
    const struct token *token = token_at(constraint, i);
    if (token[-1].compact < smaller(end, token->compact) && (token->of_value || !of_values))
      weakest = least(weakest, token->chance);
  }
  return weakest;
}

/* The stream has taken a token's bytes since the mark. */
static void commit(struct ng_decoder *decoder, const struct ng_stream_mark *before, float chance,
                   bool counts_anyway) {
  struct ng_stream *stream = stream_of(decoder);
  ng_stream_commit(stream);
  add_token(&decoder->constraint,
            (struct token){stream->now.at.raw, stream->now.at.compact, ng_count(&decoder->ids) + 1,
                           chance,
                           counts_anyway || stream->now.value_bytes > before->state.value_bytes});
}

/* A planned token is as likely as the model's own spelling of the values that it is part of. */
static int32_t follow_plan(struct ng_decoder *decoder) {
  struct ng_constraint *constraint = &decoder->constraint;
  struct ng_stream *stream = stream_of(decoder);
  const struct ng_stream_mark before = ng_stream_mark(stream);
  int32_t id = ((const int32_t *)constraint->plan_ids.data)[constraint->plan_tokens++];
  size_t size = 0, start = constraint->plan_bytes;
  /* A tokenizer may normalise the text, so the plan's own bytes are what the stream gets. */
  ng_spelling(ng_language.tokenizer, id, &size);
  size_t end =
      has_plan(constraint) ? smaller(start + size, constraint->plan.size) : constraint->plan.size;
  constraint->plan_bytes = end;
  start = start > constraint->plan_known ? start : smaller(constraint->plan_known, end);
  stream->matcher.lenient = true;
  if (ng_stream_step(stream, (const char *)constraint->plan.data + start, end - start) <
      end - start)
    return NG_NO_TOKEN;
  float chance = constraint->measures ? chance_of(decoder, id) : 1;
  size_t from = token_at(constraint, count_tokens(constraint) - 1)->compact;
  const struct ng_span *spans = constraint->fit.spans.data;
  for (size_t i = 0; i < constraint->fit.spans.size / sizeof *spans; i++)
    if (spans[i].start < stream->now.at.compact && spans[i].end > from)
      chance = least(chance, spans[i].chance);
  commit(decoder, &before, chance, constraint->measures || from < before.state.at.compact);
  return id;
}

/* Makes a plan of the bytes. The stream has the first `known` of them already. */
static bool encode_plan(struct ng_constraint *constraint, size_t known) {
  const struct ng_buffer *plan = &constraint->plan;
  ng_buffer_clear(&constraint->plan_ids);
  constraint->plan_bytes = constraint->plan_tokens = 0;
  constraint->plan_known = known;
  if (plan->size && !plan->failed)
    ng_encode_inside(ng_language.tokenizer, (struct ng_passage){plan->data, plan->size, false},
                     &constraint->plan_ids);
  return !plan->failed && !constraint->plan_ids.failed && (has_plan(constraint) || !plan->size);
}

/* What was overruled before `kept` stays so, although the tree may no longer show it. */
static void note_overruled(struct ng_constraint *constraint, size_t kept) {
  struct ng_buffer *list = &constraint->overruled;
  const struct ng_span *spans = constraint->fit.spans.data;
  size_t *offsets = list->data, count = 0;
  for (size_t i = 0; i < list->size / sizeof *offsets; i++)
    if (offsets[i] < kept)
      offsets[count++] = offsets[i];
  list->size = count * sizeof *offsets;
  constraint->measures = false;
  for (size_t i = 0; i < constraint->fit.spans.size / sizeof *spans; i++) {
    if (!spans[i].overruled || ng_has_offset(list, spans[i].start))
      continue;
    ng_buffer_append(list, &spans[i].start, sizeof(size_t));
    constraint->measures = true;
  }
}

/* Takes the stream and the model's context back to where the fitted text parts from them, and plans
 * the rest of that text. A model with a window cannot go back that far. Its context keeps the few
 * tokens that it wrote past that point, and the plan follows them. */
static int32_t adopt_fit(struct ng_decoder *decoder) {
  struct ng_constraint *constraint = &decoder->constraint;
  struct ng_stream *stream = stream_of(decoder);
  const struct ng_fit *fit = &constraint->fit;
  const char *text = ng_matcher_text(&fit->matcher), *old = ng_matcher_text(&stream->matcher);
  size_t kept = 0, size = fit->matcher.now.text, count = count_tokens(constraint);
  while (kept < smaller(size, stream->now.at.compact) && text[kept] == old[kept])
    kept++;
  ng_buffer_clear(&constraint->plan);
  ng_buffer_clear(&constraint->plan_ids);
  constraint->stalls = size > constraint->furthest ? 0 : constraint->stalls + 1;
  constraint->furthest = size > constraint->furthest ? size : constraint->furthest;
  if (fit->gap.kind == NG_DEAD_END || constraint->stalls > MAX_STALLS ||
      kept < stream->now.settled.compact) {
    /* No reading of the model's text agrees with the schema and with what has been shown. */
    bool again = constraint->gap.kind == NG_MASKED_GAP && !constraint->gap.start;
    constraint->gap = (struct ng_gap){NG_MASKED_GAP, NG_ROOT_NODE, 0};
    ng_buffer_append(&constraint->overruled, &(size_t){NG_EVERY_VALUE}, sizeof(size_t));
    if (again)
      return NG_NO_TOKEN;
    constraint->stalls = 0;
    kept = size = stream->now.at.compact;
  } else {
    constraint->gap = fit->gap;
    note_overruled(constraint, kept);
  }
  stream->watched = constraint->gap.start;
  stream->holds = false;
  ng_stream_rewind(stream, kept);
  stream->holds = constraint->gap.kind && ng_node_at(&fit->tree, constraint->gap.node)->on_trial;
  while (count > 1 && token_at(constraint, count - 1)->raw > stream->raw.size)
    count--;
  constraint->tokens.size = count * sizeof(struct token);
  struct token *last = token_at(constraint, count - 1);
  if (!fit->retries || last->raw > stream->raw.size) {
    last->raw = stream->raw.size;
    last->compact = kept;
  }
  if (fit->retries)
    ng_take_back(decoder, last->ids);
  size_t known = stream->raw.size - last->raw;
  ng_buffer_append(&constraint->plan, ng_buffer_text(&stream->raw, "") + last->raw, known);
  ng_stream_lay_out(stream, text, size, &constraint->plan);
  return !stream->raw.failed && encode_plan(constraint, known) ? NG_CHOOSE_AGAIN : NG_NO_TOKEN;
}

/* The text of the value in hand, as the model would have it, and the tree as it was without it. */
struct draft {
  struct ng_buffer text, nodes;
  size_t texts_size;
  bool ended;
};

/* Nothing here is needed unless the grammar refuses a token, so the first refusal sets it up. */
static bool start_draft(struct ng_decoder *decoder, struct draft *draft) {
  const struct ng_chooser *chooser = &decoder->chooser;
  struct ng_fit *fit = &decoder->constraint.fit;
  if (!fit->tree.nodes.size) {
    ng_fit_start(fit, chooser->stream.matcher.root);
    for (size_t i = 0, size = 0; i < chooser->answer_start; i++) {
      const char *text = ng_text_of(((const int32_t *)chooser->context.data)[i], &size);
      ng_buffer_append(&fit->prompt, text, size);
    }
  }
  fit->retries = !ng_model.description.window;
  fit->settled = chooser->stream.now.settled.compact;
  fit->written = chooser->stream.now.at.compact;
  *draft = (struct draft){.texts_size = fit->tree.texts.size};
  ng_buffer_append(&draft->text, chooser->stream.raw.data, chooser->stream.raw.size);
  ng_buffer_append(&draft->nodes, fit->tree.nodes.data, fit->tree.nodes.size);
  return !fit->tree.nodes.failed && !fit->tree.texts.failed && !draft->nodes.failed;
}

static void extend_draft(struct ng_decoder *decoder, struct draft *draft, const char *text,
                         size_t size, float chance) {
  ng_buffer_append(&draft->text, text, size);
  add_token(&decoder->constraint, (struct token){.raw = draft->text.size, .chance = chance});
}

static void weigh_node(const struct ng_constraint *constraint, struct ng_tree_node *node) {
  size_t low = 1;
  for (size_t high = count_tokens(constraint); low < high;) {
    size_t middle = low + (high - low) / 2;
    *(token_at(constraint, middle)->raw <= node->start ? &low : &high) =
        middle + (token_at(constraint, middle)->raw <= node->start);
  }
  for (; low < count_tokens(constraint) && token_at(constraint, low - 1)->raw < node->end; low++)
    node->chance = least(node->chance, token_at(constraint, low)->chance);
}

/* Reads the draft into the tree, in place of any earlier reading. Returns whether it is whole. */
static bool read_draft(struct ng_decoder *decoder, const struct draft *draft) {
  struct ng_constraint *constraint = &decoder->constraint;
  const struct ng_stream *stream = stream_of(decoder);
  const struct ng_gap gap = constraint->gap;
  struct ng_tree *tree = &constraint->fit.tree;
  memcpy(tree->nodes.data, draft->nodes.data, tree->nodes.size = draft->nodes.size);
  tree->texts.size = draft->texts_size;
  struct ng_repair source = {ng_buffer_text(&draft->text, ""),
                             ng_stream_raw_offset(stream, gap.start),
                             draft->text.size,
                             gap.kind == NG_MASKED_GAP ? draft->text.size : stream->now.settled.raw,
                             draft->ended,
                             NG_NO_VALUE};
  if (gap.start)
    source.within =
        ng_matcher_text(&stream->matcher)[gap.start - 1] == ':' ? NG_OBJECT_VALUE : NG_ARRAY_VALUE;
  uint32_t first = ng_tree_size(tree), value = draft->text.failed ? 0 : ng_repair(tree, &source);
  for (uint32_t number = first; number < ng_tree_size(tree); number++)
    weigh_node(constraint, ng_node_at(tree, number));
  tree->nodes.failed |= !value;
  ng_graft(&constraint->fit, gap, value);
  return !ng_node_at(tree, gap.node)->open;
}

/* An unfinished value goes back to the model, unless that could only lead to the same refusal. */
static void fit_for_good(struct ng_constraint *constraint) {
  struct ng_fit *fit = &constraint->fit;
  for (ng_fit(fit); fit->gap.kind == NG_FREE_GAP && ng_node_at(&fit->tree, fit->innermost)->open;
       ng_fit(fit)) {
    size_t size = fit->matcher.now.text;
    if (size > constraint->handed_back &&
        (size > fit->written || constraint->gap.start > fit->gap.start)) {
      constraint->handed_back = size;
      return;
    }
    ng_close_gap(fit);
  }
}

static int32_t finish_draft(struct ng_decoder *decoder, struct draft *draft, size_t tokens) {
  NG_FREE(draft->text.data, draft->nodes.data);
  decoder->constraint.tokens.size = tokens * sizeof(struct token);
  return decoder->ending == NG_ENDED_BY_CALLBACK ? NG_NO_TOKEN : adopt_fit(decoder);
}

/* The most tokens that the model may write ahead. */
static size_t look_ahead_limit(const struct ng_decoder *decoder) {
  size_t limit = smaller(MAX_LOOK_AHEAD, ng_tokens_left(decoder) + PATIENCE);
  return smaller(smaller(limit, decoder->room - ng_count(&decoder->ids)),
                 ng_model.description.window ? NG_MAX_REWIND : SIZE_MAX);
}

static size_t first_patience(const struct ng_fit *fit) {
  const char *prompt = ng_buffer_text(&fit->prompt, "");
  bool expects_json =
      fit->written || strchr(prompt, '{') || ng_is_within("json", prompt, strlen(prompt));
  return expects_json ? PATIENCE : PATIENCE_WITH_PROSE;
}

/* Lets the model write on from a token that was refused, until the value in hand is whole or more
 * of it would be of no use. Returns whether it gave up for the second reason. */
static bool write_ahead(struct ng_decoder *decoder, struct draft *draft, int32_t id) {
  struct ng_fit *fit = &decoder->constraint.fit;
  struct ng_detour detour = {0};
  size_t limit = look_ahead_limit(decoder), patience = first_patience(fit), best = fit->written;
  size_t count = 1;
  for (;; count++) {
    size_t size = 0;
    const char *text = ng_text_of(id, &size);
    extend_draft(decoder, draft, text, size, chance_of(decoder, id));
    draft->ended = !size;
    if (read_draft(decoder, draft) || count >= limit)
      break;
    if (count <= TOKENS_BETWEEN_FITS || count % TOKENS_BETWEEN_FITS == 0) {
      ng_fit(fit);
      if (fit->gap.kind == NG_NO_GAP)
        break;
      if (fit->matcher.now.text + fit->waiting > best) {
        best = fit->matcher.now.text + fit->waiting;
        patience = count + PATIENCE;
      }
    }
    if (count >= patience || (id = ng_go_ahead(decoder, &detour, id, limit - count - 1)) < 0)
      break;
  }
  ng_come_back(decoder, &detour);
  return count >= patience;
}

static int32_t look_ahead(struct ng_decoder *decoder, int32_t id) {
  struct ng_fit *fit = &decoder->constraint.fit;
  size_t tokens = count_tokens(&decoder->constraint);
  struct draft draft;
  if (!start_draft(decoder, &draft)) {
    NG_FREE(draft.text.data, draft.nodes.data);
    return NG_NO_TOKEN;
  }
  bool gave_up = write_ahead(decoder, &draft, id);
  read_draft(decoder, &draft);
  if (gave_up)
    ng_abandon_tree(fit);
  fit_for_good(&decoder->constraint);
  return finish_draft(decoder, &draft, tokens);
}

/* The stream has taken the last bytes of a masked value since the mark. */
static int32_t finish_masked(struct ng_decoder *decoder, const struct ng_stream_mark *before,
                             float chance) {
  struct ng_stream *stream = stream_of(decoder);
  size_t tokens = count_tokens(&decoder->constraint);
  struct draft draft;
  bool started = start_draft(decoder, &draft);
  extend_draft(decoder, &draft, "", 0, chance);
  draft.ended = true;
  if (started)
    read_draft(decoder, &draft);
  ng_stream_restore(stream, before);
  decoder->constraint.fit.settled = stream->now.settled.compact;
  fit_for_good(&decoder->constraint);
  return finish_draft(decoder, &draft, tokens);
}

/* Steps the stream by the fewest bytes that finish the scalar in hand, or else its container. */
static bool step_to_end(struct ng_stream *stream, bool closes) {
  struct ng_matcher *matcher = &stream->matcher;
  const struct ng_progress before = matcher->now;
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

static bool closes_array(int32_t id) {
  size_t size = 0, at = 0;
  const char *text = ng_text_of(id, &size);
  while (at < size && ng_is_blank(text[at]))
    at++;
  return at < size && text[at] == ']';
}

/* Steps by the likeliest token that the grammar allows. White space is cut short, since a model
 * that has lost its way prefers it to anything else. A model that is being guided to an item wanted
 * one, and so may not end the array instead. */
static int32_t step_by_mask(struct ng_decoder *decoder) {
  struct ng_stream *stream = stream_of(decoder);
  int32_t id = -1;
  stream->matcher.most_blanks = stream->now.at.compact ? 1 : 0;
  while ((id = ng_choose_allowed(&decoder->chooser)) >= 0 &&
         decoder->constraint.gap.kind == NG_GUIDED_GAP && closes_array(id))
    ng_ban(&decoder->chooser, id);
  size_t size = 0;
  const char *text = id >= 0 ? ng_text_of(id, &size) : "";
  ng_stream_step(stream, text, size);
  stream->matcher.most_blanks = NG_MAX_BLANKS;
  return id;
}

static int32_t choose_masked(struct ng_decoder *decoder, int32_t id) {
  struct ng_constraint *constraint = &decoder->constraint;
  struct ng_stream *stream = stream_of(decoder);
  const struct ng_stream_mark before = ng_stream_mark(stream);
  size_t size = 0;
  const char *text = ng_text_of(id, &size);
  stream->matcher.lenient = false;
  bool own = ng_stream_try(stream, text, size);
  bool mended = !own && constraint->gap.kind == NG_MASKED_GAP && step_by_intent(stream, text, size);
  id = own || mended ? id : step_by_mask(decoder);
  if (id < 0)
    return NG_NO_TOKEN;
  /* Whatever else ended the value, the model gave it no more than the rest of the probability. */
  float chance =
      mended && decoder->needs_logits ? 1 - chance_of(decoder, id) : chance_of(decoder, id);
  if (stream->now.watched_has_ended || (mended && ng_matcher_is_whole(&stream->matcher))) {
    if (constraint->gap.kind == NG_MASKED_GAP)
      return finish_masked(decoder, &before, chance);
    ng_stream_restore(stream, &before);
    return look_ahead(decoder, id);
  }
  if (!mended) {
    commit(decoder, &before, chance, false);
    return id;
  }
  ng_buffer_clear(&constraint->plan);
  ng_buffer_append(&constraint->plan, (const char *)stream->raw.data + before.state.at.raw,
                   stream->raw.size - before.state.at.raw);
  ng_stream_restore(stream, &before);
  constraint->measures = true;
  return encode_plan(constraint, 0) ? NG_CHOOSE_AGAIN : NG_NO_TOKEN;
}

/* Whether the stream takes the model's own token as it stands. The one that ends a gap's value does
 * not count, as the tree decides what follows that value. */
static bool take_own(struct ng_decoder *decoder, int32_t id) {
  struct ng_constraint *constraint = &decoder->constraint;
  struct ng_stream *stream = stream_of(decoder);
  stream->now.suspect = false;
  stream->matcher.lenient = true;
  const struct ng_stream_mark before = ng_stream_mark(stream);
  size_t size = 0;
  const char *text = ng_text_of(id, &size);
  size_t taken = ng_stream_step(stream, text, size), rest = size - taken;
  bool whole = !rest || (ng_stream_is_closed(stream) && rest <= strlen(constraint->trailer) &&
                         memcmp(text + taken, constraint->trailer, rest) == 0);
  if (!taken || !whole || stream->now.suspect ||
      (constraint->gap.start && stream->now.watched_has_ended) ||
      !ng_matcher_can_go_on(&stream->matcher)) {
    ng_stream_restore(stream, &before);
    return false;
  }
  constraint->trailer += rest;
  commit(decoder, &before, chance_of(decoder, id), false);
  return true;
}

/* A guided value is masked up to its first byte, and an object up to the quote of its first key. */
static bool is_masked(const struct ng_decoder *decoder) {
  const struct ng_matcher *matcher = &decoder->chooser.stream.matcher;
  size_t start = decoder->constraint.fit.matcher.now.text;
  if (decoder->constraint.gap.kind != NG_GUIDED_GAP)
    return decoder->constraint.gap.kind == NG_MASKED_GAP;
  return matcher->now.text == start ||
         (matcher->now.text == start + 1 && ng_matcher_text(matcher)[start] == '{');
}

int32_t ng_choose_constrained(struct ng_decoder *decoder) {
  struct ng_constraint *constraint = &decoder->constraint;
  const struct ng_offsets at = stream_of(decoder)->now.at;
  if (!constraint->tokens.size) /* nothing can be taken back past this first record */
    add_token(constraint, (struct token){at.raw, at.compact, ng_count(&decoder->ids), 1, false});
  if (constraint->tokens.failed || ng_is_finished(decoder))
    return NG_NO_TOKEN;
  if (has_plan(constraint))
    return follow_plan(decoder);
  int32_t id = ng_choose(&decoder->chooser);
  if (is_masked(decoder))
    return choose_masked(decoder, id);
  return take_own(decoder, id) ? id : look_ahead(decoder, id);
}
