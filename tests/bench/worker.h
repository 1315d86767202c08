/* The requests and replies of the protocol that worker.py describes, for workers in C. */
#ifndef BENCH_WORKER_H
#define BENCH_WORKER_H

#include "../support/check.h"

#include <stdbool.h>
#include <stdint.h>

enum { MAX_PROMPT = 4096, MAX_LINE = 8 * MAX_PROMPT };

struct request {
  size_t tokens, count; /* to decode, and of the prompt */
  int32_t prompt[MAX_PROMPT];
};

static inline bool read_request(struct request *request) {
  static char line[MAX_LINE];
  if (!fgets(line, sizeof line, stdin))
    return false;
  char *rest = NULL;
  request->tokens = strtoul(line, &rest, 10);
  for (request->count = 0; *rest == ' ' && request->count < MAX_PROMPT; request->count++)
    request->prompt[request->count] = (int32_t)strtol(rest, &rest, 10);
  CHECK(*rest == '\n');
  return true;
}

static inline void reply(double prefill_rate, double decode_rate) {
  printf("%f %f\n", prefill_rate, decode_rate);
  CHECK(fflush(stdout) == 0);
}

#endif
