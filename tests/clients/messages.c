/* Reads a JSON list of messages from standard input, passes it to a session, and interrupts the
 * call before the first forward pass. test_messages.py counts this program's instructions, to check
 * that building a prompt takes time in proportion to the number of messages. */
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
