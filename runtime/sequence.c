/* What the cache holds, and how not to compute it again. */
#include "baked.h"
#include "text.h"

void ng_advance(ng_session *session, const int32_t *ids, size_t count, float *logits, size_t rows) {
  struct ng_part *part = session->part;
  struct ng_cursor *cursor = session->machine.state;
  size_t position = cursor->position;
  if (!count)
    return;
  if (position < ng_count(&part->cached))
    part->cached.size = position * sizeof *ids;
  part->farthest = position ? part->farthest : 0;
  if (!ng_model.description.window) {
    if (part->farthest > ng_model.lasting && part->farthest > position + ng_model.slack) {
      part->farthest = cursor->position = 0; /* a ring has lost what this position looks back to */
      session->machine.kernels->feed(&session->machine, part->cached.data, position, NULL, 0);
    }
    ng_buffer_append(&part->cached, ids, count * sizeof *ids); /* ng_dialogue_open made the room */
    part->farthest = position + count > part->farthest ? position + count : part->farthest;
  }
  session->machine.kernels->feed(&session->machine, ids, count, logits, rows);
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

void ng_advance_prompt(ng_session *session, const int32_t *ids, size_t count) {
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
  ng_advance(session, ids + known, count - known, part->logits, 1);
}
