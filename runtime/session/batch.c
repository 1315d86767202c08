/* The scheduler of continuous batching; see batch.h. There is no scheduler thread. The last slot
 * to arrive plans the pass and runs it, while the others sleep on the batch's lock.
 *
 * A "row" is the final hidden state of one token, which a pass keeps for the LM head. The rows
 * of all slots lie in one buffer, and stay valid until the next pass. */
#include "batch.h"

#include "../support/assert.h"
#include "../support/lock.h"

/* Chunked prefill. A long prompt in a shared pass would stall the slots that are decoding, so
 * while any is, a pass takes only CHUNK_TOKENS of prompts. The cost of attention grows with a
 * token's position, so the chunks are smaller past LATE_POSITION. */
enum { PASS_TOKENS = 64, CHUNK_TOKENS = 16, LATE_CHUNK_TOKENS = 8, LATE_POSITION = 1024 };

/* Past about this many rows in a pass, the cost of each row stops falling. The working slots divide
 * these rows among them for speculative decoding. */
enum { CHEAP_ROWS = 8 };

/* One session of the batch. It is a slot, or else the owner: the session that opened the batch, and
 * on whose threads the passes run. */
struct ng_member {
  struct ng_batch *batch;
  ng_session *session;
  bool working;
  struct ng_segment segment; /* its tokens that are waiting for a forward pass */
  size_t first_row;          /* where its rows start among those of the last pass */
};

struct ng_batch {
  struct ng_lock lock;
  struct ng_machine machine;                  /* the owner's threads and buffers */
  struct ng_member members[NG_MAX_SLOTS + 1]; /* the owner is the first */
  size_t count, working, waiting; /* members: in all, with a request, and with tokens to feed */
  size_t first_served;            /* the member with which the planning of the next pass starts */
  bool running;                   /* a pass is being computed */
  size_t rows;                    /* the number of rows that the last pass kept */
  /* The LM head runs once for all rows, when the first slot asks for its result. */
  bool has_best, has_logits;
  int32_t best[NG_MAX_KEPT];
  float *logits;
};

struct pass {
  struct ng_segment segments[PASS_TOKENS];
  struct ng_member *members[PASS_TOKENS];
  size_t count, tokens, rows;
};

/* Adds up to `most` of a member's tokens to the pass, and returns how many it added. The tokens
 * whose rows the member wants go into one pass together, because the next pass overwrites the
 * rows. */
static size_t add_segment(struct pass *pass, struct ng_member *member, size_t most) {
  struct ng_segment segment = member->segment;
  most = smaller(most, PASS_TOKENS - pass->tokens);
  if (segment.count > most || pass->rows + segment.kept > ng_model.kept) {
    segment.count = smaller(most, segment.count - segment.kept);
    segment.kept = 0;
  }
  if (!segment.count)
    return 0;
  member->first_row = pass->rows;
  pass->members[pass->count] = member;
  pass->segments[pass->count++] = segment;
  pass->tokens += segment.count;
  pass->rows += segment.kept;
  return segment.count;
}

/* Whether the member wants logits after only a few tokens, as opposed to being within a prompt. */
static bool is_decoding(const struct ng_member *member) {
  return member->segment.kept && member->segment.count - member->segment.kept < LATE_CHUNK_TOKENS;
}

/* Chooses the tokens of the next pass. The members that are decoding come first, starting with
 * one that the last pass had no room for, so that none starves. Prompts fill the rest, the one
 * with the fewest tokens left first. */
static void plan_pass(struct ng_batch *batch, struct pass *pass) {
  bool planned[NG_MAX_SLOTS + 1] = {0};
  bool full = false;
  for (size_t i = 0, first_served = batch->first_served; i < batch->count; i++) {
    size_t index = (first_served + i) % batch->count;
    struct ng_member *member = &batch->members[index];
    planned[index] = is_decoding(member);
    if (planned[index] && add_segment(pass, member, PASS_TOKENS) < member->segment.count && !full) {
      batch->first_served = index;
      full = true;
    }
  }
  bool has_decoding = pass->count;
  for (size_t room = has_decoding ? CHUNK_TOKENS : PASS_TOKENS; room;) {
    struct ng_member *next = NULL;
    for (struct ng_member *member = batch->members; member < batch->members + batch->count;
         member++)
      if (member->segment.count && !planned[member - batch->members] &&
          (!next || member->segment.count < next->segment.count))
        next = member;
    if (!next)
      return;
    planned[next - batch->members] = true;
    size_t cost = has_decoding && next->segment.state->position > LATE_POSITION
                      ? CHUNK_TOKENS / LATE_CHUNK_TOKENS
                      : 1;
    room -= cost * add_segment(pass, next, room / cost);
  }
}

/* Runs one pass. The caller holds the lock, which is released during the computation. A member
 * that is working alone feeds all its tokens at once, as a session outside a batch would. */
static void run_pass(struct ng_batch *batch, struct ng_member *leader) {
  struct ng_machine machine = batch->machine;
  struct pass pass = {
      .segments = {leader->segment}, .members = {leader}, 1, .rows = leader->segment.kept};
  bool alone = batch->working == 1;
  if (alone) {
    leader->first_row = 0;
  } else {
    pass.count = pass.rows = 0;
    plan_pass(batch, &pass);
  }
  /* No other slot may still be reading the last pass's rows, and every pass must make progress. */
  NG_ASSERT(!batch->running && batch->waiting == batch->working);
  NG_ASSERT(pass.count && pass.rows <= ng_model.kept && pass.tokens <= PASS_TOKENS);
  batch->running = true;
  ng_unlock(&batch->lock);
  machine.state = pass.segments->state;
  if (alone)
    machine.kernels->feed(&machine, pass.segments->ids, pass.segments->count, NULL,
                          pass.segments->kept);
  else
    machine.kernels->feed_together(&machine, pass.segments, pass.count);
  ng_lock(&batch->lock);
  batch->running = batch->has_best = batch->has_logits = false;
  batch->rows = pass.rows;
  for (size_t i = 0; i < pass.count; i++) {
    struct ng_segment *segment = &pass.members[i]->segment;
    segment->ids += pass.segments[i].count;
    segment->count -= pass.segments[i].count;
    segment->kept = segment->count ? segment->kept : 0;
    batch->waiting -= !segment->count;
  }
  ng_wake_all(&batch->lock);
}

void ng_read_best(const struct ng_machine *machine, size_t first, size_t count,
                  const uint32_t *allowed, int32_t *ids) {
  const struct ng_member *member = machine->member;
  if (!member) {
    machine->kernels->best(machine, first, count, allowed, ids);
    return;
  }
  struct ng_batch *batch = member->batch;
  ng_lock(&batch->lock);
  NG_ASSERT(member->working && !batch->running && member->first_row + first + count <= batch->rows);
  if (allowed) {
    batch->machine.kernels->best(&batch->machine, member->first_row + first, count, allowed, ids);
  } else {
    if (!batch->has_best)
      batch->machine.kernels->best(&batch->machine, 0, batch->rows, NULL, batch->best);
    batch->has_best = true;
    memcpy(ids, batch->best + member->first_row + first, count * sizeof *ids);
  }
  ng_unlock(&batch->lock);
}

void ng_read_logits(const struct ng_machine *machine, size_t first, size_t count, float *out) {
  const struct ng_member *member = machine->member;
  if (!member) {
    machine->kernels->logits(machine, first, count, out);
    return;
  }
  struct ng_batch *batch = member->batch;
  size_t vocabulary = ng_model.description.vocabulary;
  ng_lock(&batch->lock);
  NG_ASSERT(member->working && !batch->running && member->first_row + first + count <= batch->rows);
  if (!batch->has_logits)
    batch->machine.kernels->logits(&batch->machine, 0, batch->rows, batch->logits);
  batch->has_logits = true;
  ng_unlock(&batch->lock);
  memcpy(out, batch->logits + (member->first_row + first) * vocabulary,
         count * vocabulary * sizeof *out);
}

void ng_run_pass(const struct ng_machine *machine, const int32_t *ids, size_t count, float *logits,
                 size_t rows) {
  struct ng_member *member = machine->member;
  if (!member) {
    machine->kernels->feed(machine, ids, count, logits, rows);
    return;
  }
  struct ng_batch *batch = member->batch;
  ng_lock(&batch->lock);
  batch->working += !member->working;
  member->working = true;
  member->segment = (struct ng_segment){machine->state, ids, count, rows};
  batch->waiting++;
  NG_ASSERT(count && batch->waiting <= batch->working && batch->working <= batch->count);
  while (member->segment.count)
    if (batch->running || batch->waiting < batch->working)
      ng_wait(&batch->lock);
    else
      run_pass(batch, member);
  /* The rows that this slot may use in a pass, which is at least one; 0 means no limit. */
  size_t share = smaller(CHEAP_ROWS, ng_model.kept) / batch->working;
  member->session->shared_rows = batch->working == 1 ? 0 : share + !share;
  ng_unlock(&batch->lock);
  if (logits)
    ng_read_logits(machine, 0, rows, logits);
}

#ifdef NG_HAS_DRAFT_MODEL
/* A slot that starts to work after this must wait for the one that is working already. */
struct ng_pool *ng_borrow_pool(const struct ng_machine *machine) {
  const struct ng_member *member = machine->member;
  if (!member)
    return machine->pool;
  ng_lock(&member->batch->lock);
  bool alone = member->working && member->batch->working == 1;
  ng_unlock(&member->batch->lock);
  return alone ? member->batch->machine.pool : NULL;
}
#endif

size_t ng_pass_threads(const struct ng_machine *machine) {
  return ng_pool_threads(machine->member ? machine->member->batch->machine.pool : machine->pool);
}

void ng_rest(ng_session *session) {
  struct ng_member *member = session->machine.member;
  if (!member)
    return;
  ng_lock(&member->batch->lock);
  member->batch->working -= member->working;
  member->working = false;
  session->shared_rows = 0;
  ng_wake_all(&member->batch->lock);
  ng_unlock(&member->batch->lock);
}

static void join(struct ng_batch *batch, ng_session *session) {
  struct ng_member *member = &batch->members[batch->count++];
  *member = (struct ng_member){batch, .session = session};
  session->machine.member = batch->machine.kernels->feed_together ? member : NULL;
}

struct ng_batch *ng_open_batch(ng_session *owner, size_t slots) {
  struct ng_batch *batch = calloc(1, sizeof *batch);
  bool shares = owner->machine.kernels->feed_together;
  const char *error = batch ? NULL : "out of memory";
  if (batch) {
    ng_start_lock(&batch->lock);
    batch->machine = owner->machine;
    batch->logits = malloc(ng_model.kept * ng_model.description.vocabulary * sizeof(float));
    error = batch->logits ? NULL : "out of memory";
    join(batch, owner);
  }
  for (size_t i = 0; !error && i < (shares ? smaller(slots, NG_MAX_SLOTS) : 1); i++) {
    ng_session *session = ng_open(shares ? 1 : ng_threads(owner), &error);
    if (session)
      join(batch, session);
  }
  if (!error)
    return batch;
  ng_close_batch(batch);
  ng_fail(owner, NG_OUT_OF_MEMORY, "%s", error);
  return NULL;
}

void ng_close_batch(struct ng_batch *batch) {
  if (!batch)
    return;
  for (size_t i = 0; i < batch->count; i++) {
    batch->members[i].session->machine.member = NULL;
    if (i)
      ng_close(batch->members[i].session);
  }
  ng_end_lock(&batch->lock);
  NG_FREE(batch->logits, batch);
}

size_t ng_slot_count(const struct ng_batch *batch) {
  return batch->count - 1;
}

ng_session *ng_slot(const struct ng_batch *batch, size_t index) {
  return batch->members[index + 1].session;
}
