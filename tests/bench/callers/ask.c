/* ask THREADS TOKENS: streams the answer to a line of standard input. */
#include "../../support/check.h"
#include "model.h"

#include <string.h>

static int print(const char *text, size_t size, void *stream) {
  return fwrite(text, 1, size, stream) != size || fflush(stream);
}

int main(int count, char **arguments) {
  static char line[1 << 16];
  CHECK(count == 3);
  model_session *session = model_open((int)strtol(arguments[1], NULL, 10), NULL);
  model_options options = {strtoul(arguments[2], NULL, 10), .callback = print, .user = stdout};
  CHECK(session && fgets(line, sizeof line, stdin));
  line[strcspn(line, "\n")] = 0;
  model_set_speculation(session, 0);
  CHECK(model_chat(session, line, &options, NULL) == 0);
  model_close(session);
  return 0;
}
