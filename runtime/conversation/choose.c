/* ng_choose: classification by the probabilities of whole answers.
 *
 * The question is asked with ng_ask, inside a checkpoint. As soon as the prompt has been read, a
 * listener scores the choices in place of decoding, and ends the answer. The checkpoint is then
 * rolled back, so the conversation is as it was and the KV cache still holds the prompt.
 *
 * Each choice has a few spellings, such as "yes", "Yes" and "Yes.", and each spelling is a list of
 * tokens. The logits after one list of tokens serve every spelling that starts with that list, so
 * common tokens are computed once. Probabilities are kept as logarithms until they are normalised,
 * so that a long choice does not underflow. */
#include "../session/logprobs.h"
#include "../session/sample.h"
#include "../support/ascii.h"
#include "conversation.h"

/* The ways in which a spelling may differ from its choice, as bits. */
enum { OTHER_CASE = 1, FULL_STOP = 2, LEADING_SPACE = 4, VARIATIONS = 8 };

struct spelling {
  size_t choice;
  size_t first, count; /* its tokens, in the classifier's `ids` */
  size_t scored;       /* how many of them have been scored; `count` + 1 once the end has been */
  /* The probability of what has been scored is weight * exp(logprob). The weight is above 1 only
   * if the model has several tokens that end a turn. */
  double logprob, weight;
};

struct classifier {
  struct ng_conversation *conversation;
  const ng_query *query;           /* the caller's */
  struct ng_buffer spellings, ids; /* arrays of struct spelling and of int32_t */
  size_t longest;                  /* the most tokens in a spelling */
  int status;                      /* of the scoring */
};

static size_t spelling_count(const struct classifier *classifier) {
  return classifier->spellings.size / sizeof(struct spelling);
}

static const int32_t *ids_of(const struct classifier *classifier, const struct spelling *spelling) {
  return (const int32_t *)classifier->ids.data + spelling->first;
}

static char in_other_case(char letter) {
  return (char)(ng_is_letter(letter) ? letter ^ ('a' - 'A') : letter);
}

/* The length of a text without the full stops at its end. */
static size_t stem_size(const char *text) {
  size_t size = strlen(text);
  while (size && text[size - 1] == '.')
    size--;
  return size;
}

/* Whether two choices could have a spelling in common, as "us" and "Us." do. */
static bool are_alike(const char *a, const char *b) {
  a += strspn(a, " ");
  b += strspn(b, " ");
  size_t size = stem_size(a);
  return size == stem_size(b) &&
         (!size || ((*a == *b || *a == in_other_case(*b)) && memcmp(a + 1, b + 1, size - 1) == 0));
}

/* Returns the variations that apply to a choice. Where the tokenizer puts a space before a text,
 * an answer's first space is not part of its text, so the model may write the choice either way. */
static unsigned variations_of(const char *choice) {
  return (ng_is_letter(*choice) ? OTHER_CASE : 0) |
         (strchr(".!?", choice[strlen(choice) - 1]) ? 0 : FULL_STOP) |
         (ng_language.tokenizer->prepend ? LEADING_SPACE : 0);
}

static void add_spelling(struct classifier *classifier, size_t index, const char *choice,
                         unsigned variation) {
  struct spelling spelling = {index, ng_count(&classifier->ids), .weight = 1};
  struct ng_buffer text = {0};
  char first = (char)(variation & OTHER_CASE ? in_other_case(*choice) : *choice);
  ng_buffer_add(&text, variation & LEADING_SPACE ? " " : "");
  ng_buffer_append(&text, &first, 1);
  ng_buffer_add(&text, choice + 1);
  ng_buffer_add(&text, variation & FULL_STOP ? "." : "");
  ng_encode_inside(ng_language.tokenizer, ng_plain(ng_buffer_text(&text, "")), &classifier->ids);
  classifier->ids.failed |= text.failed;
  free(text.data);
  spelling.count = ng_count(&classifier->ids) - spelling.first;
  if (spelling.count > classifier->longest)
    classifier->longest = spelling.count;
  ng_buffer_append(&classifier->spellings, &spelling, sizeof spelling);
}

/* Checks the choices and lists their spellings. If any two are alike, the caller means to tell
 * spellings apart, and every choice is taken literally. */
static int list_spellings(struct classifier *classifier, const char *const *choices, size_t count) {
  ng_session *session = classifier->conversation->session;
  bool literal = false;
  for (size_t i = 0; i < count; i++) {
    if (!choices[i] || !*choices[i])
      return ng_fail(session, NG_BAD_ARGUMENT, "choices[%zu] is empty", i);
    int status = ng_check_string(session, choices[i]);
    if (status)
      return status;
    for (size_t other = 0; other < i; other++) {
      if (strcmp(choices[other], choices[i]) == 0)
        return ng_fail(session, NG_BAD_ARGUMENT, "choices[%zu] repeats choices[%zu]", i, other);
      literal |= are_alike(choices[other], choices[i]);
    }
  }
  for (size_t i = 0; i < count; i++)
    for (unsigned variation = 0; variation < (literal ? 1 : VARIATIONS); variation++)
      if (!(variation & ~variations_of(choices[i])))
        add_spelling(classifier, i, choices[i], variation);
  return classifier->spellings.failed || classifier->ids.failed ? ng_out_of_memory(session) : NG_OK;
}

/* Multiplies a spelling's probability by that of ending the turn, with any of the stop tokens. */
static void score_end(struct spelling *spelling, const float *logits, double offset) {
  int32_t best = ng_language.stops[0];
  for (const int32_t *stop = ng_language.stops; *stop >= 0; stop++)
    best = logits[*stop] > logits[best] ? *stop : best;
  spelling->logprob += logits[best] + offset;
  spelling->weight = 0;
  for (const int32_t *stop = ng_language.stops; *stop >= 0; stop++)
    spelling->weight += ng_exp((double)logits[*stop] - logits[best]);
}

/* `logits` are those after the first `depth` of these ids. Scores the next token, or the end of the
 * turn, for every spelling that starts with them. */
static void score_row(struct classifier *classifier, const int32_t *ids, size_t depth,
                      const float *logits) {
  double offset = ng_logprob_offset(classifier->conversation->session->machine.kernels, logits);
  for (size_t i = 0; i < spelling_count(classifier); i++) {
    struct spelling *spelling = (struct spelling *)classifier->spellings.data + i;
    const int32_t *own = ids_of(classifier, spelling);
    if (spelling->scored != depth || depth > spelling->count ||
        memcmp(own, ids, depth * sizeof *ids) != 0)
      continue;
    if (spelling->scored++ < spelling->count)
      spelling->logprob += logits[own[depth]] + offset;
    else
      score_end(spelling, logits, offset);
  }
}

/* Returns the unfinished spelling that has been scored furthest, or NULL. That order is a
 * depth-first walk, so the tokens that the spelling shares with others are still in the cache. */
static const struct spelling *next_spelling(const struct classifier *classifier) {
  const struct spelling *all = classifier->spellings.data, *next = NULL;
  for (size_t i = 0; i < spelling_count(classifier); i++)
    if (all[i].scored <= all[i].count && (!next || all[i].scored > next->scored))
      next = &all[i];
  return next;
}

/* Appends the text that takes a reasoning model from the prompt to its answer without a thought.
 * That is the end of a thought if the generation prompt has opened one, a whole empty thought if
 * the model's likeliest first token opens one, and otherwise nothing. */
static void add_empty_thought(struct ng_buffer *out, const struct ng_buffer *prompt,
                              int32_t likeliest) {
  const char *const *strings = ng_language.chat->strings;
  const struct ng_tokenizer *tokenizer = ng_language.tokenizer;
  const int32_t *last = (const int32_t *)prompt->data + ng_count(prompt) - 1;
  for (struct ng_passage text = {0}; last > (const int32_t *)prompt->data; last--) {
    text.text = ng_spelling(tokenizer, *last, &text.size);
    if (ng_trim(text).size)
      break;
  }
  const char *label = strings[NG_CHAT_THOUGHT_LABEL];
  int32_t think = ng_find_added(tokenizer, strings[NG_CHAT_THINK]);
  if (*last != think && likeliest != think)
    return;
  if (*last != think)
    ng_json_print(out, "%s%s", strings[NG_CHAT_THINK], *label ? label : "\n");
  ng_json_print(out, "%s%s%s", *label ? "" : "\n", strings[NG_CHAT_END_THINK],
                strings[NG_CHAT_AFTER_THINKING]);
}

/* Scores the first token of every spelling, and leaves the cursor where the answer starts. */
static int score_first_tokens(struct classifier *classifier) {
  struct ng_conversation *conversation = classifier->conversation;
  ng_session *session = conversation->session;
  float *logits = ng_next_logits(&conversation->decoder.sampler);
  struct ng_buffer text = {0}, thought = {0};
  add_empty_thought(&text, &conversation->prompt, session->machine.kernels->likeliest(logits));
  ng_encode_inside(ng_language.tokenizer, ng_with_specials(ng_buffer_text(&text, "")), &thought);
  thought.failed |= text.failed;
  int status = thought.failed ? ng_out_of_memory(session)
                              : ng_check_room(session, session->machine.state,
                                              ng_count(&thought) + classifier->longest);
  if (!status && thought.size)
    ng_advance(&conversation->sequence, thought.data, ng_count(&thought), logits, 1);
  if (!status)
    score_row(classifier, classifier->ids.data, 0, logits);
  NG_FREE(text.data, thought.data);
  return status;
}

static int score_other_tokens(struct classifier *classifier) {
  ng_session *session = classifier->conversation->session;
  struct ng_sequence *sequence = &classifier->conversation->sequence;
  float *logits = classifier->conversation->decoder.sampler.logits;
  size_t start = ng_position(session);
  if (ng_model.rewind.recurrent && !ng_snapshot(sequence, NG_RECENT_SNAPSHOT))
    return ng_out_of_memory(session);
  for (const struct spelling *next; (next = next_spelling(classifier));) {
    const int32_t *ids = ids_of(classifier, next);
    size_t known = next->scored - 1, rows = smaller(next->count - known, ng_rows_at_once(session));
    if (session->interrupt && session->interrupt(session->interrupt_user))
      return ng_fail(session, NG_INTERRUPTED, "interrupted");
    ng_seek(sequence, start);
    ng_extend(sequence, ids, known);
    ng_advance(sequence, ids + known, rows, logits, rows);
    for (size_t row = 0; row < rows; row++)
      score_row(classifier, ids, known + row + 1, logits + row * ng_model.description.vocabulary);
  }
  return NG_OK;
}

/* The query's listener. Its first event is NG_EVENT_START, at which it ends the answer. */
static int score_choices(int event, const char *text, size_t size, void *user) {
  struct classifier *classifier = user;
  size_t position = ng_position(classifier->conversation->session);
  (void)event, (void)text, (void)size;
  if (!(classifier->status = score_first_tokens(classifier)))
    classifier->status = score_other_tokens(classifier);
  ng_seek(&classifier->conversation->sequence, position);
  return 1;
}

static int is_interrupted(void *user) {
  const ng_query *query = ((const struct classifier *)user)->query;
  return query->interrupt(query->user);
}

static void write_shares(const struct classifier *classifier, float *shares, size_t count) {
  const struct spelling *all = classifier->spellings.data;
  double highest = all->logprob, total = 0;
  for (size_t i = 0; i < spelling_count(classifier); i++)
    highest = all[i].logprob > highest ? all[i].logprob : highest;
  memset(shares, 0, count * sizeof *shares);
  for (size_t i = 0; i < spelling_count(classifier); i++)
    shares[all[i].choice] += (float)(all[i].weight * ng_exp(all[i].logprob - highest));
  for (size_t i = 0; i < count; i++)
    total += shares[i];
  for (size_t i = 0; i < count; i++)
    shares[i] = (float)(shares[i] / total);
}

static int check_question(ng_session *session, const ng_query *query, size_t count) {
  if (!ng_model.description.writes_text)
    return ng_fail(session, NG_UNSUPPORTED,
                   "choose is not supported: Needle answers with calls, and not with text. "
                   "Use a schema with an enum, and read the answer's confidence");
  if (query->kind == NG_ASK_RAW || query->tools || query->schema)
    return ng_fail(session, NG_BAD_ARGUMENT,
                   "choose takes a text or messages, without raw text, tools or a schema");
  if (!count || count > NG_MAX_CHOICES)
    return ng_fail(session, NG_BAD_ARGUMENT, "there must be from 1 to %d choices", NG_MAX_CHOICES);
  if (ng_language.stops[0] < 0)
    return ng_fail(session, NG_UNSUPPORTED, "this model has no token that ends an answer");
  return NG_OK;
}

int ng_choose(ng_session *session, const ng_query *query, const char *const *choices, size_t count,
              float *shares) {
  struct ng_conversation *conversation = session->conversation;
  struct classifier classifier = {conversation, .query = query};
  if (!query || (count && (!choices || !shares)))
    return ng_fail(session, NG_BAD_ARGUMENT, "the query, the choices or the shares are NULL");
  const ng_query question = {query->kind,
                             query->text,
                             .options.max_tokens = 1,
                             .thinks =
                                 !ng_model.description.thinks && conversation->settings.thinks,
                             .new_answer = true,
                             .listener = score_choices,
                             .interrupt = query->interrupt ? is_interrupted : NULL,
                             .user = &classifier};
  int status = ng_check_generates(session);
  if (!status && !(status = check_question(session, query, count)) &&
      !(status = list_spellings(&classifier, choices, count))) {
    struct ng_checkpoint checkpoint;
    if (!(status = ng_start_checkpoint(session, &checkpoint)) &&
        !(status = ng_ask(session, &question)))
      status = classifier.status;
    ng_end_checkpoint(session, &checkpoint, NG_INTERRUPTED); /* any failure rolls it back */
  }
  if (!status)
    write_shares(&classifier, shares, count);
  NG_FREE(classifier.spellings.data, classifier.ids.data);
  return status;
}
