/* The drafter of speculative decoding; see draft.h. */
#include "draft.h"

/* Each kind of draft token has its own acceptance rate. There are LENGTHS kinds for the length
 * of the match in free text, and as many under a grammar. A FORCED token comes from the grammar.
 * A RESUMED one assumes that the last token replaced one word of a passage that is being copied. */
enum { LENGTHS = 6, FORCED = 2 * LENGTHS, RESUMED, LONGEST_MATCH = 12, MAX_FORCED_BYTES = 48 };

/* A match of LEAST_COPY tokens in the prompt is taken as a sign that the answer is copying it.
 * If the copy breaks off, the answer is expected to return to it within NEAR tokens. */
enum { LEAST_COPY = 2, NEAR = 4 };

/* The assumed cost of one draft token, as a share of a pass, until it has been measured. */
static const float first_row_cost = 0.2F;
/* If a pass takes fewer seconds than this, asking the grammar for a draft costs more than it
 * saves. */
static const float slow_pass = 3e-4F;
static const float least_gain = 1.03F; /* a smaller expected speedup is not worth a draft */

static float first_cost(size_t drafts) {
  return 1 + first_row_cost * (float)drafts;
}

void ng_start_drafter(struct ng_drafter *drafter) {
  static const float initial[NG_DRAFT_KINDS] = {0.15F, 0.3F, 0.45F, 0.65F, 0.8F, 0.92F, 0.45F,
                                                0.6F,  0.7F, 0.75F, 0.8F,  0.9F, 0.9F,  0.4F};

  memcpy(drafter->acceptance, initial, sizeof initial);
  for (size_t i = 0; i < NG_MAX_KEPT; i++)
    drafter->costs[i] = first_cost(i);
}

void ng_forget_draft(struct ng_drafter *drafter) {
  drafter->draft.count = drafter->passed_over.count = 0;
  drafter->copy = (struct ng_copy){0};
}

static uint8_t kind_of(size_t length, bool constrained) {
  static const uint8_t kinds[LONGEST_MATCH + 1] = {0, 0, 1, 2, 3, 3, 4, 4, 4, 4, 4, 4, 5};
  return kinds[length < LONGEST_MATCH ? length : LONGEST_MATCH] + (constrained ? LENGTHS : 0);
}

static void check(struct ng_proposal *draft, const struct ng_buffer *ids, float *acceptance) {
  for (size_t i = 0; i < ng_count(ids) && draft->checked < draft->count; i++) {
    bool right = draft->ids[draft->checked] == ((const int32_t *)ids->data)[i];
    float *share = &acceptance[draft->kinds[draft->checked]];
    *share += ((float)right - *share) / 16;
    draft->checked = right ? draft->checked + 1 : draft->count;
  }
}

void ng_check_draft(struct ng_drafter *drafter, const struct ng_buffer *ids) {
  check(&drafter->draft, ids, drafter->acceptance);
#ifdef NG_HAS_DRAFT_MODEL
  check(&drafter->passed_over, ids, drafter->acceptance);
#endif
}

/* Finds the longest earlier occurrence of the last tokens, and of equally long ones the latest.
 * Stores its length, and returns the position after it. An occurrence that resumes a copy which
 * has just broken off counts as one token longer, and of those the earliest wins. */
static size_t find_match(const int32_t *ids, size_t count, struct ng_copy copy, size_t *longest) {
  size_t found = 0, reach = copy.from ? count - copy.to + NEAR : 0;
  *longest = 0;
  for (size_t end = count - 1; end > 0 && *longest < 4 * (size_t)LONGEST_MATCH; end--) {
    size_t length = 0;
    while (length < end && length < 4 * (size_t)LONGEST_MATCH &&
           ids[end - 1 - length] == ids[count - 1 - length])
      length++;
    bool near = length && end >= copy.from && end <= copy.from + reach;
    if (near ? ++length >= *longest : length > *longest) {
      *longest = length;
      found = end;
    }
  }
  return found;
}

/* Advances the copy for as long as the answer still follows it. A copy that broke off more than
 * NEAR tokens ago is forgotten. */
static struct ng_copy follow_copy(struct ng_copy copy, const int32_t *ids, size_t count) {
  for (; copy.from && copy.to < count && ids[copy.from] == ids[copy.to]; copy.to++)
    copy.from++;
  return copy.to <= count && count - copy.to <= NEAR ? copy : (struct ng_copy){0};
}

/* Returns the position after the word that starts at `start`. A token ends the word if its first
 * byte is below the digits in ASCII, as spaces and most punctuation are. */
static size_t skip_word(const int32_t *ids, size_t count, size_t start) {
  size_t end = start + 1, size = 0;
  for (; end + 1 < count && end < start + NEAR; end++) {
    const char *text = ng_spelling(ng_language.tokenizer, ids[end], &size);
    if (!size || (uint8_t)*text < '0')
      break;
  }
  return end;
}

/* A call in another syntax than JSON is drafted as free text is. */
static bool is_constrained(const struct ng_sampler *sampler) {
  return sampler->stream.matcher.root && !sampler->looks_ahead && !ng_translates(sampler);
}

bool ng_may_follow(struct ng_sampler *sampler, int32_t id) {
  size_t size = 0;
  if (ng_is_stop(id))
    return false;
  if (!is_constrained(sampler))
    return true;
  const char *text = ng_spelling(ng_language.tokenizer, id, &size);
  return ng_matcher_try(&sampler->stream.matcher, text, size);
}

static void draft_from_context(struct ng_drafter *drafter, struct ng_sampler *sampler) {
  const int32_t *ids = sampler->context.data;
  size_t count = ng_count(&sampler->context), length = 0;
  struct ng_copy copy = follow_copy(drafter->copy, ids, count);
  size_t from = count ? find_match(ids, count, copy, &length) : 0;
  bool resumes = copy.from && copy.to + 1 == count && length < LEAST_COPY;
  drafter->copy =
      length >= LEAST_COPY && from < sampler->answer_start ? (struct ng_copy){from, count} : copy;
  if (resumes) {
    from = skip_word(ids, count, copy.from);
    length = 1;
  }
  for (size_t i = 0; length && i < NG_MAX_DRAFTS; i++) {
    int32_t id = from + i < count ? ids[from + i] : drafter->draft.ids[from + i - count];
    if (!ng_may_follow(sampler, id))
      break;
    drafter->draft.ids[i] = id;
    drafter->draft.kinds[drafter->draft.count++] =
        resumes && !i ? RESUMED : kind_of(length + i, is_constrained(sampler));
  }
}

static void draft_from_grammar(struct ng_drafter *drafter, struct ng_stream *stream) {
  struct ng_matcher *matcher = &stream->matcher;
  const struct ng_matcher_state before = matcher->now;
  while (matcher->now.text - before.text < MAX_FORCED_BYTES && ng_matcher_step_forced(matcher))
    continue;
  size_t end = matcher->now.text;
  matcher->now = before;
  ng_buffer_clear(&drafter->forced);
  ng_buffer_clear(&drafter->forced_text);
  ng_stream_format(stream, ng_matcher_text(matcher), end, &drafter->forced_text);
  const char *text = ng_buffer_text(&drafter->forced_text, "");
  if (*text)
    ng_encode_inside(ng_language.tokenizer, ng_plain(text), &drafter->forced);
  for (size_t i = 0; i < ng_count(&drafter->forced) && i < NG_MAX_DRAFTS; i++) {
    drafter->draft.ids[i] = ((const int32_t *)drafter->forced.data)[i];
    drafter->draft.kinds[drafter->draft.count++] = FORCED;
  }
}

/* Returns the number of draft tokens that gives the most accepted tokens per second. After a
 * rejection, a recurrent model must compute the accepted tokens again, so its drafts count
 * double. */
static size_t best_count(const struct ng_drafter *drafter, size_t most) {
  float chance = 1, tokens = 1, best_rate = least_gain, weight = ng_model.rewind.recurrent ? 2 : 1;
  size_t best = 0;
  for (size_t count = 1; count <= most && count <= drafter->draft.count; count++) {
    chance *= drafter->acceptance[drafter->draft.kinds[count - 1]];
    tokens += chance;
    float rate = tokens / (1 + weight * (drafter->costs[count] - 1));
    if (rate > best_rate) {
      best_rate = rate;
      best = count;
    }
  }
  return best;
}

size_t ng_draft(struct ng_drafter *drafter, struct ng_sampler *sampler, size_t most) {
  struct ng_matcher *matcher = &sampler->stream.matcher;
  const struct ng_matcher_state before = matcher->now;
  drafter->draft.count = drafter->draft.checked = 0;
  most = smaller(most, sampler->query->speculate);
  if (!most || drafter->seconds == 0)
    return 0;
  if (is_constrained(sampler) && drafter->seconds > slow_pass)
    draft_from_grammar(drafter, &sampler->stream);
  matcher->now = before;
  if (!drafter->draft.count && (!is_constrained(sampler) || drafter->seconds > slow_pass))
    draft_from_context(drafter, sampler);
  matcher->now = before;
  return best_count(drafter, most);
}

void ng_time_pass(struct ng_drafter *drafter, size_t drafts, double seconds) {
  float taken = (float)seconds;
  if (drafter->seconds == 0) {
    drafter->seconds = drafts ? 0 : taken;
  } else if (!drafts) { /* the cap discounts a pass whose thread was preempted */
    taken = taken < 1.5F * drafter->seconds ? taken : 1.5F * drafter->seconds;
    drafter->seconds += (taken - drafter->seconds) / (taken < drafter->seconds ? 2.0F : 8.0F);
  } else {
    ng_learn_cost(&drafter->costs[drafts], taken / drafter->seconds, 1);
  }
  for (size_t i = 1; i < NG_MAX_KEPT; i++) /* high costs decay, so every count is tried again */
    if (drafter->costs[i] > first_cost(i))
      drafter->costs[i] += (first_cost(i) - drafter->costs[i]) / 512;
}
