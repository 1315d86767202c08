/* Checks that two generated libraries can be linked into one program. It talks to both models in
 * turn, prints the token ids of their answers, and checks the C interface on the way. */
#include "../support/check.h"
#include "2nd.one.h"
#include "first-one.h"

#include <string.h>

static char streamed[4096];

static int collect(const char *text, size_t size, void *user) {
  CHECK(strlen(text) == size);
  strncat(streamed, text, sizeof streamed - strlen(streamed) - 1);
  return user != NULL;
}

static void print_ids(const int32_t *ids, size_t count) {
  for (size_t i = 0; i < count; i++)
    printf("%d ", (int)ids[i]);
  putchar('\n');
}

/* A failed call must change nothing, which the next turn then shows. */
static void fail_in_each_way(first_one_session *session) {
  static char filler[4000];
  size_t position = first_one_position(session);
  memset(filler, '7', sizeof filler - 1);
  CHECK(first_one_chat(session, filler, NULL, NULL) == FIRST_ONE_CONTEXT_OVERFLOW);
  CHECK(strstr(first_one_error(session), "context overflow"));
  CHECK(first_one_chat(session, NULL, NULL, NULL) == FIRST_ONE_BAD_ARGUMENT);
  CHECK(first_one_chat(session, "x", &(first_one_options){.top_p = 2}, NULL) ==
        FIRST_ONE_BAD_ARGUMENT);
  CHECK(first_one_feed(session, (int32_t[]){5, -1}, 2, NULL, 0) == FIRST_ONE_BAD_ARGUMENT);
  CHECK(first_one_set_system(session, "\xFF") == FIRST_ONE_BAD_ARGUMENT);
  CHECK(first_one_position(session) == position);
}

/* After each reset, a request is answered as by a fresh session. */
static void check_reset(first_one_session *used) {
  first_one_options options = {.max_tokens = 8};
  for (int i = 0; i < 20; i++) {
    char request[32];
    snprintf(request, sizeof request, "request %d", i * i * i);
    first_one_session *fresh = first_one_open(1, NULL);
    first_one_answer a, b;
    first_one_reset(used);
    CHECK(first_one_chat(used, request, &options, &a) == 0);
    CHECK(first_one_chat(fresh, request, &options, &b) == 0);
    CHECK(a.count == b.count && memcmp(a.ids, b.ids, a.count * sizeof *a.ids) == 0);
    first_one_close(fresh);
  }
}

int main(void) {
  const char *error = NULL, *turns[] = {"one", "two", "three"};
  CHECK(!first_one_open(-1, &error) && strstr(error, "threads"));
  first_one_session *first = first_one_open(2, NULL);
  model_2nd_one_session *second = model_2nd_one_open(0, NULL);
  CHECK(first && second);
  CHECK(first_one_describe()->width == 16 && model_2nd_one_describe()->width == 32);
  first_one_options options = {.max_tokens = 6, .callback = collect};
  first_one_answer a;
  for (size_t i = 0; i < 3; i++) {
    model_2nd_one_answer b;
    fail_in_each_way(first);
    streamed[0] = 0;
    CHECK(first_one_chat(first, turns[i], &options, &a) == 0);
    CHECK(model_2nd_one_chat(second, turns[i], &(model_2nd_one_options){.max_tokens = 6}, &b) == 0);
    CHECK(strcmp(streamed, a.text) == 0);
    print_ids(a.ids, a.count);
    print_ids(b.ids, b.count);
  }
  options.user = &options;
  CHECK(first_one_chat(first, "four", &options, &a) == 0);
  CHECK(a.ending == FIRST_ONE_ENDED_BY_CALLBACK);
  check_reset(first);
  first_one_close(first);
  model_2nd_one_close(second);
  return 0;
}
