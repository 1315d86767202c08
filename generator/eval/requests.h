/* Whether a model makes the right calls for a file of requests. */
#ifndef EVAL_REQUESTS_H
#define EVAL_REQUESTS_H

#include "library.h"

struct requests {
  ng_request *items;
  struct trial *trials;
  size_t count;
};

/* Fails at the first bad line. Without `has_tools`, each must bring its own. */
struct requests read_requests(const char *path, bool has_tools);

/* Answers them greedily, and prints the score and each miss. */
void score_requests(const struct requests *requests, const struct library *library, bool json);

#endif
