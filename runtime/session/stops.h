/* The search for a query's stop strings.
 *
 * They are sought in an answer as its tokens spell it, so a chat's special tokens count although
 * they are no part of its text. Only the end of the answer that may still become a stop string is
 * kept, with a flag for each byte that tells whether it is in the text. */
#ifndef NG_STOPS_H
#define NG_STOPS_H

#include "../api/query.h"
#include "../support/buffer.h"

struct ng_stops {
  struct ng_buffer tail, in_text;
  size_t searched; /* the bytes of the text that have been searched */
  size_t clear;    /* the bytes of the text that are known to come before any stop string */
  bool found;      /* a stop string is complete, and starts at `clear` */
};

/* Forgets any partial match, and has the search go on after `size` bytes of the text. */
void ng_restart_stops(struct ng_stops *stops, size_t size);

/* Searches what is new in the first `size` bytes of the text, followed by the spelling of a special
 * token if `special_size` is not 0. Updates `clear` and `found`. */
void ng_find_stop(struct ng_stops *stops, const ng_query *query, const char *text, size_t size,
                  const char *special, size_t special_size);

/* Whether this is an added token, such as </think>, that a stop string spells exactly. */
bool ng_is_stop_string(const ng_query *query, int32_t id);

#endif
