/* Continuous batching: several sessions share each forward pass, so that the weights are read
 * once for all of them.
 *
 * Each session, called a slot, is used in the usual way by a thread of its own. When a slot has
 * tokens to feed, it waits until every other working slot has some too, and then one of the
 * threads runs the pass for all. A slot counts as working from the first token that it feeds
 * until ng_rest. No bit of a slot's logits depends on which other slots are in the pass. */
#ifndef NG_BATCH_H
#define NG_BATCH_H

#include "session.h"

enum { NG_DEFAULT_SLOTS = 8, NG_MAX_SLOTS = 64 };

struct ng_batch;

/* Opens up to `slots` sessions that compute on the threads of `owner`. The owner may take part
 * in the passes too, but is not counted as a slot. A model that cannot share a pass gets one
 * slot. On failure, returns NULL and leaves the reason in the owner's error. */
struct ng_batch *ng_open_batch(ng_session *owner, size_t slots);
void ng_close_batch(struct ng_batch *batch);

size_t ng_slot_count(const struct ng_batch *batch);
ng_session *ng_slot(const struct ng_batch *batch, size_t index);

/* Tells the batch that this slot has nothing more to feed for now. Its thread must call this
 * after each request, or the other slots would wait for it for ever. */
void ng_rest(ng_session *session);

/* These call the kernels' `feed`, `best` and `logits` (model/interface.h). If the machine
 * belongs to a batch, they do so as a part of its shared pass. */
void ng_run_pass(const struct ng_machine *machine, const int32_t *ids, size_t count, float *logits,
                 size_t rows);
void ng_read_best(const struct ng_machine *machine, size_t first, size_t count,
                  const uint32_t *allowed, int32_t *ids);
void ng_read_logits(const struct ng_machine *machine, size_t first, size_t count, float *out);

/* Returns the threads that compute the machine's passes, if its session has them to itself until
 * its next pass, and otherwise NULL. Only a program with a draft model has this. */
struct ng_pool *ng_borrow_pool(const struct ng_machine *machine);

/* The number of threads that compute the machine's passes. */
size_t ng_pass_threads(const struct ng_machine *machine);

#endif
