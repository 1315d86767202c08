/* Checks that a session survives fork, although the child has none of its worker threads. The child
 * and then the parent continue the same conversation and print their answers, which must be
 * equal. */
#define _POSIX_C_SOURCE 200809L
#include "../support/check.h"
#include "model.h"

#include <sys/wait.h>
#include <unistd.h>

static void answer_and_close(model_session *session) {
  model_answer answer;
  CHECK(model_chat(session, "Set a timer for 5 minutes", NULL, &answer) == 0);
  printf("%d %s\n", model_threads(session), answer.text);
  CHECK(fflush(stdout) == 0);
  model_close(session);
}

int main(void) {
  model_session *session = model_open(3, NULL);
  CHECK(session && model_chat(session, "Turn on the kitchen light", NULL, NULL) == 0);
  sleep(1); /* for the workers to wait on their lock */
  pid_t child = fork();
  int status = 0;
  CHECK(!child || (waitpid(child, &status, 0) == child && status == 0));
  alarm(60);
  answer_and_close(session);
  return 0;
}
