/* Reads a JSON list of messages from standard input, and has a session do all that comes before the
 * model's first pass over them. */
#include "../support/check.h"
#include "model.h"

static int stop(void *user) {
  (void)user;
  return 1;
}

int main(void) {
  static char list[1 << 22];
  model_session *session = model_open(1, NULL);
  CHECK(session && fread(list, 1, sizeof list - 1, stdin) && feof(stdin));
  model_set_interrupt(session, stop, NULL);
  CHECK(model_chat_messages(session, list, NULL, NULL) == MODEL_INTERRUPTED);
  model_close(session);
  return 0;
}
