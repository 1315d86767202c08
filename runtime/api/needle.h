/* What Needle models add: the attention sink, and the two heads. */
#ifndef NG_API_NEEDLE_H
#define NG_API_NEEDLE_H

#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)

struct ng_session;

/* The contrastive head's unit vector for a text, of `embedding_size`. */
int ng_embed_text(struct ng_session *session, const char *text, float *embedding);

/* Starts a new sequence, whose first `sink` tokens stay in view when the window has passed them. */
int ng_start(struct ng_session *session, size_t sink);

/* These run ids as a sequence of their own, and leave the session's as it is. The first writes the
 * contrastive head's unit vector, of `embedding_size`; the second the confidence head's logit. */
int ng_embed_ids(struct ng_session *session, const int32_t *ids, size_t count, size_t sink,
                 float *embedding);
int ng_judge_ids(struct ng_session *session, const int32_t *ids, size_t count, size_t sink,
                 float *logit);

#pragma GCC visibility pop
#endif
