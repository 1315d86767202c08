/* The inside of a session. session.c has what every model needs; the part for the model's kind,
 * text.c or attention.c, supplies the three ng_part functions. */
#ifndef NG_SESSION_H
#define NG_SESSION_H

#include "interface.h"

#include <stdbool.h>

struct ng_session {
  struct ng_machine machine;
  void *memory; /* holds the machine's state and work */
  struct ng_part *part;
  char error[200];
};

bool ng_part_open(ng_session *session);
void ng_part_reset(ng_session *session);
void ng_part_close(ng_session *session);

/* Records the message for ng_error, and returns `status`. */
int ng_fail(ng_session *session, int status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* NG_OK if the cache has room for `count` more tokens. */
int ng_check_room(ng_session *session, size_t count);

#endif
