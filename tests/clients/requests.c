/* Performs one request of test_interfaces.py through the C interface. Each argument is a name and
 * the next one its value. The program prints a line of JSON for each message, and
 * for a state that it loads. */
#include "../support/check.h"
#include "model.h"

#include <string.h>

enum { MOST = 32 };

static model_query query;
static const char *texts[MOST], *stops[MOST], *choices[MOST];
static model_bias biases[MOST];
static size_t text_count, choice_count;
static const char *save_path;
static int many;

static void print_string(const char *text, size_t size) {
  putchar('"');
  for (; size--; text++)
    printf((unsigned char)*text < ' ' || strchr("\"\\", *text) ? "\\u%04x" : "%c", *text);
  putchar('"');
}

static void print_logprob(model_logprob token) {
  size_t size = 0;
  const char *bytes = model_token_bytes(token.id, &size);
  putchar('"');
  for (size_t i = 0; i < size; i++)
    printf("%02x", (unsigned char)bytes[i]);
  printf("\",%.9g", token.logprob);
}

static void print_answer(size_t index, const model_result *result) {
  printf("{\"index\":%zu,\"truncated\":%s,\"text\":", index, result->truncated ? "true" : "false");
  print_string(result->text, result->size);
  printf(",\"dropped\":%zu,\"calls\":[", result->dropped_messages);
  for (size_t i = 0; i < result->call_count; i++)
    printf("%s[\"%s\",%s]", i ? "," : "", result->calls[i].name, result->calls[i].arguments);
  printf("],\"logprobs\":[");
  for (size_t i = 0; i < result->logprob_count; i++) {
    printf(i ? ",[" : "[");
    print_logprob(result->logprobs[i].own);
    for (size_t rank = 0; rank < query.top_logprobs; rank++) {
      putchar(',');
      print_logprob(result->logprobs[i].top[rank]);
    }
    putchar(']');
  }
  puts("]}");
}

static int receive(size_t index, int status, const model_answer *answer, const model_session *slot,
                   void *user) {
  (void)answer, (void)user;
  CHECK(status == MODEL_OK);
  print_answer(index, model_last_result(slot));
  return 0;
}

static void read_argument(model_session *session, const char *name, char *value) {
  if (strcmp(name, "text") == 0) {
    texts[text_count++] = value;
  } else if (strcmp(name, "choices") == 0) {
    choices[choice_count++] = value;
  } else if (strcmp(name, "stop") == 0) {
    stops[query.stop_count++] = value;
  } else if (strcmp(name, "logit_bias") == 0) {
    int32_t id = (int32_t)strtol(value, &value, 10);
    biases[query.bias_count++] = (model_bias){id, strtof(value + 1, NULL)};
  } else if (strcmp(name, "logprobs") == 0) {
    query.logprobs = 1;
    query.top_logprobs = strtoul(value, NULL, 10);
  } else if (strcmp(name, "seed") == 0) {
    query.options.seed = strtoull(value, NULL, 10);
  } else if (strcmp(name, "schema") == 0) {
    query.schema = value;
  } else if (strcmp(name, "tools") == 0) {
    CHECK(model_set_tools(session, value) == MODEL_OK);
  } else if (strcmp(name, "tool_choice") == 0) {
    model_set_tool_choice(&query, value);
  } else if (strcmp(name, "truncate") == 0) {
    query.truncate = 1;
  } else if (strcmp(name, "load") == 0) {
    CHECK(model_load(session, value) == MODEL_OK);
    printf("[%s,%zu]\n", model_messages(session), model_position(session));
  } else if (strcmp(name, "save") == 0) {
    save_path = value;
  } else if (strcmp(name, "many") == 0) {
    many = 1;
  } else {
    CHECK(model_set_number(session, &query, name, strtod(value, NULL)) == MODEL_OK);
  }
}

static void choose(model_session *session) {
  float shares[MOST];
  CHECK(model_choose(session, &query, choices, choice_count, shares) == MODEL_OK);
  for (size_t i = 0; i < choice_count; i++) {
    putchar(i ? ',' : '{');
    print_string(choices[i], strlen(choices[i]));
    printf(":%.9g", shares[i]);
  }
  puts("}");
}

int main(int count, char **arguments) {
  static model_query queries[MOST];
  model_session *session = model_open(1, NULL);
  CHECK(session && count <= 2 * MOST);
  query = model_default_query(session);
  query.stop = stops;
  query.logit_bias = biases;
  for (int i = 1; i + 1 < count; i += 2)
    read_argument(session, arguments[i], arguments[i + 1]);
  for (size_t i = 0; i < text_count; i++) {
    query.text = texts[i];
    queries[i] = query;
    if (choice_count) {
      choose(session);
    } else if (!many) {
      CHECK(model_ask(session, &query) == MODEL_OK);
      print_answer(i, model_last_result(session));
    }
  }
  if (many)
    CHECK(model_ask_many(session, queries, text_count, 0, receive, NULL) == MODEL_OK);
  CHECK(!save_path || model_save(session, save_path) == MODEL_OK);
  model_close(session);
  return 0;
}
