/* Checks that sessions of one library are independent, on a Needle model that has the tools set_fan
 * and add_note baked in. Sessions must answer alike on separate threads and taking turns, and a
 * reset session like a new one. The baked prefix must give the same logits as one computed at run
 * time. */
#include "../support/check.h"
#include "model.h"

#include <pthread.h>
#include <string.h>

enum { TURNS = 20, BYTES = 2048, VOCABULARY = 400 };

static const char tide[] = "[{\"name\":\"get_tide\"}]";

struct talk {
  const char *tools;
  model_session *session;
  char answers[TURNS][BYTES];
};

static void take_turn(struct talk *talk, size_t turn) {
  model_answer answer;
  char request[32];
  snprintf(request, sizeof request, "request %zu", turn);
  if (!talk->session)
    CHECK((talk->session = model_open(1, NULL)) &&
          model_set_tools(talk->session, talk->tools) == 0);
  CHECK(model_chat(talk->session, request, &(model_options){40, 1, .seed = 1, .must_call = 1},
                   &answer) == 0);
  CHECK(!strstr(answer.text, talk->tools ? "set_fan" : "get_tide"));
  memcpy(talk->answers[turn], answer.ids, answer.count * sizeof *answer.ids);
}

static void *take_all(void *talk) {
  for (size_t turn = 0; turn < TURNS; turn++)
    take_turn(talk, turn);
  return NULL;
}

static void check_same(struct talk *a, struct talk *b) {
  CHECK(memcmp(a->answers, b->answers, sizeof a->answers) == 0);
  model_close(a->session);
  model_close(b->session);
}

/* The logits after a turn on the baked prefix, and after the same ids computed afresh. */
static void check_baked_bits(void) {
  static float baked[VOCABULARY], fresh[VOCABULARY];
  model_session *first = model_open(0, NULL), *second = model_open(0, NULL);
  model_answer answer;
  int prefix = model_prepare(first);
  CHECK(prefix > 0 && model_chat(first, "x", &(model_options){.max_tokens = 1}, &answer) == 0);
  CHECK(model_start(second, (size_t)prefix) == 0);
  CHECK(model_feed(second, answer.prompt_ids, answer.prompt_count, NULL, 0) == 0);
  CHECK(model_feed(second, (int32_t[]){answer.ids[0], 5, 9}, 3, fresh, 1) ==
        0); /* 5 is <|im_end|> */
  CHECK(model_feed(first, (int32_t[]){9}, 1, baked, 1) == 0);
  CHECK(memcmp((void *)baked, (void *)fresh, sizeof baked) == 0);
  model_close(first);
  model_close(second);
}

int main(void) {
  static struct talk threaded[2] = {{0}, {.tools = tide}}, interleaved[2] = {{0}, {.tools = tide}},
                     reused, fresh;
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, take_all, &threaded[0]) == 0);
  take_all(&threaded[1]);
  pthread_join(thread, NULL);
  for (size_t turn = 0; turn < TURNS; turn++) {
    take_turn(&interleaved[0], turn);
    take_turn(&interleaved[1], turn);
    take_turn(&reused, turn);
    model_reset(reused.session);
    take_turn(&fresh, turn);
    model_close(fresh.session);
    fresh.session = NULL;
  }
  check_same(&threaded[0], &interleaved[0]);
  check_same(&threaded[1], &interleaved[1]);
  check_same(&reused, &fresh);
  check_baked_bits();
  return 0;
}
