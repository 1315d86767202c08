/* attention TOKENS POSITIONS...: times the attention of a single generated layer, for gqa.py. For
 * each of POSITIONS it prints, as JSON, the microseconds that one token takes with that many
 * positions in the KV cache. With GENERIC defined it also times generic.c. Computing a long KV
 * cache would take minutes, so it is filled with arbitrary values. */
#include "../support/check.h"
#include "public.h"
#include "runtime/session/session.h"
#include "runtime/support/system.h"

enum { WIDTH = 768 };

double time_generic(model_session *session, const float *input, size_t position, size_t tokens);

int main(int count, char **arguments) {
  static float input[WIDTH], output[WIDTH];
  model_session *session = model_open(1, NULL);
  CHECK(session && count > 2);
  size_t tokens = strtoul(arguments[1], NULL, 10), head = model_model.caches->offset;
  uint16_t *halves = (uint16_t *)((char *)session->machine.state + head);
  for (size_t i = 0; tokens > 1 && i < (model_model.state_bytes - head) / 2; i++)
    halves[i] = (uint16_t)(0x3000 | (i * 40503 & 0x87FF));
  for (size_t i = 0; i < WIDTH; i++)
    input[i] = (float)(i % 7) - 3;
  for (int i = 2; i < count; i++) {
    double seconds[16] = {0};
    size_t position = strtoul(arguments[i], NULL, 10),
           repeats = tokens > 1 ? tokens / position + 3 : 1, part = 0;
    model_profile(session, seconds);
    for (size_t k = 0; k < repeats; k++) {
      session->machine.state->position = (uint32_t)position - 1;
      CHECK(model_attend(session, input, output, 1) == 0);
    }
    while (strcmp(model_describe()->costs[part].part, "attention") != 0)
      part++;
    printf("%s%f", i == 2 ? "[" : ",", seconds[part] * 1e6 / (double)repeats);
#ifdef GENERIC
    printf(",%f", time_generic(session, input, position - 1, repeats) * 1e6);
#endif
    model_profile(session, NULL);
  }
  puts("]");
  model_close(session);
  return 0;
}
