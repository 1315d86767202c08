/* The inside of a session. session.c has what every model needs; the part for the model's kind,
 * text.c or attention.c, supplies the ng_part functions. */
#ifndef NG_SESSION_H
#define NG_SESSION_H

#include "../model/interface.h"
#include "../support/buffer.h"

struct ng_session {
  struct ng_machine machine;
  void *memory;                 /* holds the machine's state and work */
  struct ng_cursor *side_state; /* made when a head first reads a sequence of its own */
  void *side_memory;
  struct ng_part *part;
  char error[240];
};

bool ng_part_open(ng_session *session);
void ng_part_reset(ng_session *session);
void ng_part_close(ng_session *session);

/* Resets the session, and hashes what the model computes from a fixed input. */
uint64_t ng_part_hash(ng_session *session);

/* Fills in those of baked.h's parts that this kind of model has. Returns a status. */
int ng_part_bake(ng_session *session, struct ng_buffer *parts);

/* Records the message for ng_error, and returns `status`. */
int ng_fail(ng_session *session, int status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Returns what to free, or NULL. */
void *ng_allocate_state(size_t bytes, struct ng_cursor **state);

/* The most tokens that one call may add to a sequence, and NG_OK if `count` is within that. */
size_t ng_room(const struct ng_cursor *cursor);
int ng_check_room(ng_session *session, const struct ng_cursor *cursor, size_t count);

#endif
