/* The sequence of sequence.h. The cursor is where the caller is, and `computed` is where the
 * model's state is. They differ after a seek, until rewind_state and compute bring the state to
 * the cursor. */
#include "sequence.h"

#include "../api/text.h"
#include "../model/baked.h"
#include "../support/assert.h"
#include "batch.h"

enum { BATCH_PER_THREAD = 64 };

/* The next turn of a chat may tokenize the end of the previous one differently, and must then seek
 * back a little. A saved state leaves out the spare positions of the ring buffers, whose number
 * differs between targets. So the state is saved as it was this many tokens before the end, and
 * whoever loads it computes those tokens again. */
enum { REWRITTEN_TOKENS = 16 };

/* A snapshot of the ring buffers takes as long as a few tokens of a prompt, so it is taken only
 * if it would avoid computing at least LEAST_SPACING tokens again. A long prompt or answer gets one
 * every WIDE_SPACING tokens. */
enum { LEAST_SPACING = 32, WIDE_SPACING = 256 };

static const struct ng_model *model_of(const struct ng_sequence *sequence) {
  return ng_is_draft(sequence->session) ? sequence->session->draft_model : &ng_model;
}

static struct ng_cursor *cursor_of(const struct ng_sequence *sequence) {
  return sequence->session->machine.state;
}

/* Returns how many ids the log must hold. One call may add as many tokens as the context has. When
 * Needle's prefix has changed, a sliding window of earlier tokens is fed again before them. */
static size_t log_capacity(const struct ng_sequence *sequence) {
  const struct ng_model *model = model_of(sequence);
  return model->description.context + model->description.window + 2 * model->rewind.slack;
}

bool ng_open_sequence(struct ng_sequence *sequence, ng_session *session) {
  sequence->session = session;
  return ng_buffer_reserve(&sequence->log, log_capacity(sequence) * sizeof(int32_t));
}

void ng_close_sequence(struct ng_sequence *sequence) {
  NG_FREE(sequence->pending.data, sequence->log.data);
  for (size_t i = 0; i < NG_MAX_SNAPSHOTS; i++)
    free(sequence->snapshots[i].data);
}

/* Points `ids` at the logged id of `position`, and returns how many consecutive positions are
 * logged from there on. An endless sequence drops old ids after its attention sink, which leaves a
 * gap. Returns 0 if the log was computed with a different sink, or for a different one of Needle's
 * embedding and confidence heads, since the same ids would then have given a different state. */
static size_t find_logged(const struct ng_sequence *sequence, size_t position, int32_t **ids) {
  const struct ng_cursor *cursor = cursor_of(sequence);
  bool before_gap = sequence->dropped && position < cursor->sink + sequence->dropped;
  size_t end = before_gap ? cursor->sink : ng_count(&sequence->log);
  size_t index = smaller(before_gap ? position : position - sequence->dropped, end);
  *ids = (int32_t *)sequence->log.data + index;
  return cursor->sink == sequence->computed.sink && cursor->head == sequence->computed.head
             ? end - index
             : 0;
}

/* What to save: the state after `end` positions. Unless it is `whole`, it is for a snapshot, which
 * leaves out the caches that will still have those positions when it is restored. */
struct extent {
  size_t sink, end;
  bool whole;
};

/* Copies between the model's state and its saved form, and returns the size of that. With `saved`
 * NULL, it copies nothing. The saved form has all that precedes the caches, and then for each KV
 * head the blocks that later tokens will read, in the order of their positions. It therefore does
 * not depend on the size of a ring buffer, which differs between targets. */
static size_t copy_saved(const struct ng_sequence *sequence, struct extent extent, char *saved,
                         bool saves) {
  char *state = (char *)cursor_of(sequence), *rest = state + sizeof(struct ng_cursor);
  size_t end = extent.end,
         size = end ? model_of(sequence)->caches[0].offset - sizeof(struct ng_cursor) : 0;
  if (saved)
    memcpy(saves ? saved : rest, saves ? rest : saved, size);
  for (size_t i = 0; i < model_of(sequence)->cache_count; i++) {
    const struct ng_cache *cache = &model_of(sequence)->caches[i];
    size_t step = cache->block_positions, fixed = (extent.sink + step - 1) / step;
    size_t first = cache->ring && end > cache->reach ? end - cache->reach : 0;
    size_t heads =
        extent.whole || (cache->ring && !model_of(sequence)->rewind.recurrent) ? cache->heads : 0;
    for (size_t head = 0; head < heads; head++)
      for (size_t block = 0; block * step < end; block++, size += cache->block_bytes) {
        block = block >= fixed && block < first / step ? first / step : block;
        size_t index =
            cache->ring && block >= fixed ? fixed + (block - fixed) % cache->ring : block;
        char *live = state + cache->offset + (head * cache->blocks + index) * cache->block_bytes;
        if (saved)
          memcpy(saves ? saved + size : live, saves ? live : saved + size, cache->block_bytes);
        if (saved && saves)
          cache->mask(saved + size, block * step, block < fixed ? 0 : first, end);
      }
  }
  return size;
}

/* Appends the saved form to `out`. */
static void append_saved(const struct ng_sequence *sequence, struct extent extent,
                         struct ng_buffer *out) {
  if (ng_buffer_reserve(out, copy_saved(sequence, extent, NULL, true))) {
    out->size += copy_saved(sequence, extent, (char *)out->data + out->size, true);
    ((char *)out->data)[out->size] = 0;
  }
}

/* Returns the position at which a snapshot was taken, from the cursor at its start. An empty
 * snapshot counts as position 0, where the model can restart without one. */
static size_t position_of(const struct ng_buffer *snapshot) {
  return snapshot->size ? ((const struct ng_cursor *)snapshot->data)->position : 0;
}

/* Returns the highest position up to `position` to which the model's state can be rewound. Stores
 * the snapshot that must be restored to get there, or NULL if none is needed. */
static size_t find_resumption(const struct ng_sequence *sequence, size_t position,
                              const struct ng_buffer **snapshot) {
  *snapshot = NULL;
  if (position >= sequence->computed.position)
    return sequence->computed.position;
  bool recurrent = model_of(sequence)->rewind.recurrent;
  size_t start = recurrent ? 0
                           : position - (position < sequence->earliest
                                             ? position % model_of(sequence)->rewind.restarts
                                             : 0);
  for (size_t i = 0; i < NG_MAX_SNAPSHOTS; i++) {
    size_t taken = position_of(&sequence->snapshots[i]);
    if (taken > start && taken <= position &&
        (!recurrent || i == NG_SINK_SNAPSHOT || taken >= sequence->earliest)) {
      *snapshot = &sequence->snapshots[i];
      start = taken;
    }
  }
  return start;
}

bool ng_can_seek(const struct ng_sequence *sequence, size_t position) {
  const struct ng_buffer *snapshot = NULL;
  int32_t *ids = NULL;
  size_t start = find_resumption(sequence, position, &snapshot);
  return find_logged(sequence, start, &ids) >= position - start;
}

#ifdef NG_HAS_DRAFT_MODEL
size_t ng_count_cached(const struct ng_sequence *sequence) {
  return find_resumption(sequence, cursor_of(sequence)->position, &(const struct ng_buffer *){0});
}
#endif

void ng_seek(struct ng_sequence *sequence, size_t position) {
  NG_ASSERT(ng_can_seek(sequence, position));
  cursor_of(sequence)->position = (uint32_t)position;
  sequence->rows = 0;
}

void ng_restart(struct ng_sequence *sequence, size_t sink, uint32_t head) {
  *cursor_of(sequence) = (struct ng_cursor){0, (uint32_t)sink, head};
  sequence->rows = 0;
}

/* Rewinds the model's state, so that it depends on no token past the cursor. */
static void rewind_state(struct ng_sequence *sequence) {
  struct ng_cursor *state = cursor_of(sequence), cursor = *state;
  const struct ng_buffer *snapshot = NULL;
  size_t start = find_resumption(sequence, cursor.position, &snapshot);
  if (snapshot)
    copy_saved(sequence, (struct extent){sequence->computed.sink, start, false},
               (char *)snapshot->data + sizeof cursor, false);
  else if (!start) /* so that nothing of an earlier sequence is ever saved with this one */
    memset(state, 0, model_of(sequence)->caches[0].offset);
  for (size_t i = 0; i < NG_MAX_SNAPSHOTS; i++) {
    if (position_of(&sequence->snapshots[i]) > start)
      ng_buffer_clear(&sequence->snapshots[i]);
    if (sequence->expected[i] > cursor.position)
      sequence->expected[i] = 0;
  }
  if (sequence->dropped && start <= sequence->computed.sink) {
    sequence->log.size = sequence->computed.sink * sizeof(int32_t);
    sequence->dropped = 0;
  }
  *state = sequence->computed = cursor;
  sequence->computed.position = (uint32_t)start;
  sequence->earliest = smaller(sequence->earliest, start);
  sequence->revision++;
}

#ifdef NG_HAS_DRAFT_MODEL
void ng_cut_sequence(struct ng_sequence *sequence, size_t position) {
  ng_seek(sequence, position);
  rewind_state(sequence);
  sequence->log.size = position * sizeof(int32_t);
}
#endif

/* Replaces what the log has past the cursor by these ids, and moves the cursor past them. */
static void append(struct ng_sequence *sequence, const int32_t *ids, size_t count) {
  struct ng_cursor *cursor = cursor_of(sequence);
  struct ng_buffer *log = &sequence->log;
  if (!count)
    return;
  rewind_state(sequence);
  size_t logged = cursor->position - sequence->dropped;
  size_t unneeded = cursor->sink + sequence->dropped + model_of(sequence)->rewind.slack;
  NG_ASSERT(logged <= ng_count(log));
  if (logged + count > log_capacity(sequence) && sequence->computed.position > unneeded) {
    int32_t *after_sink = (int32_t *)log->data + cursor->sink;
    size_t old = sequence->computed.position - unneeded; /* no seek can reach these any more */
    NG_ASSERT(model_of(sequence)->description.endless);
    logged -= old;
    memmove(after_sink, after_sink + old, (logged - cursor->sink) * sizeof *ids);
    sequence->dropped += old;
  }
  NG_ASSERT(logged + count <= log_capacity(sequence));
  log->size = logged * sizeof *ids;
  ng_buffer_append(log, ids, count * sizeof *ids);
  cursor->position += (uint32_t)count;
}

/* Records the position that a forward pass has reached, and raises `earliest` past the positions
 * that it has overwritten in the ring buffers. */
static void note_computed(struct ng_sequence *sequence) {
  const struct ng_rewind_limits *limits = &model_of(sequence)->rewind;
  size_t position = (sequence->computed = *cursor_of(sequence)).position;
  if (position > limits->lasting && position > sequence->earliest + limits->slack)
    sequence->earliest = position - limits->slack;
}

/* Takes a snapshot of `position`, which the model's state must still hold. */
static bool copy_state(struct ng_sequence *sequence, enum ng_snapshot which, size_t position) {
  struct ng_buffer *snapshot = &sequence->snapshots[which];
  struct ng_cursor cursor = sequence->computed;
  if (position_of(snapshot) == position)
    return true;
  cursor.position = (uint32_t)position;
  ng_buffer_clear(snapshot);
  ng_buffer_append(snapshot, &cursor, sizeof cursor);
  append_saved(sequence, (struct extent){cursor.sink, position, false}, snapshot);
  if (snapshot->failed)
    snapshot->size = 0;
  return !snapshot->failed;
}

/* Expects a return to `position`, unless another snapshot is less than `spacing` before it. */
static void expect(struct ng_sequence *sequence, enum ng_snapshot which, size_t position,
                   size_t spacing) {
  if (!model_of(sequence)->rewind.copies_rings || position < spacing)
    return;
  for (size_t i = 0; i < NG_MAX_SNAPSHOTS; i++) /* a later position makes the difference wrap */
    if (position - position_of(&sequence->snapshots[i]) < spacing ||
        position - sequence->expected[i] < spacing)
      return;
  sequence->expected[which] = position;
}

void ng_expect_return(struct ng_sequence *sequence, enum ng_snapshot which, size_t position) {
  expect(sequence, which, position, LEAST_SPACING);
}

/* Returns the earliest expected position that a pass up to `end` would overwrite, or NULL.
 * Positions among the last `rows` tokens are skipped, since those rows must all come from one pass.
 */
static size_t *find_due(struct ng_sequence *sequence, size_t end, size_t rows) {
  size_t *due = NULL;
  for (size_t *at = sequence->expected; at < sequence->expected + NG_MAX_SNAPSHOTS; at++)
    if (*at && *at + model_of(sequence)->rewind.slack < end && *at + rows <= end &&
        (!due || *at < *due))
      due = at;
  return end > model_of(sequence)->rewind.lasting ? due : NULL;
}

/* Feeds the logged tokens from where the model's state is up to `end`. */
static int feed_logged(struct ng_sequence *sequence, size_t end, float *logits, size_t rows,
                       bool is_prompt) {
  const struct ng_machine *machine = &sequence->session->machine;
  size_t start = sequence->computed.position;
  int32_t *ids = NULL;
  int status = NG_OK;
  find_logged(sequence, start, &ids);
  NG_ASSERT(start + rows <= end && end <= start + find_logged(sequence, start, &(int32_t *){NULL}));
  machine->state->position = (uint32_t)start;
  if (is_prompt)
    status = ng_feed_batches(sequence->session, machine, ids, end - start, rows);
  else if (start < end)
    ng_run_pass(machine, ids, end - start, logits, rows);
  NG_ASSERT(status || machine->state->position == end);
  sequence->prefilled += is_prompt ? machine->state->position - start : 0;
  note_computed(sequence);
  return status;
}

/* Runs the model from where it can resume up to the cursor, and keeps the last `rows` rows. On the
 * way it takes the snapshots that are due. Without the memory for one, going back takes longer. */
static int compute(struct ng_sequence *sequence, float *logits, size_t rows, bool is_prompt) {
  size_t end = cursor_of(sequence)->position;
  int status = NG_OK;
  rewind_state(sequence);
  for (size_t *due; !status && (due = find_due(sequence, end, rows)); *due = 0) {
    if (*due > sequence->computed.position)
      status = feed_logged(sequence, *due, NULL, 0, is_prompt);
    if (!status)
      copy_state(sequence, (enum ng_snapshot)(due - sequence->expected),
                 *due > sequence->earliest ? *due : sequence->earliest);
  }
  if (!status)
    status = feed_logged(sequence, end, logits, rows, is_prompt);
  cursor_of(sequence)->position = (uint32_t)end;
  sequence->first_row = end + 1 - rows;
  sequence->rows = logits ? 0 : rows;
  return status;
}

bool ng_snapshot(struct ng_sequence *sequence, enum ng_snapshot which) {
  NG_ASSERT(which != NG_SINK_SNAPSHOT ||
            cursor_of(sequence)->position == cursor_of(sequence)->sink);
  compute(sequence, NULL, 0, false);
  return copy_state(sequence, which, sequence->computed.position);
}

/* A saved sequence is this header, the ids, and the model's state at the position `computed`. */
struct saved_header {
  struct ng_cursor cursor;
  uint32_t id_count, computed;
};

size_t ng_count_saved_ids(const struct ng_sequence *sequence) {
  const struct ng_cursor *cursor = cursor_of(sequence);
  bool all = cursor->position <= model_of(sequence)->description.context && !sequence->dropped;
  return all ? cursor->position : smaller(cursor->position, cursor->sink);
}

void ng_write_sequence(struct ng_sequence *sequence, bool rewindable, struct ng_buffer *out) {
  const struct ng_rewind_limits *limits = &model_of(sequence)->rewind;
  struct saved_header header = {*cursor_of(sequence), .computed = cursor_of(sequence)->position};
  if (rewindable && !limits->recurrent &&
      limits->lasting < model_of(sequence)->description.context &&
      header.computed >= limits->lasting)
    header.computed -= (uint32_t)smaller(header.computed, REWRITTEN_TOKENS);
  if (header.computed) {
    ng_seek(sequence, header.computed);
    compute(sequence, NULL, 0, false);
    ng_seek(sequence, header.cursor.position);
  }
  header.id_count = (uint32_t)ng_count_saved_ids(sequence);
  ng_buffer_append(out, &header, sizeof header);
  ng_buffer_append(out, sequence->log.data, header.id_count * sizeof(int32_t));
  append_saved(sequence, (struct extent){header.cursor.sink, header.computed, true}, out);
}

/* Whether this model could have written the header. */
static bool is_possible(const struct ng_sequence *sequence, const struct saved_header *header) {
  const ng_description *model = &model_of(sequence)->description;
  const struct ng_cursor *cursor = &header->cursor;
  if (header->id_count > model->context || cursor->sink > model->max_prefix ||
      header->computed > cursor->position ||
      (cursor->head && (cursor->head != NG_HEAD_CONFIDENCE || !model->has_confidence)))
    return false;
  return header->id_count == cursor->position ||
         (model->endless && header->id_count == cursor->sink && cursor->sink < cursor->position &&
          header->computed == cursor->position && cursor->position <= INT32_MAX);
}

bool ng_read_sequence(struct ng_sequence *sequence, const char *bytes, size_t size) {
  struct saved_header header = {0};
  memcpy(&header, bytes, smaller(size, sizeof header));
  size_t id_bytes = header.id_count * sizeof(int32_t), start = sizeof header + id_bytes;
  struct extent extent = {header.cursor.sink, header.computed, true};
  if (!is_possible(sequence, &header) ||
      size != start + copy_saved(sequence, extent, NULL, false) ||
      !ng_are_ids(bytes + sizeof header, header.id_count))
    return false;
  copy_saved(sequence, extent, (char *)bytes + start, false);
  ng_buffer_clear(&sequence->log);
  ng_buffer_append(&sequence->log, bytes + sizeof header, id_bytes);
  for (size_t i = 0; i < NG_MAX_SNAPSHOTS; i++)
    ng_buffer_clear(&sequence->snapshots[i]);
  *cursor_of(sequence) = sequence->computed = header.cursor;
  sequence->computed.position = header.computed;
  sequence->dropped = header.cursor.position - header.id_count;
  sequence->earliest = header.computed < model_of(sequence)->rewind.lasting ? 0 : header.computed;
  sequence->rows = 0;
  sequence->revision++;
  return true;
}

static enum ng_baked_part baked_part(const struct ng_sequence *sequence) {
  return ng_is_draft(sequence->session) ? NG_BAKED_DRAFT_STATE : NG_BAKED_STATE;
}

void ng_bake_prefix(struct ng_sequence *sequence, struct ng_buffer *parts) {
  const struct ng_buffer *ids = &sequence->log;
  NG_ASSERT(sequence->computed.position == ng_count(ids));
  if (!ng_is_draft(sequence->session))
    ng_buffer_append(&parts[NG_BAKED_IDS], ids->data, ids->size);
  if (!ids->size)
    return;
  ng_seek(sequence, ng_count(ids));
  ng_write_sequence(sequence, false, &parts[baked_part(sequence)]);
}

/* Loads the state that was computed at build time, and returns whether it did. It does so only at
 * position 0, if `ids` start with the baked prefix, and if that prefix is longer than the `cached`
 * tokens that the KV cache could supply anyway. */
static bool load_baked(struct ng_sequence *sequence, const int32_t *ids, size_t count,
                       size_t cached) {
  size_t bytes = 0, size = 0;
  const int32_t *baked = ng_baked(NG_BAKED_IDS, &bytes);
  const char *state = ng_baked(baked_part(sequence), &size);
  const struct ng_cursor *theirs = (const void *)state, *ours = cursor_of(sequence);
  if (ours->position || bytes <= cached * sizeof *ids || bytes > count * sizeof *ids ||
      theirs->sink != ours->sink || theirs->head != ours->head || memcmp(baked, ids, bytes) != 0)
    return false;
  return ng_read_sequence(sequence, state, size);
}

/* As ng_extend. Returns the position at which the ids part from the logged ones, or 0 if one of the
 * two ends first. */
static size_t extend(struct ng_sequence *sequence, const int32_t *ids, size_t count) {
  const struct ng_buffer *snapshot = NULL;
  int32_t *logged = NULL;
  size_t start = cursor_of(sequence)->position, same = 0;
  size_t most = smaller(count, find_logged(sequence, start, &logged));
  while (same < most && logged[same] == ids[same])
    same++;
  size_t parting = same < most ? start + same : 0;
  if (load_baked(sequence, ids, count, find_resumption(sequence, start + same, &snapshot)))
    same = cursor_of(sequence)->position;
  ng_seek(sequence, start + same);
  append(sequence, ids + same, count - same);
  return parting;
}

void ng_extend(struct ng_sequence *sequence, const int32_t *ids, size_t count) {
  extend(sequence, ids, count);
}

/* Plans a snapshot at each position where the next prompt is likely to differ from this one: where
 * this one differed from the last; a little before its end, for another question on the same text;
 * and at its end, since many templates rewrite an answer. */
static void expect_next_prompt(struct ng_sequence *sequence, size_t parting) {
  size_t end = cursor_of(sequence)->position, question = end - smaller(end, WIDE_SPACING / 2);
  expect(sequence, NG_PARTING_SNAPSHOT, parting, LEAST_SPACING);
  expect(sequence, NG_RECENT_SNAPSHOT, question - question % WIDE_SPACING, WIDE_SPACING);
  expect(sequence, NG_PROMPT_SNAPSHOT, end - smaller(end, REWRITTEN_TOKENS), LEAST_SPACING);
}

int ng_prefill(struct ng_sequence *sequence, const int32_t *ids, size_t count, bool keep) {
  size_t start = cursor_of(sequence)->position;
  size_t parting = extend(sequence, ids, count - keep);
  /* The KV cache does not hold final hidden states, so a token whose logits are wanted is computed
   * even if it is cached. */
  append(sequence, ids + count - keep, keep);
  expect_next_prompt(sequence, parting);
  int status = compute(sequence, NULL, keep, true);
  if (status)
    ng_seek(sequence, ng_can_seek(sequence, start) ? start : 0);
  return status;
}

static void append_pending(struct ng_sequence *sequence) {
  append(sequence, sequence->pending.data, ng_count(&sequence->pending));
  ng_buffer_clear(&sequence->pending);
}

void ng_advance(struct ng_sequence *sequence, const int32_t *ids, size_t count, float *logits,
                size_t rows) {
  append_pending(sequence);
  append(sequence, ids, count);
  compute(sequence, logits, rows, false);
}

size_t ng_feed_drafts(struct ng_sequence *sequence, const int32_t *drafts, size_t count) {
  NG_ASSERT(sequence->pending.size && count < model_of(sequence)->kept);
  append_pending(sequence);
  size_t end = cursor_of(sequence)->position, certain = end - sequence->computed.position;
  if (count && model_of(sequence)->rewind.recurrent &&
      (certain + count > model_of(sequence)->rewind.slack ||
       !copy_state(sequence, NG_RECENT_SNAPSHOT, end - certain)))
    count = 0; /* it could not go back to before a rejected draft */
  expect(sequence, NG_RECENT_SNAPSHOT, end - 1, WIDE_SPACING);
  append(sequence, drafts, count);
  compute(sequence, NULL, 1 + count, false);
  ng_seek(sequence, end);
  sequence->rows = 1 + count;
  return certain;
}

bool ng_accept_drafts(struct ng_sequence *sequence) {
  struct ng_buffer *pending = &sequence->pending;
  size_t position = cursor_of(sequence)->position;
  int32_t *drafts = NULL;
  find_logged(sequence, position, &drafts);
  if (!sequence->rows || position + ng_count(pending) >= sequence->first_row + sequence->rows ||
      memcmp(pending->data, drafts, pending->size) != 0)
    return false;
  cursor_of(sequence)->position += (uint32_t)ng_count(pending);
  ng_buffer_clear(pending);
  return true;
}

size_t ng_next_row(const struct ng_sequence *sequence) {
  return sequence->rows ? cursor_of(sequence)->position - sequence->first_row : 0;
}

void ng_copy_ids(const struct ng_sequence *sequence, struct ng_buffer *ids) {
  const struct ng_cursor *cursor = cursor_of(sequence);
  size_t count =
      smaller(cursor->position, model_of(sequence)->description.endless ? cursor->sink : SIZE_MAX);
  ng_buffer_append(ids, sequence->log.data, count * sizeof(int32_t));
}

void ng_set_interrupt(ng_session *session, int (*interrupt)(void *user), void *user) {
  session->interrupt = interrupt;
  session->interrupt_user = user;
}

int ng_feed_batches(ng_session *session, const struct ng_machine *machine, const int32_t *ids,
                    size_t count, bool keep) {
  size_t most = session->interrupt ? BATCH_PER_THREAD * ng_pass_threads(machine) : count;
  for (size_t batch = 0; count; ids += batch, count -= batch) {
    if (session->interrupt && session->interrupt(session->interrupt_user))
      return ng_fail(session, NG_INTERRUPTED, "interrupted");
    batch = count < most ? count : most;
    ng_run_pass(machine, ids, batch, NULL, keep && batch == count);
  }
  return NG_OK;
}

bool ng_are_ids(const void *bytes, size_t count) {
  uint32_t id = 0;
  for (size_t i = 0; i < count && id < ng_model.description.vocabulary; i++)
    memcpy(&id, (const char *)bytes + i * sizeof id, sizeof id);
  return id < ng_model.description.vocabulary;
}

int ng_check_ids(ng_session *session, const int32_t *ids, size_t count) {
  size_t vocabulary = ng_model.description.vocabulary;
  if (count && !ids)
    return ng_fail(session, NG_BAD_ARGUMENT, "the ids are NULL");
  for (size_t i = 0; i < count; i++)
    if ((size_t)ids[i] >= vocabulary)
      return ng_fail(session, NG_BAD_ARGUMENT, "id %ld is outside the vocabulary of %zu",
                     (long)ids[i], vocabulary);
  return NG_OK;
}
