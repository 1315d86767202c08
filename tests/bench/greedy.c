/* greedy THREADS: needlegen's side of the protocol that worker.py describes. It prefills each
 * prompt and decodes greedily, through the public C interface alone, and prints both rates. */
#include "../support/check.h"
#include "clock.h"
#include "model.h"

enum { MAX_PROMPT = 4096, MAX_LINE = 8 * MAX_PROMPT };

/* A stop token ends an answer, so a full stop takes the text up again until there are enough. Each
 * position that is added costs one forward pass and one sample. */
static double decode_rate(model_session *session, size_t tokens) {
  size_t end = model_position(session) + tokens;
  double start = now();
  while (model_position(session) < end) {
    model_options options = {.max_tokens = end - model_position(session)};
    CHECK(model_continue(session, ".", &options, NULL) == 0);
  }
  CHECK(model_position(session) == end);
  return (double)tokens / (now() - start);
}

int main(int argument_count, char **arguments) {
  static char line[MAX_LINE];
  static int32_t prompt[MAX_PROMPT];
  CHECK(argument_count == 2);
  model_session *session = model_open((int)strtol(arguments[1], NULL, 10), NULL);
  float *logits = calloc(model_describe()->vocabulary, sizeof *logits);
  CHECK(session && logits);
  /* The peers run without speculative decoding, and a model with random weights repeats itself so
   * much that drafts would flatter it. */
  model_set_speculation(session, 0);
  while (fgets(line, sizeof line, stdin)) {
    char *rest = NULL;
    size_t tokens = strtoul(line, &rest, 10), count = 0;
    while (*rest == ' ' && count < MAX_PROMPT)
      prompt[count++] = (int32_t)strtol(rest, &rest, 10);
    CHECK(*rest == '\n');
    model_reset(session);
    double start = now();
    CHECK(model_feed(session, prompt, count, logits, 1) == 0);
    double prefill_rate = (double)count / (now() - start);
    printf("%f %f\n", prefill_rate, decode_rate(session, tokens));
    CHECK(fflush(stdout) == 0);
  }
  free(logits);
  model_close(session);
  return 0;
}
