/* Streams one answer from a model named "model", built with `outputs: [static]`:
 *
 *     clang chat.c -Iout/model out/model/libmodel.a -pthread -o chat && ./chat "Hello" */
#include "model.h"

#include <stdio.h>

static int print(const char *text, size_t size, void *stream) {
  return fwrite(text, 1, size, stream) != size;
}

int main(int count, char **arguments) {
  const char *error = "usage: chat TEXT";
  model_session *session = count == 2 ? model_open(0, &error) : NULL;
  if (!session) {
    fprintf(stderr, "%s\n", error);
    return 1;
  }
  model_options options = {.max_tokens = 256, .callback = print, .user = stdout};
  int status = model_chat(session, arguments[1], &options, NULL);
  if (status)
    fprintf(stderr, "%s\n", model_error(session));
  putchar('\n');
  model_close(session);
  return status != 0;
}
