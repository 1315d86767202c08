/* Guesses the next tokens, for one pass to check. They come from what the grammar forces, from the
 * longest earlier match of the last tokens, or from where a copy of the prompt broke off. How many
 * are worth a row each is learnt from how often their kind was right, and from what passes have
 * cost; no answer depends on that. */
#ifndef NG_DRAFT_H
#define NG_DRAFT_H

#include "sampler.h"

enum { NG_MAX_DRAFTS = NG_MAX_KEPT - 1, NG_DRAFT_KINDS = 14 };

/* The context from `to` on was last seen to repeat that from `from` on, unless `from` is 0. */
struct ng_copy {
  size_t from, to;
};

struct ng_drafter {
  int32_t draft[NG_MAX_DRAFTS]; /* also those that were not worth a row, to learn from */
  uint8_t kinds[NG_MAX_DRAFTS];
  size_t count, checked;
  struct ng_copy copy;
  float right[NG_DRAFT_KINDS];          /* how often */
  float seconds;                        /* of a pass without guesses; 0 until one has been timed */
  float costs[NG_MAX_KEPT];             /* of one with so many, in such passes */
  struct ng_buffer forced, forced_text; /* what the grammar forces, as ids and as text */
};

void ng_start_drafter(struct ng_drafter *drafter);

/* At the start of an answer. */
void ng_forget_draft(struct ng_drafter *drafter);

/* Takes the tokens that the model has chosen since the last call. */
void ng_check_draft(struct ng_drafter *drafter, const struct ng_buffer *ids);

/* Drafts what follows the sampler's context, and returns how many of those to feed. */
size_t ng_draft(struct ng_drafter *drafter, struct ng_sampler *sampler, size_t most);

void ng_time_pass(struct ng_drafter *drafter, size_t guesses, double seconds);

#endif
