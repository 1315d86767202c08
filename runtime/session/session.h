/* The private side of a session: the memory and threads that run the model, and the hooks by
 * which a kind of model adds its own state to that. */
#ifndef NG_SESSION_H
#define NG_SESSION_H

#include "../model/interface.h"
#include "../support/buffer.h"

struct ng_session {
  struct ng_machine machine;
  void *memory; /* holds the machine's state and work */
  /* A second state, made when Needle's embedding or confidence head first runs on a sequence of
   * its own, so that the conversation's KV cache is not disturbed. */
  struct ng_cursor *side_state;
  void *side_memory;
  struct ng_conversation *conversation; /* of a language model */
  /* How many rows this slot may keep in a shared pass, which bounds its drafts. It is 0 while no
   * other slot is working. */
  size_t shared_rows;

  int (*interrupt)(void *user);
  void *interrupt_user;
  char error[240];
  const struct ng_model *draft_model; /* NULL, except in the private session that runs that model */
};

/* In a program without a draft model this compiles to nothing. */
static inline bool ng_is_draft(const ng_session *session) {
#ifdef NG_HAS_DRAFT_MODEL
  return session->draft_model;
#else
  (void)session;
  return false;
#endif
}

/* What differs between a language model and a lone attention layer. A program is linked with
 * exactly one definition of this. Every member but `reset` and `hash` may be NULL. */
extern const struct ng_kind {
  bool (*open)(ng_session *session);
  void (*reset)(ng_session *session);
  void (*close)(ng_session *session);
  /* For the self-test: hashes what a freshly reset session computes from a fixed input. */
  uint64_t (*hash)(ng_session *session);
  /* At build time: computes the parts that model/baked.h lists, and returns a status. */
  int (*bake)(ng_session *session, struct ng_buffer *parts);
} ng_kind;

/* Records the message for ng_error, and returns `status`. */
int ng_fail(ng_session *session, int status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

int ng_out_of_memory(ng_session *session);

#define NG_ONLY_EMBEDS "this is an embedding model, so it cannot chat or generate text"

/* Fails if the model has no LM head. In other models' programs it compiles to nothing. */
static inline int ng_check_generates(ng_session *session) {
#ifdef NG_EMBEDS
  return ng_fail(session, NG_UNSUPPORTED, NG_ONLY_EMBEDS);
#else
  (void)session;
  return NG_OK;
#endif
}

/* What an embedding model's self-test compares, in place of a hash of logits. */
uint64_t ng_hash_embedding(ng_session *session, const int32_t *ids, size_t count);

/* Allocates zeroed memory for a state, and stores its start, which is aligned to a cache line.
 * Returns the pointer to free, or NULL if memory has run out. */
void *ng_allocate_state(size_t bytes, struct ng_cursor **state);

/* ng_room returns the most tokens that one call may add to a sequence. ng_check_room fails with
 * NG_CONTEXT_OVERFLOW if `count` is more than that. */
size_t ng_room(const struct ng_cursor *cursor);
int ng_check_room(ng_session *session, const struct ng_cursor *cursor, size_t count);

#endif
