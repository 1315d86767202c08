/* All that the runtime knows of a model. The generated model.c defines it. */
#ifndef NG_INTERFACE_H
#define NG_INTERFACE_H

#include "../api/session.h"
#include "../support/pool.h"

enum ng_head { NG_HEAD_NONE, NG_HEAD_EMBEDDING, NG_HEAD_CONFIDENCE };

/* The most tokens of one pass whose final hidden rows are kept, so that their logits can be read.
 * That is one more than the most draft tokens. */
enum { NG_MAX_KEPT = 16 };

enum { NG_MAX_SNAPSHOTS = 3 }; /* see enum ng_snapshot in session/sequence.h */

/* The first member of the model's state. Zeroing it starts a new sequence. */
struct ng_cursor {
  uint32_t position;
  /* These two are set before the first token. */
  uint32_t sink; /* so many first positions stay in view when the window has passed them */
  /* Which of Needle's embedding and confidence heads (enum ng_head) adds each token to its running
   * sums. The model must have that head. */
  uint32_t head;
};

/* The memory and threads of one session. Both blocks start zeroed, on a cache line. */
struct ng_machine {
  const struct ng_kernels *kernels;
  struct ng_pool *pool;
  double *seconds;          /* for each part, while profiling */
  struct ng_cursor *state;  /* lasts from token to token */
  void *work;               /* lasts for one batch */
  struct ng_member *member; /* not NULL while a batcher runs its passes; see session/batch.h */
  void *final_rows;         /* for a draft layer: those of its model's state; see draft.h */
};

/* The tokens that one sequence adds in a pass that it shares with others. */
struct ng_segment {
  struct ng_cursor *state;
  const int32_t *ids;
  size_t count;
  size_t kept; /* so many of its last rows, at most `count` */
};

/* Where a cache is in the state: so many blocks for each KV head, which fill from the first. */
struct ng_cache {
  size_t offset, heads, blocks;
  size_t block_positions, block_bytes;
  /* If `ring` is not 0, the positions past the sink share a ring buffer of that many blocks, and a
   * token reads only the `reach` positions before its own. */
  size_t ring, reach;
  /* Given a copy of the block that begins at position `start`, zeroes all of it that does not
   * belong to the positions from `first` up to `end`. The copy need not be aligned. */
  void (*mask)(char *block, size_t start, size_t first, size_t end);
};

/* How far a sequence can go back without computing anything again; sequence.c does the rest. Its
 * ring buffers can resume from any position until the sequence passes `lasting`. After that they
 * can go back by up to `slack` positions, or to any multiple of the interval `restarts`. */
struct ng_rewind_limits {
  size_t lasting, slack, restarts;
  bool recurrent;    /* the fields that precede the caches depend on all earlier tokens */
  bool copies_rings; /* snapshots of the ring buffers are worth their memory, to go back further */
};

struct ng_model {
  ng_description description;
  size_t state_bytes;
  size_t work_bytes;
  const struct ng_cache *caches; /* these are the last fields of the state */
  size_t cache_count;
  struct ng_rewind_limits rewind;
  size_t kept; /* the most rows that `feed` keeps, up to NG_MAX_KEPT */
};

extern const struct ng_model ng_model;

/* The model's arithmetic, for one instruction set. Arguments have been checked. */
struct ng_kernels {
  const char *name;
  /* A lone attention layer has only this one, which does what ng_attend does. False if a key or a
   * value is past the cache's range. */
  bool (*attend)(const struct ng_machine *machine, const float *input, float *output,
                 size_t tokens);
  /* As ng_feed. If `logits` is NULL, it keeps the final hidden rows of the last `rows` tokens, at
   * most ng_model.kept, in the machine's work memory until it is next called. */
  void (*feed)(const struct ng_machine *machine, const int32_t *ids, size_t count, float *logits,
               size_t rows);
  /* One pass over the weights for `count` segments, each of which gets the bits that `feed` would
   * give it alone. In all they have at most 64 tokens, and keep at most ng_model.kept rows, in
   * order. The machine's own state is not used. NULL on a microcontroller. */
  void (*feed_together)(const struct ng_machine *machine, const struct ng_segment *segments,
                        size_t count);
  /* For `count` kept rows from `first` on: `likeliest` of each one's logits. If `allowed` is not
   * NULL, only among the ids with bit id % 32 of allowed[id / 32] set, and -1 if there is none. */
  void (*best)(const struct ng_machine *machine, size_t first, size_t count,
               const uint32_t *allowed, int32_t *ids);
  /* Their logits, as `feed` would have written them. */
  void (*logits)(const struct ng_machine *machine, size_t first, size_t count, float *out);
  /* The first of the highest logits, and the probability of one. */
  int32_t (*likeliest)(const float *logits);
  float (*probability)(const float *logits, int32_t id);
  /* The output of the cursor's head, after at least one token. */
  void (*read_head)(const struct ng_cursor *state, float *out);
};

/* The best that this CPU runs; or NULL, and what it lacks. */
const struct ng_kernels *ng_model_kernels(const char **problem);

#endif
