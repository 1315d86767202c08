/* The inside of a session: its machine, and what the kind of model adds to that. */
#ifndef NG_SESSION_H
#define NG_SESSION_H

#include "../model/interface.h"
#include "../support/buffer.h"

struct ng_session {
  struct ng_machine machine;
  void *memory;                 /* holds the machine's state and work */
  struct ng_cursor *side_state; /* made when a head first reads a sequence of its own */
  void *side_memory;
  struct ng_conversation *conversation; /* of a language model */
  size_t shared_rows; /* that it may keep in a pass with other sessions; 0 while it is alone */

  int (*interrupt)(void *user);
  void *interrupt_user;
  char error[240];
};

/* A program is linked with one: a conversation's, or a lone attention layer's. All but `reset` and
 * `hash` may be NULL. */
extern const struct ng_kind {
  bool (*open)(ng_session *session);
  void (*reset)(ng_session *session);
  void (*close)(ng_session *session);
  uint64_t (*hash)(ng_session *session); /* of what a reset session computes from a fixed input */
  int (*bake)(ng_session *session, struct ng_buffer *parts); /* baked.h's; returns a status */
} ng_kind;

/* Records the message for ng_error, and returns `status`. */
int ng_fail(ng_session *session, int status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

int ng_out_of_memory(ng_session *session);

/* Returns what to free, or NULL. */
void *ng_allocate_state(size_t bytes, struct ng_cursor **state);

/* The most tokens that one call may add to a sequence, and NG_OK if `count` is within that. */
size_t ng_room(const struct ng_cursor *cursor);
int ng_check_room(ng_session *session, const struct ng_cursor *cursor, size_t count);

#endif
