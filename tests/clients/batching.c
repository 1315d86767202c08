/* Checks the forward pass of continuous batching. Several sequences are fed random numbers of
 * tokens in one forward pass, and each must get bit for bit the logits and the state that it gets
 * alone. */
#include "../support/check.h"
#include "../support/draw.h"
#include "public.h"
#include "runtime/session/session.h"

#include <string.h>

enum { SEQUENCES = 5, PASSES = 40, LONGEST = 12, MOST_VOCABULARY = 1024 };

static void check_pass(const struct model_machine *machine, model_session **shared,
                       model_session **alone, bool keeps) {
  static float expected[MODEL_MAX_KEPT * MOST_VOCABULARY], logits[MODEL_MAX_KEPT * MOST_VOCABULARY];
  int32_t ids[SEQUENCES][LONGEST];
  struct model_segment segments[SEQUENCES];
  size_t rows = 0, vocabulary = model_describe()->vocabulary;
  CHECK(vocabulary <= MOST_VOCABULARY);
  for (size_t i = 0; i < SEQUENCES; i++) {
    size_t count = draw(i % 2 ? LONGEST + 1 : 3), kept = keeps ? draw(4) : 0;
    segments[i] = (struct model_segment){shared[i]->machine.state, ids[i], count,
                                         kept < count ? kept : count};
    for (size_t t = 0; t < count; t++)
      ids[i][t] = (int32_t)draw(vocabulary);
    machine->kernels->feed(&alone[i]->machine, ids[i], count, expected + rows * vocabulary,
                           segments[i].kept);
    rows += segments[i].kept;
  }
  machine->kernels->feed_together(machine, segments, SEQUENCES);
  if (rows)
    machine->kernels->logits(machine, 0, rows, logits);
  CHECK(memcmp((void *)logits, (void *)expected, rows * vocabulary * sizeof *logits) == 0);
}

int main(void) {
  for (int threads = 1; threads <= 3; threads += 2) {
    model_session *host = model_open(threads, NULL), *shared[SEQUENCES], *alone[SEQUENCES];
    for (size_t i = 0; i < SEQUENCES; i++)
      CHECK(host && (shared[i] = model_open(1, NULL)) && (alone[i] = model_open(1, NULL)));
    for (uint32_t i = 0; model_describe()->has_confidence && i < SEQUENCES; i++)
      *shared[i]->machine.state = *alone[i]->machine.state =
          (struct model_cursor){.sink = 9 * i, .head = i % (MODEL_HEAD_CONFIDENCE + 1)};
    for (size_t pass = 0; pass < PASSES; pass++)
      check_pass(&host->machine, shared, alone, pass % 4);
    for (size_t i = 0; i < SEQUENCES; i++) {
      CHECK(memcmp(shared[i]->machine.state, alone[i]->machine.state, model_model.state_bytes) ==
            0);
      model_close(shared[i]);
      model_close(alone[i]);
    }
    model_close(host);
  }
  puts("alike");
  return 0;
}
