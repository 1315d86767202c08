/* Stands for a device's own program around a library: writes the logits of the ids from 0 to
 * TOKENS to logits.bin, and prints the answer to REQUEST if there is one. */
#include "../support/check.h"
#include "model.h"

#include <string.h>

int main(void) {
  static float logits[1024];
  const char *error = "";
  size_t vocabulary = model_describe()->vocabulary;
  model_session *session = model_open(0, &error);
  FILE *file = fopen("logits.bin", "wb");
  CHECK(session && file && vocabulary <= 1024);
  CHECK(model_self_test(session) == 0);
  for (int32_t id = 0; id < TOKENS; id++) {
    CHECK(model_feed(session, &id, 1, logits, 1) == 0);
    CHECK(fwrite(logits, sizeof *logits, vocabulary, file) == vocabulary);
  }
  CHECK(fclose(file) == 0);
  CHECK(model_feed(session, &(int32_t){-7}, 1, NULL, 0) == MODEL_BAD_ARGUMENT);
  char message[64];
  snprintf(message, sizeof message, "id -7 is outside the vocabulary of %d", (int)vocabulary);
  CHECK(strcmp(model_error(session), message) == 0);
#ifdef REQUEST
  model_answer answer;
  model_reset(session);
  CHECK(model_chat(session, REQUEST, NULL, &answer) == 0);
  puts(answer.text);
#endif
  model_close(session);
  return 0;
}
