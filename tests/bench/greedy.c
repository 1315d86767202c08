/* greedy THREADS: needlegen's side of the protocol that worker.py describes. It prefills each
 * prompt and decodes greedily, through the public C interface alone, and prints both rates. */
#include "clock.h"
#include "model.h"
#include "worker.h"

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
  static struct request request;
  CHECK(argument_count == 2);
  model_session *session = model_open((int)strtol(arguments[1], NULL, 10), NULL);
  float *logits = calloc(model_describe()->vocabulary, sizeof *logits);
  CHECK(session && logits);
  /* The peers run without speculative decoding, and a model with random weights repeats itself so
   * much that drafts would flatter it. */
  model_set_speculation(session, 0);
  while (read_request(&request)) {
    model_reset(session);
    double start = now();
    CHECK(model_feed(session, request.prompt, request.count, logits, 1) == 0);
    double prefill_rate = (double)request.count / (now() - start);
    reply(prefill_rate, decode_rate(session, request.tokens));
  }
  free(logits);
  model_close(session);
  return 0;
}
