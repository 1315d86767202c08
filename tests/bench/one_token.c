/* Computes one token's logits between two calls of `mark`, for vectors.py to count its
 * instructions. It fails unless their hash is EXPECTED, or prints the hash if that is not defined.
 * It needs no clock, input or heap, so it also runs on a bare board. */
#include "../support/check.h"
#include "model.h"

#include <string.h>

enum { DEPTH = 16, MAX_VOCABULARY = 8192 };

__attribute__((noinline)) static void mark(void) {
  __asm__ volatile("");
}

int main(void) {
  static float logits[MAX_VOCABULARY];
  int32_t ids[DEPTH + 1];
  for (int32_t i = 0; i <= DEPTH; i++)
    ids[i] = i;
  model_session *session = model_open(1, NULL);
  CHECK(session && model_describe()->vocabulary <= MAX_VOCABULARY);
  CHECK(model_feed(session, ids, DEPTH, NULL, 0) == 0);
  mark();
  CHECK(model_feed(session, ids + DEPTH, 1, logits, 1) == 0);
  mark();
  uint32_t hash = 0;
  for (size_t i = 0; i < MAX_VOCABULARY; i++) {
    uint32_t bits = 0;
    memcpy(&bits, logits + i, sizeof bits);
    hash = hash * 31 + bits;
  }
#ifdef EXPECTED
  CHECK(hash == EXPECTED);
#else
  printf("%lu\n", (unsigned long)hash);
#endif
  model_close(session);
  return 0;
}
