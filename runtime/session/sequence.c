/* What the cache holds, and how not to compute it again. */
#include "../model/baked.h"
#include "text.h"

enum { BATCH_PER_THREAD = 64 };

void ng_set_interrupt(ng_session *session, int (*interrupt)(void *user), void *user) {
  session->part->interrupt = interrupt;
  session->part->interrupt_user = user;
}

int ng_feed_batches(ng_session *session, const struct ng_machine *machine, const int32_t *ids,
                    size_t count, float *logits) {
  const struct ng_part *part = session->part;
  size_t most = part->interrupt ? BATCH_PER_THREAD * ng_pool_threads(machine->pool) : count;
  for (size_t batch = 0; count; ids += batch, count -= batch) {
    if (part->interrupt && part->interrupt(part->interrupt_user))
      return ng_fail(session, NG_INTERRUPTED, "interrupted");
    batch = count < most ? count : most;
    machine->kernels->feed(machine, ids, batch, logits, logits && batch == count);
  }
  return NG_OK;
}

/* Forgets the ids past the cursor. Returns how many must be fed again, from the first: all of them
 * if a ring has lost what this position looks back to, and else none. */
static size_t go_back(ng_session *session) {
  struct ng_part *part = session->part;
  size_t position = ng_position(session);
  if (position < ng_count(&part->cached))
    part->cached.size = position * sizeof(int32_t);
  part->farthest = position ? part->farthest : 0;
  if (part->farthest <= ng_model.lasting || part->farthest <= position + ng_model.slack ||
      ng_model.description.window)
    return 0;
  session->machine.state->position = 0;
  return position;
}

/* Notes those of the ids that were fed. `lost` is what go_back returned. */
static void note_fed(ng_session *session, const int32_t *ids, size_t lost) {
  struct ng_part *part = session->part;
  size_t position = ng_position(session);
  if (ng_model.description.window)
    return;
  /* ng_dialogue_open made the room. */
  ng_buffer_append(&part->cached, ids, position * sizeof *ids - part->cached.size);
  if (lost || position > part->farthest)
    part->farthest = position;
}

void ng_advance(ng_session *session, const int32_t *ids, size_t count, float *logits, size_t rows) {
  const struct ng_machine *machine = &session->machine;
  if (!count)
    return;
  size_t lost = go_back(session);
  if (lost)
    machine->kernels->feed(machine, session->part->cached.data, lost, NULL, 0);
  machine->kernels->feed(machine, ids, count, logits, rows);
  note_fed(session, ids, lost);
}

int ng_prefill(ng_session *session, const int32_t *ids, size_t count, float *logits) {
  size_t lost = go_back(session);
  int status = ng_feed_batches(session, &session->machine, session->part->cached.data, lost, NULL);
  if (status)
    return status; /* `farthest` stays, so the ring still counts as lost */
  status = ng_feed_batches(session, &session->machine, ids, count, logits);
  note_fed(session, ids, lost);
  return status;
}

/* The `index`th run of the state that so many positions have touched; false after the last. */
static bool find_run(size_t index, size_t positions, size_t *offset, size_t *size) {
  *offset = 0;
  *size = ng_model.caches[0].offset;
  if (!index-- || index >= ng_model.layers * ng_model.kv_heads)
    return index == SIZE_MAX;
  const struct ng_cache *cache = &ng_model.caches[index / ng_model.kv_heads];
  size_t blocks = (positions + ng_model.block_positions - 1) / ng_model.block_positions;
  *offset = cache->offset + index % ng_model.kv_heads * cache->blocks * ng_model.block_bytes;
  *size = (blocks < cache->blocks ? blocks : cache->blocks) * ng_model.block_bytes;
  return true;
}

void ng_save_prefix(ng_session *session, struct ng_buffer *parts) {
  const struct ng_buffer *ids = &session->part->cached;
  ng_buffer_append(&parts[NG_BAKED_IDS], ids->data, ids->size);
  for (size_t i = 0, offset, size; ids->size && find_run(i, ng_count(ids), &offset, &size); i++)
    ng_buffer_append(&parts[NG_BAKED_STATE], (char *)session->machine.state + offset, size);
}

bool ng_load_baked(ng_session *session, const int32_t *ids, size_t count) {
  struct ng_part *part = session->part;
  size_t bytes = 0, size = 0, offset = 0;
  const int32_t *baked = ng_baked(NG_BAKED_IDS, &bytes);
  const char *state = ng_baked(NG_BAKED_STATE, &size);
  if (!bytes || bytes > count * sizeof *ids || memcmp(baked, ids, bytes) != 0)
    return false;
  for (size_t i = 0; find_run(i, bytes / sizeof *ids, &offset, &size); i++, state += size)
    memcpy((char *)session->machine.state + offset, state, size);
  ng_buffer_clear(&part->cached);
  ng_buffer_append(&part->cached, baked, bytes);
  part->farthest = bytes / sizeof *ids;
  return true;
}

int ng_advance_prompt(ng_session *session, const int32_t *ids, size_t count) {
  struct ng_part *part = session->part;
  size_t position = ng_position(session), known = 0;
  if (!ng_model.description.window) {
    const int32_t *cached = (const int32_t *)part->cached.data + position;
    while (known + 1 < count && position + known < ng_count(&part->cached) &&
           cached[known] == ids[known])
      known++;
    size_t baked = 0;
    ng_baked(NG_BAKED_IDS, &baked);
    if (!position && known < baked / sizeof *ids && ng_load_baked(session, ids, count - 1))
      known = baked / sizeof *ids;
    session->machine.state->position = (uint32_t)(position + known);
  }
  return ng_prefill(session, ids + known, count - known, part->logits);
}
