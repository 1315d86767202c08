/* Sessions that share their passes, so that the weights are read once for all of them.
 *
 * Each is used as ever, by a thread of its own. Its kernels are replaced by ones that wait until
 * every session at work has tokens to feed; then one of the threads runs the pass. No bit depends
 * on the company. Between passes a session is at work from its first token until it rests. */
#ifndef NG_BATCH_H
#define NG_BATCH_H

#include "session.h"

enum { NG_DEFAULT_SLOTS = 8, NG_MAX_SLOTS = 64 };

struct ng_batch;

/* Opens up to `slots` sessions that compute on the threads of `owner`, which joins them. A model
 * that cannot share a pass gets one. Returns NULL, and fails `owner`, if it cannot. */
struct ng_batch *ng_open_batch(ng_session *owner, size_t slots);
void ng_close_batch(struct ng_batch *batch);

size_t ng_slot_count(const struct ng_batch *batch);
ng_session *ng_slot(const struct ng_batch *batch, size_t index);

/* Once a call on the session has returned, so that the others do not wait for it. */
void ng_rest(ng_session *session);

#endif
