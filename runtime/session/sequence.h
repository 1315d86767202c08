/* A language model's sequence of tokens, and the only code that moves its cursor.
 *
 * The sequence logs the id of each token that it has fed. Going back is therefore one operation for
 * every kind of model: ng_seek sets the position, and does nothing else. The next forward pass puts
 * the model's state back to the nearest earlier point that it can resume from, and reads the logged
 * tokens from there again. That point depends on the kind of state (see struct ng_rewind_limits):
 *
 *   a whole KV cache    any position, since entries past the cursor are never read;
 *   a ring buffer       any recent position, and else the last one at which a snapshot of the ring
 *                       buffers was taken, or at which a convolution's inputs were saved;
 *   a recurrent state   a position at which a snapshot was taken. Only Needle has one: the inputs
 *                       of its convolutions, and the running sums of its embedding and confidence
 *                       heads. DeltaNet's state is kept in a ring buffer.
 *
 * Tokens past the cursor stay in the log until others replace them, so a prompt that starts as an
 * earlier one did is not computed again. This is prefix caching. */
#ifndef NG_SEQUENCE_H
#define NG_SEQUENCE_H

#include "session.h"

/* The indices of a sequence's snapshots. A model that copies its ring buffers has no attention
 * sink, so the first index serves two purposes. */
enum ng_snapshot {
  NG_SINK_SNAPSHOT,                       /* at the end of a recurrent model's attention sink */
  NG_PARTING_SNAPSHOT = NG_SINK_SNAPSHOT, /* where a prompt last differed from the one before */
  NG_RECENT_SNAPSHOT,                     /* near the cursor */
  NG_PROMPT_SNAPSHOT                      /* near the end of the last prompt */
};

/* Every buffer of ids holds int32_t. */
struct ng_sequence {
  ng_session *session;
  struct ng_buffer pending; /* tokens that follow the cursor, to be fed with the next pass */
  /* The id at each position. An endless sequence has dropped `dropped` ids that follow its sink. */
  struct ng_buffer log;
  size_t dropped;
  struct ng_cursor computed; /* where the last forward pass left the model's state */
  size_t earliest;           /* the lowest position that the ring buffers can still resume from */
  /* Each is empty, or has a cursor and what a rewind to it cannot find in the caches. */
  struct ng_buffer snapshots[NG_MAX_SNAPSHOTS];
  size_t expected[NG_MAX_SNAPSHOTS]; /* where each is yet to be taken, or 0; see ng_expect_return */
  /* The last pass kept `rows` final hidden states, of which the first predicts the token at the
   * position `first_row`. */
  size_t first_row, rows;
  size_t prefilled; /* counts the tokens that ng_prefill had to compute */
  size_t revision;  /* counts the changes of the log and the state */
};

static inline size_t ng_count(const struct ng_buffer *ids) {
  return ids->size / sizeof(int32_t);
}

static inline void ng_add_id(struct ng_buffer *ids, int32_t id) {
  ng_buffer_append(ids, &id, sizeof id);
}

/* Allocates the whole log, so that feeding cannot fail. Returns false if memory has run out. */
bool ng_open_sequence(struct ng_sequence *sequence, ng_session *session);
void ng_close_sequence(struct ng_sequence *sequence);

/* Moves the cursor to a logged position, backwards or forwards. A sequence that is not endless can
 * seek to any of them, and an endless one to those for which ng_can_seek is true. */
void ng_seek(struct ng_sequence *sequence, size_t position);
bool ng_can_seek(const struct ng_sequence *sequence, size_t position);

/* How many of the tokens before the cursor the next pass will not have to compute. Only a program
 * with a draft model has this. */
size_t ng_count_cached(const struct ng_sequence *sequence);

/* Seeks back to `position`, and drops the tokens past it from the log, so that they are computed
 * again even if they return. Only a program with a draft model has this. */
void ng_cut_sequence(struct ng_sequence *sequence, size_t position);

/* Seeks to position 0, and starts a sequence with this attention sink and this ng_head. */
void ng_restart(struct ng_sequence *sequence, size_t sink, uint32_t head);

/* Lets a recurrent model seek back to the cursor's position: for good if that is the end of the
 * sink, and else for the next ng_model.rewind.slack tokens. Returns false if memory has run out. */
bool ng_snapshot(struct ng_sequence *sequence, enum ng_snapshot which);

/* Says that the sequence may well seek back to `position`. If the model copies its ring buffers, it
 * takes a snapshot there, but only once a pass is about to overwrite that position. */
void ng_expect_return(struct ng_sequence *sequence, enum ng_snapshot which, size_t position);

/* Moves the cursor past these tokens without a forward pass. Those that the cache lacks, and that
 * were not baked, are computed with the next pass. */
void ng_extend(struct ng_sequence *sequence, const int32_t *ids, size_t count);

/* Feeds a prompt, skipping what is cached, and keeps the row of its last token if `keep` is set.
 * It returns NG_INTERRUPTED if the session's interrupt asks for that. The cursor is then where it
 * was, or at 0 if an endless sequence cannot go back there. */
int ng_prefill(struct ng_sequence *sequence, const int32_t *ids, size_t count, bool keep);

/* Feeds the pending tokens and then these, whatever is cached. `logits` and `rows` are as for the
 * kernels' `feed`. Afterwards the model's state is at the cursor, even if `count` is 0. */
void ng_advance(struct ng_sequence *sequence, const int32_t *ids, size_t count, float *logits,
                size_t rows);

/* Speculative decoding. Feeds the pending tokens and up to `count` draft tokens in one pass, and
 * keeps a row for the last pending token and for each draft. The cursor ends before the drafts.
 * Returns how many tokens the pass computed besides the drafts: the pending ones, and any that were
 * computed again after a seek. */
size_t ng_feed_drafts(struct ng_sequence *sequence, const int32_t *drafts, size_t count);

/* If the pending tokens are the next drafts of the last pass, moves the cursor past them. */
bool ng_accept_drafts(struct ng_sequence *sequence);

/* Which of the kept rows gives the logits of the next token. No token may be pending. */
size_t ng_next_row(const struct ng_sequence *sequence);

/* Appends the logged ids before the cursor to `ids`; of an endless sequence, only the sink's. */
void ng_copy_ids(const struct ng_sequence *sequence, struct ng_buffer *ids);

/* Appends the sequence up to the cursor to `out`, without its pending tokens. The bytes depend only
 * on the model and the tokens, and not on the target or on what the session did before. With
 * `rewindable`, whoever reads them can also seek back by a few tokens at little cost. */
void ng_write_sequence(struct ng_sequence *sequence, bool rewindable, struct ng_buffer *out);

/* How many ids ng_write_sequence writes, from the start of the log. That is all before the cursor,
 * or only the sink's once an endless sequence has passed the size of the context. */
size_t ng_count_saved_ids(const struct ng_sequence *sequence);

/* Replaces the sequence by one that ng_write_sequence wrote for the same model. If the bytes are
 * not such a sequence, it changes nothing and returns false. */
bool ng_read_sequence(struct ng_sequence *sequence, const char *bytes, size_t size);

/* Appends the log and the model's state after it to the parts of baked.bin. */
void ng_bake_prefix(struct ng_sequence *sequence, struct ng_buffer *parts);

/* Feeds these tokens in batches to `machine`, which is the session's own model state or a spare
 * one, and asks the session's interrupt before each batch. */
int ng_feed_batches(ng_session *session, const struct ng_machine *machine, const int32_t *ids,
                    size_t count, bool keep);

/* These check that ids are within the vocabulary. The first needs no alignment, and the second
 * returns a status. */
bool ng_are_ids(const void *bytes, size_t count);
int ng_check_ids(ng_session *session, const int32_t *ids, size_t count);

#endif
