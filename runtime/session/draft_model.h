/* Drafts from a smaller model that is compiled into the program; see draft.h for the rest of
 * speculative decoding. Only such a program has these functions.
 *
 * The draft model has a sequence of its own, which nothing but the drafter touches. Before each
 * draft it is brought to the tokens of the sampler's context, so a seek, a truncation or a loaded
 * state needs no code here. It reads a prompt only after the answer's first token.
 *
 * It drafts one token at a time, for as long as the next is likely to pay for itself and for its
 * row in the pass. It rests while the grammar's or the prompt's draft promises more, while other
 * slots share the passes, and while it cannot afford to read the tokens that it has missed. */
#ifndef NG_DRAFT_MODEL_H
#define NG_DRAFT_MODEL_H

#include "draft.h"

/* Returns false if memory has run out. The drafter must be closed even then. */
bool ng_open_draft_model(struct ng_drafter *drafter, const ng_session *session);
void ng_close_draft_model(struct ng_drafter *drafter);

/* Follows ng_draft, which found `count` tokens worth feeding. Replaces that draft if the draft
 * model has a better one, and returns how many tokens to feed, which is at most `most`. */
size_t ng_improve_draft(struct ng_drafter *drafter, struct ng_sampler *sampler, size_t count,
                        size_t most);

/* Appends the draft model's state after the tokens of `prefix` to the parts of baked.bin. */
void ng_bake_draft_model(struct ng_drafter *drafter, const struct ng_sequence *prefix,
                         struct ng_buffer *parts);

#endif
