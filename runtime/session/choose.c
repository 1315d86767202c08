/* A model mostly wants what the grammar allows, so its own choice is tried first. A refusal is read
 * for its meaning, and only if it has none costs a walk through the vocabulary. */
#include "choose.h"

#include "sample.h"

bool ng_is_stop(int32_t id) {
  for (const int32_t *stop = ng_language.stops; *stop >= 0; stop++)
    if (*stop == id)
      return true;
  return false;
}

static int32_t likeliest(const struct ng_chooser *chooser, const float *logits) {
  return chooser->sequence->session->machine.kernels->likeliest(logits);
}

/* `logits` are the chooser's, or its `weights`, which sampling overwrites. */
static int32_t draw(struct ng_chooser *chooser, const float *logits, size_t attempt) {
  size_t count = ng_model.description.vocabulary;
  int32_t best = likeliest(chooser, logits);
  if (chooser->options->temperature == 0 || logits[best] == -__builtin_inff())
    return best;
  ng_options varied = *chooser->options;
  varied.seed += attempt * 0x632BE59BD9B4E019U;
  memmove(chooser->weights, logits, count * sizeof *logits);
  return ng_sample(chooser->weights, count, best, &varied, ng_position(chooser->sequence->session),
                   chooser->candidates);
}

/* Copies to `weights` the logits of the tokens in these subtrees that the matcher allows. */
static void allow(struct ng_chooser *chooser, const struct ng_trie_node *node,
                  const struct ng_trie_node *end) {
  const struct ng_progress before = chooser->matcher.now;
  for (; node < end; node += node->size_and_byte >> 8) {
    if (!ng_matcher_step(&chooser->matcher, (char)node->size_and_byte))
      continue;
    if (node->id >= 0)
      chooser->weights[node->id] = chooser->logits[node->id];
    allow(chooser, node + 1, node + (node->size_and_byte >> 8));
    chooser->matcher.now = before;
  }
}

/* A token's text; NULL for one that has none in an answer. */
static const char *text_of(int32_t id, size_t *size) {
  *size = 0;
  if (ng_is_stop(id) || ng_added_flags(ng_language.tokenizer, id) & NG_ADDED_CONTROL)
    return NULL;
  return ng_spelling(ng_language.tokenizer, id, size);
}

static bool take(struct ng_matcher *matcher, int32_t id) {
  size_t size = 0;
  const char *text = text_of(id, &size);
  return ng_is_stop(id) ? ng_matcher_is_whole(matcher) : ng_matcher_take(matcher, text, size);
}

static int32_t choose_masked(struct ng_chooser *chooser) {
  for (size_t i = 0; i < ng_model.description.vocabulary; i++)
    chooser->weights[i] = -__builtin_inff();
  allow(chooser, ng_language.tokenizer->trie,
        ng_language.tokenizer->trie + ng_language.tokenizer->trie_nodes);
  for (const int32_t *stop = ng_language.stops; *stop >= 0; stop++)
    chooser->weights[*stop] =
        ng_matcher_is_whole(&chooser->matcher) ? chooser->logits[*stop] : -__builtin_inff();
  int32_t id = draw(chooser, chooser->weights, 1);
  /* A dead end shows only when a token is taken; then the next best is tried. */
  for (float none = chooser->options->temperature == 0 ? -__builtin_inff() : 0;
       chooser->weights[id] > none; id = likeliest(chooser, chooser->weights)) {
    if (take(&chooser->matcher, id))
      return id;
    chooser->weights[id] = none;
  }
  return -1;
}

/* Of the tokens in these subtrees that the bytes start with, and `best`, the likeliest. */
static int32_t likeliest_start(const float *logits, const struct ng_trie_node *node,
                               const struct ng_trie_node *end, const char *bytes, size_t size,
                               int32_t best) {
  for (; size && node < end; node += node->size_and_byte >> 8) {
    if ((char)node->size_and_byte != *bytes)
      continue;
    if (node->id >= 0 && (best < 0 || logits[node->id] >= logits[best]))
      best = node->id;
    best = likeliest_start(logits, node + 1, node + (node->size_and_byte >> 8), bytes + 1, size - 1,
                           best);
  }
  return best;
}

/* Takes a token of the plan. Returns -1 if none is left, or if the vocabulary cannot spell it. */
static int32_t follow_plan(struct ng_chooser *chooser) {
  const struct ng_tokenizer *tokenizer = ng_language.tokenizer;
  struct ng_intent *intent = &chooser->intent;
  int32_t id = -1;
  size_t size = 0;
  if (intent->written < intent->plan.size)
    id = likeliest_start(chooser->logits, tokenizer->trie, tokenizer->trie + tokenizer->trie_nodes,
                         (const char *)intent->plan.data + intent->written,
                         intent->plan.size - intent->written, -1);
  const char *text = id >= 0 ? text_of(id, &size) : NULL;
  chooser->matcher.lenient = true;
  bool taken = ng_matcher_take(&chooser->matcher, text, size);
  chooser->matcher.lenient = false;
  intent->written = taken ? intent->written + size : intent->plan.size;
  if (intent->written == intent->plan.size && intent->ends_value) {
    ng_matcher_end_value(&chooser->matcher);
    intent->ends_value = false;
  }
  return taken ? id : -1;
}

/* Lets the model write on from a refused token, for as long as its meaning is open. Returns whether
 * that gave a plan. The sequence is left as it was. */
static bool look_ahead(struct ng_chooser *chooser, int32_t id) {
  struct ng_buffer written = {0}, mark = {0};
  size_t room = ng_room(chooser->sequence->session->machine.state);
  enum ng_verdict verdict = NG_UNDECIDED;
  for (size_t count = 0;; count++) {
    size_t size = 0;
    const char *text = text_of(id, &size);
    ng_buffer_append(&written, text ? text : "\n", text ? size : 1); /* which ends a word too */
    if (!written.failed)
      verdict = ng_consider(&chooser->intent, &chooser->matcher, written.data, written.size);
    if (verdict == NG_UNDECIDED && !count)
      ng_mark(chooser->sequence, &mark);
    if (verdict != NG_UNDECIDED || !text || !mark.size || count == room || count == NG_MAX_REWIND)
      break;
    ng_advance(chooser->sequence, &id, 1, chooser->weights, 1);
    id = draw(chooser, chooser->weights, 0);
  }
  if (mark.size)
    ng_rewind(chooser->sequence, &mark);
  NG_FREE(mark.data, written.data);
  return verdict == NG_PLANNED;
}

int32_t ng_choose(struct ng_chooser *chooser) {
  if (!chooser->matcher.root)
    return draw(chooser, chooser->logits, 0);
  int32_t id = follow_plan(chooser);
  if (id >= 0)
    return id;
  id = draw(chooser, chooser->logits, 0);
  if (take(&chooser->matcher, id))
    return id;
  size_t size = 0;
  const char *text = text_of(id, &size);
  if (!look_ahead(chooser, id))
    ng_interpret(&chooser->intent, &chooser->matcher, text, size);
  id = follow_plan(chooser);
  if (id >= 0 || ng_matcher_is_closed(&chooser->matcher))
    return id;
  return choose_masked(chooser);
}

void ng_start_grammar(struct ng_chooser *chooser, const struct ng_rule *rule, bool spaces) {
  ng_matcher_start(&chooser->matcher, rule, spaces);
  ng_intent_start(&chooser->intent);
}
