/* calls TOOLS REQUEST [TOKENS]: times tool calling, for cactus.py. Without TOKENS it prints the
 * time of a token of constrained decoding divided by the time of a bare forward pass. With TOKENS
 * it prints the seconds from opening a session to the end of an answer of that length, with the
 * baked tools. */
#include "../support/check.h"
#include "clock.h"
#include "model.h"

enum { TOKENS = 700, SETTLED = 300 }; /* past any thinking, and with the window full */

static model_session *plain;
static float *logits;
static double constrained, alone;

/* The two kinds of token take turns, so that a change in the machine's load falls on both alike. */
static int take_turn(const char *text, size_t size, void *user) {
  static int32_t count;
  static double last;
  double start = now();
  (void)text, (void)size, (void)user;
  CHECK(model_feed(plain, &count, 1, logits, 1) == 0);
  double end = now();
  if (++count > SETTLED)
    constrained += start - last, alone += end - start;
  last = end;
  return 0;
}

int main(int argument_count, char **arguments) {
  double start = now();
  model_session *session = model_open(1, NULL);
  model_options options = {.must_call = 1};
  model_answer answer;
  CHECK(session && argument_count > 2);
  if (argument_count > 3) {
    options.max_tokens = strtoul(arguments[3], NULL, 10);
    CHECK(model_chat(session, arguments[2], &options, &answer) == 0 &&
          answer.count >= options.max_tokens);
    printf("%f\n", now() - start);
    return 0;
  }
  CHECK((plain = model_open(1, NULL)));
  CHECK((logits = calloc(model_describe()->vocabulary, sizeof *logits)));
  options.max_tokens = 1;
  CHECK(model_set_tools(plain, arguments[1]) == 0 &&
        model_chat(plain, arguments[2], &options, &answer) == 0);
  options = (model_options){TOKENS, .callback = take_turn, .must_call = 1};
  CHECK(model_set_tools(session, arguments[1]) == 0 &&
        model_chat(session, arguments[2], &options, &answer) == 0);
  CHECK(answer.count == TOKENS);
  printf("%f\n", constrained / alone);
  return 0;
}
