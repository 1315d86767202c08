/* Three uses of a query, with a chat model named "model" that is built with `outputs: [static]`:
 *
 *     clang ask.c -Iout/model out/model/libmodel.a -pthread -o ask && ./ask */
#include "model.h"

#include <stdio.h>

/* One answer, up to its first full stop, with the log-probability of each token. */
static int ask(model_session *session) {
  model_query query = model_default_query(session);
  query.text = "What is the capital of Peru?";
  query.options.max_tokens = 20;
  query.stop = (const char *[]){"."};
  query.stop_count = 1;
  query.logprobs = 1;
  int status = model_ask(session, &query);
  const model_result *result = model_last_result(session);
  for (size_t i = 0; !status && i < result->logprob_count; i++) {
    const model_token *token = &result->logprobs[i];
    printf("%6.2f %.*s\n", token->own.logprob, (int)(token->end - token->start),
           result->text + token->start);
  }
  model_reset(session);
  return status;
}

/* The probability of each of two answers. */
static int classify(model_session *session) {
  const char *choices[] = {"The topic is sports", "The topic is science"};
  float shares[2];
  model_query query = model_default_query(session);
  query.text = "What is the topic of this sentence? \"The striker scored twice in the final.\"";
  int status = model_choose(session, &query, choices, 2, shares);
  for (size_t i = 0; !status && i < 2; i++)
    printf("%6.2f %s\n", shares[i], choices[i]);
  return status;
}

static int receive(size_t index, int status, const model_answer *answer, const model_session *slot,
                   void *user) {
  (void)user;
  printf("%6zu %s\n", index, status ? model_error(slot) : answer->text);
  return 0;
}

/* Separate conversations, which share their forward passes. */
static int ask_many(model_session *session) {
  const char *texts[] = {"What is the capital of Italy?", "What is the capital of Japan?"};
  model_query queries[2];
  for (size_t i = 0; i < 2; i++) {
    queries[i] = model_default_query(session);
    queries[i].text = texts[i];
    queries[i].options.max_tokens = 20;
  }
  return model_ask_many(session, queries, 2, 0, receive, NULL);
}

int main(void) {
  const char *error = NULL;
  model_session *session = model_open(0, &error);
  int failed = !session || ask(session) || classify(session) || ask_many(session);
  if (failed)
    fprintf(stderr, "%s\n", session ? model_error(session) : error);
  model_close(session);
  return failed;
}
