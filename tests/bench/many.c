/* many SYSTEM SCHEMA THREADS SLOTS < MESSAGES: for many.py. Answers each line of the standard input
 * as a new conversation, with the default query. With SLOTS "loop" it asks one after the other, and
 * otherwise all at once, where 0 is the default number of slots. It prints the seconds that this
 * took, the tokens of the prompts that were not cached, those of the answers, and then each answer
 * with a NUL after it. */
#include "../support/check.h"
#include "clock.h"
#include "model.h"

#include <string.h>

enum { MAX_MESSAGES = 1000 };

static char *answers[MAX_MESSAGES];
static size_t prompt_tokens, answer_tokens;

static int receive(size_t index, int status, const model_answer *answer, const model_session *slot,
                   void *user) {
  const model_result *result = model_last_result(slot);
  (void)answer, (void)user;
  CHECK(status == 0 && (answers[index] = strdup(result->text)));
  prompt_tokens += result->prompt_count - result->cached_count;
  answer_tokens += result->count;
  return 0;
}

int main(int argument_count, char **arguments) {
  static model_query queries[MAX_MESSAGES];
  size_t count = 0;
  CHECK(argument_count == 5);
  model_session *session = model_open((int)strtol(arguments[3], NULL, 10), NULL);
  CHECK(session && model_set_system(session, arguments[1]) == 0 &&
        model_set_schema(session, arguments[2]) == 0);
  for (char line[1000]; count < MAX_MESSAGES && fgets(line, sizeof line, stdin); count++) {
    queries[count] = model_default_query(session);
    CHECK((queries[count].text = strndup(line, strcspn(line, "\n"))));
  }
  double start = now();
  if (strcmp(arguments[4], "loop") != 0)
    CHECK(model_ask_many(session, queries, count, strtoul(arguments[4], NULL, 10), receive, NULL) ==
          0);
  else
    for (size_t i = 0; i < count; i++) {
      model_reset(session);
      receive(i, model_ask(session, &queries[i]), NULL, session, NULL);
    }
  printf("%f %zu %zu\n", now() - start, prompt_tokens, answer_tokens);
  for (size_t i = 0; i < count; i++)
    printf("%s%c", answers[i], 0);
  return 0;
}
