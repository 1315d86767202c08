/* Chooses the next token, freely or within a grammar. A model mostly wants what the grammar allows,
 * so its own choice is tried first, and only a refusal costs a walk through the vocabulary. */
#include "sample.h"
#include "text.h"

enum { MAX_LOOK_AHEAD = 32 }; /* tokens; every ring has a block to spare for them */

bool ng_is_stop(int32_t id) {
  for (const int32_t *stop = ng_language.stops; *stop >= 0; stop++)
    if (*stop == id)
      return true;
  return false;
}

/* `logits` are the part's, or its `weights`, which sampling overwrites. */
static int32_t draw(ng_session *session, const ng_options *options, const float *logits,
                    size_t attempt) {
  struct ng_part *part = session->part;
  size_t count = ng_model.description.vocabulary;
  int32_t best = session->machine.kernels->likeliest(logits);
  if (options->temperature == 0 || logits[best] == -__builtin_inff())
    return best;
  ng_options varied = *options;
  varied.seed += attempt * 0x632BE59BD9B4E019U;
  memmove(part->weights, logits, count * sizeof *logits);
  return ng_sample(part->weights, count, best, &varied, ng_position(session), part->candidates);
}

int32_t ng_choose(ng_session *session, const ng_options *options) {
  return draw(session, options, session->part->logits, 0);
}

/* Copies to `weights` the logits of the tokens in these subtrees that the matcher allows. */
static void allow(struct ng_part *part, const struct ng_trie_node *node,
                  const struct ng_trie_node *end) {
  const struct ng_mark before = part->matcher.now;
  for (; node < end; node += node->size_and_byte >> 8) {
    if (!ng_matcher_step(&part->matcher, (char)node->size_and_byte))
      continue;
    if (node->id >= 0)
      part->weights[node->id] = part->logits[node->id];
    allow(part, node + 1, node + (node->size_and_byte >> 8));
    part->matcher.now = before;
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

static int32_t choose_masked(ng_session *session, const ng_options *options) {
  struct ng_part *part = session->part;
  for (size_t i = 0; i < ng_model.description.vocabulary; i++)
    part->weights[i] = -__builtin_inff();
  allow(part, ng_language.tokenizer->trie,
        ng_language.tokenizer->trie + ng_language.tokenizer->trie_nodes);
  for (const int32_t *stop = ng_language.stops; *stop >= 0; stop++)
    part->weights[*stop] =
        ng_matcher_is_whole(&part->matcher) ? part->logits[*stop] : -__builtin_inff();
  int32_t id = draw(session, options, part->weights, 1);
  /* A dead end shows only when a token is taken; then the next best is tried. */
  for (float none = options->temperature == 0 ? -__builtin_inff() : 0; part->weights[id] > none;
       id = session->machine.kernels->likeliest(part->weights)) {
    if (take(&part->matcher, id))
      return id;
    part->weights[id] = none;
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
static int32_t follow_plan(struct ng_part *part) {
  const struct ng_tokenizer *tokenizer = ng_language.tokenizer;
  struct ng_intent *intent = &part->intent;
  int32_t id = -1;
  size_t size = 0;
  if (intent->written < intent->plan.size)
    id = likeliest_start(part->logits, tokenizer->trie, tokenizer->trie + tokenizer->trie_nodes,
                         (const char *)intent->plan.data + intent->written,
                         intent->plan.size - intent->written, -1);
  const char *text = id >= 0 ? text_of(id, &size) : NULL;
  part->matcher.lenient = true;
  bool taken = ng_matcher_take(&part->matcher, text, size);
  part->matcher.lenient = false;
  intent->written = taken ? intent->written + size : intent->plan.size;
  if (intent->written == intent->plan.size && intent->ends_value) {
    ng_matcher_end_value(&part->matcher);
    intent->ends_value = false;
  }
  return taken ? id : -1;
}

/* Lets the model write on from a refused token, for as long as its meaning is open. Returns whether
 * that gave a plan. The sequence is left as it was. */
static bool look_ahead(ng_session *session, const ng_options *options, int32_t id) {
  struct ng_part *part = session->part;
  struct ng_buffer written = {0}, head = {0};
  size_t room = ng_room(session->machine.state);
  enum ng_verdict verdict = NG_UNDECIDED;
  for (size_t count = 0;; count++) {
    size_t size = 0;
    const char *text = text_of(id, &size);
    ng_buffer_append(&written, text ? text : "\n", text ? size : 1); /* which ends a word too */
    if (!written.failed)
      verdict = ng_consider(&part->intent, &part->matcher, written.data, written.size);
    if (verdict == NG_UNDECIDED && !count)
      ng_buffer_append(&head, session->machine.state, ng_model.caches[0].offset);
    if (verdict != NG_UNDECIDED || !text || !head.size || count == room || count == MAX_LOOK_AHEAD)
      break;
    ng_advance(session, &id, 1, part->weights, 1);
    id = draw(session, options, part->weights, 0);
  }
  if (head.size)
    memcpy(session->machine.state, head.data, head.size);
  free(head.data);
  free(written.data);
  return verdict == NG_PLANNED;
}

int32_t ng_choose_allowed(ng_session *session, const ng_options *options) {
  struct ng_part *part = session->part;
  int32_t id = follow_plan(part);
  if (id >= 0)
    return id;
  id = ng_choose(session, options);
  if (take(&part->matcher, id))
    return id;
  size_t size = 0;
  const char *text = text_of(id, &size);
  if (!look_ahead(session, options, id))
    ng_interpret(&part->intent, &part->matcher, text, size);
  id = follow_plan(part);
  if (id >= 0 || ng_matcher_is_closed(&part->matcher))
    return id;
  return choose_masked(session, options);
}

void ng_start_grammar(struct ng_part *part, const struct ng_rule *rule, bool spaces) {
  ng_matcher_start(&part->matcher, rule, spaces);
  ng_intent_start(&part->intent);
  ng_buffer_clear(&part->overruled);
}

void ng_note_overruled(struct ng_part *part, const struct ng_json *value, const char *name) {
  struct ng_buffer *list = &part->overruled;
  if (list->size)
    ((char *)list->data)[list->size - 1] = ',';
  else
    ng_buffer_add(list, "[");
  ng_list_overruled(list, &part->intent, value, name);
  if (list->size > 1)
    ((char *)list->data)[list->size - 1] = ']';
  else
    ng_buffer_clear(list);
}

const char *ng_overruled(const ng_session *session) {
  const struct ng_buffer *list = &session->part->overruled;
  return list->size && !list->failed ? list->data : "[]";
}
