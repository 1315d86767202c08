/* Chooses the next token, freely or within a grammar. A model mostly wants what the grammar allows,
 * so its own choice is tried first, and only a refusal costs a walk through the vocabulary. */
#include "sample.h"
#include "text.h"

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

static bool take(struct ng_matcher *matcher, int32_t id) {
  if (ng_is_stop(id))
    return ng_matcher_is_whole(matcher);
  size_t size = 0;
  const char *spelling = ng_spelling(ng_language.tokenizer, id, &size);
  return !(ng_added_flags(ng_language.tokenizer, id) & NG_ADDED_CONTROL) &&
         ng_matcher_take(matcher, spelling, size);
}

int32_t ng_choose_allowed(ng_session *session, const ng_options *options) {
  struct ng_part *part = session->part;
  int32_t id = ng_choose(session, options);
  if (take(&part->matcher, id))
    return id;
  for (size_t i = 0; i < ng_model.description.vocabulary; i++)
    part->weights[i] = -__builtin_inff();
  allow(part, ng_language.tokenizer->trie,
        ng_language.tokenizer->trie + ng_language.tokenizer->trie_nodes);
  for (const int32_t *stop = ng_language.stops; *stop >= 0; stop++)
    part->weights[*stop] =
        ng_matcher_is_whole(&part->matcher) ? part->logits[*stop] : -__builtin_inff();
  id = draw(session, options, part->weights, 1);
  /* A dead end shows only when a token is taken; then the next best is tried. */
  for (float none = options->temperature == 0 ? -__builtin_inff() : 0; part->weights[id] > none;
       id = session->machine.kernels->likeliest(part->weights)) {
    if (take(&part->matcher, id))
      return id;
    part->weights[id] = none;
  }
  return -1;
}
