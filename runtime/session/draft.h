/* The drafter of speculative decoding. It proposes the next few tokens, one forward pass
 * computes the logits after each of them, and the draft is kept for as long as the sampler picks
 * the same tokens. No answer therefore depends on the draft; only the speed does.
 *
 * A draft is either the text that the grammar forces next, or it is found by prompt lookup: what
 * followed the longest earlier occurrence of the last few tokens. A program with a draft model
 * then asks that for a better one (draft_model.h). Each draft token makes the pass a little slower,
 * so the drafter measures how often each kind of draft is accepted and what passes cost, and feeds
 * only as many as are likely to pay. */
#ifndef NG_DRAFT_H
#define NG_DRAFT_H

#include "sampler.h"

/* After the NG_DRAFT_KINDS kinds of draft.c come those of a draft model's tokens, which it sorts by
 * their probability into NG_CONFIDENCES. */
enum { NG_MAX_DRAFTS = NG_MAX_KEPT - 1, NG_DRAFT_KINDS = 14, NG_CONFIDENCES = 6 };

/* A passage of the prompt that the answer is copying. The tokens from position `to` on were last
 * seen to repeat those from `from` on. `from` is 0 if nothing is being copied. */
struct ng_copy {
  size_t from, to;
};

/* A whole draft. Its tokens that were not fed still count towards the acceptance rates. */
struct ng_proposal {
  int32_t ids[NG_MAX_DRAFTS];
  uint8_t kinds[NG_MAX_DRAFTS];
  size_t count, checked; /* draft tokens: in all, and already compared with the sampled ones */
};

struct ng_drafter {
  struct ng_proposal draft;
  struct ng_copy copy;
  /* A moving average for each kind of draft token. */
  float acceptance[NG_DRAFT_KINDS + NG_CONFIDENCES];
  /* The time of a pass without drafts, or 0 until one has been timed. */
  float seconds;
  /* The time of a pass with each number of draft tokens, as a multiple of `seconds`. */
  float costs[NG_MAX_KEPT];
  struct ng_buffer forced, forced_text; /* what the grammar forces, as ids and as text */
  /* These two are for a program with a draft model. Where two drafts compete, the loser is checked
   * too, or its acceptance rate could never recover. */
  struct ng_model_drafter *model;
  struct ng_proposal passed_over;
};

void ng_start_drafter(struct ng_drafter *drafter);

/* Discards the draft, as at the start of an answer. The measurements stay. */
void ng_forget_draft(struct ng_drafter *drafter);

/* Updates the acceptance rates, given the tokens that were sampled since the last call. */
void ng_check_draft(struct ng_drafter *drafter, const struct ng_buffer *ids);

/* Drafts the tokens that follow the sampler's context. Returns how many of them are worth
 * feeding, which is at most `most`. */
size_t ng_draft(struct ng_drafter *drafter, struct ng_sampler *sampler, size_t most);

/* Whether a draft may go on with this token. If so, any grammar has moved past it. */
bool ng_may_follow(struct ng_sampler *sampler, int32_t id);

/* Moves a known cost towards one that was just measured, or towards `least` if that is more. The
 * cap discounts a pass whose thread was preempted. */
static inline void ng_learn_cost(float *known, float measured, float least) {
  measured = measured > least ? measured : least;
  *known += ((measured < 1.5F * *known ? measured : 1.5F * *known) - *known) / 4;
}

/* Records how long a pass with this many draft tokens took. */
void ng_time_pass(struct ng_drafter *drafter, size_t drafts, double seconds);

#endif
