/* What Needle models add to the interface: an attention sink, an embedding head and a confidence
 * head. */
#ifndef NG_API_NEEDLE_H
#define NG_API_NEEDLE_H

#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)

struct ng_session;

/* Stores the embedding of a text: a unit vector of `embedding_size` floats, from the contrastive
 * head. */
int ng_embed_text(struct ng_session *session, const char *text, float *embedding);

/* Starts a new sequence whose first `sink` tokens are the attention sink: they stay visible
 * after the sliding window has passed them. */
int ng_start(struct ng_session *session, size_t sink);

/* These compute the ids as a separate sequence, and leave the session's own as it is. The first
 * stores their embedding, and the second the confidence head's logit. */
int ng_embed_ids(struct ng_session *session, const int32_t *ids, size_t count, size_t sink,
                 float *embedding);
int ng_judge_ids(struct ng_session *session, const int32_t *ids, size_t count, size_t sink,
                 float *logit);

#pragma GCC visibility pop
#endif
