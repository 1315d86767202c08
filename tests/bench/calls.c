/* calls TOOLS REQUEST: the time of a token within a grammar, over that of its logits alone.
 * calls TOOLS REQUEST TOKENS: the seconds of a request with the baked tools, from opening a
 * session. */
#include "../c/check.h"
#include "model.h"

#include <time.h>

enum { TOKENS = 700, SETTLED = 300 }; /* past any thinking, and with the window full */

static double times[TOKENS + 1];
static size_t count;

static double now(void) {
  struct timespec time;
  timespec_get(&time, TIME_UTC);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static int note_time(const char *text, size_t size, void *user) {
  (void)text, (void)size, (void)user;
  times[count++] = now();
  return 0;
}

int main(int argument_count, char **arguments) {
  double start = now();
  model_session *session = model_open(1, NULL);
  model_options options = {TOKENS, .callback = note_time, .must_call = 1};
  model_answer answer;
  CHECK(session && argument_count > 2);
  if (argument_count > 3) {
    options.max_tokens = strtoul(arguments[3], NULL, 10);
    CHECK(model_chat(session, arguments[2], &options, &answer) == 0 &&
          answer.count >= options.max_tokens);
    printf("%f\n", now() - start);
    return 0;
  }
  CHECK(model_set_tools(session, arguments[1]) == 0 &&
        model_chat(session, arguments[2], &options, &answer) == 0);
  CHECK(answer.count == TOKENS);
  double constrained = (times[TOKENS] - times[SETTLED]) / (TOKENS - SETTLED);
  float *logits = calloc(model_describe()->vocabulary, sizeof *logits);
  start = now();
  for (int32_t id = SETTLED; id < TOKENS; id++)
    CHECK(model_feed(session, &id, 1, logits, 1) == 0);
  printf("%f\n", constrained / ((now() - start) / (TOKENS - SETTLED)));
  free(logits);
  return 0;
}
