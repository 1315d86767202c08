/* Checks that saving and loading change nothing. One session holds a random conversation and is
 * never saved. The same conversation also moves between two other sessions before every step, into
 * one that has just held something else, and that decodes with other threads and drafts. All must
 * give the same answers and logits, and end with the same bytes of state. It prints a hash of those
 * bytes, which is to be the same on every target. */
#include "../support/check.h"
#include "../support/draw.h"
#include "public.h"
#include "runtime/support/hash.h"

#include <string.h>

/* Needle 3 thinks before it calls. */
#define CALL_TOKENS (model_describe()->endless ? 400 : 60)

enum { CONVERSATIONS = 12, STEPS = 7, MOST_VOCABULARY = 1024 };
enum step { ASK, CALL, RESULT, ADD, RAW, STEP_KINDS };

static const char tools[] = "[{\"name\":\"fan\",\"parameters\":{\"type\":\"object\",\"properties\":"
                            "{\"on\":{\"type\":\"boolean\"}},\"required\":[\"on\"]}}]";

static void write_text(char *text, size_t words) {
  static const char *const some[] = {"turn on ", "the light ", "5 ", "café\n", "timer ", "hall, "};
  for (*text = 0; words--;)
    text += sprintf(text, "%s", some[draw(6)]);
}

static int take_step(model_session *session, enum step step, const char *text, model_answer *out) {
  model_options options = {step == CALL ? CALL_TOKENS : 5, .must_call = step == CALL,
                           .one_call = true};
  *out = (model_answer){0};
  if (step == ADD)
    return model_add_message(session, 0, text);
  return step == RAW ? model_continue(session, text, &options, out)
                     : model_chat(session, step == RESULT ? "{\"ok\":true}" : text, &options, out);
}

static void move(model_session *from, model_session *to) {
  char text[512];
  const void *bytes = NULL;
  size_t size = 0;
  write_text(text, 30);
  CHECK(!model_set_system(to, "Other.") && !model_set_tools(to, draw(2) ? tools : NULL));
  CHECK(!take_step(to, draw(2) ? ASK : RAW, text, &(model_answer){0}));
  CHECK(!model_save_state(from, &bytes, &size) && !model_load_state(to, bytes, size));
  CHECK(model_position(to) == model_position(from));
}

static uint64_t hash_state(model_session *session) {
  const void *bytes = NULL;
  size_t size = 0;
  CHECK(!model_save_state(session, &bytes, &size));
  return model_hash(0, bytes, size);
}

static uint64_t hash_logits(model_session *session) {
  static float logits[MOST_VOCABULARY];
  CHECK(!model_feed(session, &(int32_t){7}, 1, logits, 1));
  return model_hash(0, logits, sizeof logits);
}

int main(void) {
  model_session *steady = model_open(1, NULL),
                *moving[] = {model_open(2, NULL), model_open(1, NULL)};
  uint64_t all = 0;
  size_t calls = 0, at = 0;
  CHECK(steady && moving[0] && moving[1] && model_describe()->vocabulary <= MOST_VOCABULARY);
  model_set_speculation(moving[1], 0);
  for (size_t number = 0; number < CONVERSATIONS; number++) {
    bool has_tools = number % 2 || !model_describe()->writes_text, raw = number % 6 == 4;
    for (size_t i = 0; i < 2; i++) {
      model_session *session = i ? steady : moving[at];
      CHECK(!model_set_system(session, number % 3 ? "Be brief." : NULL));
      CHECK(!model_set_tools(session, number % 2 ? tools : NULL));
    }
    for (size_t i = 0; i < STEPS; i++) {
      char text[512];
      model_answer expected, answer;
      enum step step = raw ? RAW : (enum step)draw(i + 1 < STEPS ? STEP_KINDS : ADD);
      step = step == CALL && !has_tools ? ASK : step;
      write_text(text, 1 + draw(draw(3) ? 4 : 30));
      move(moving[at], moving[!at]);
      at = !at;
      CHECK(!take_step(steady, step, text, &expected) &&
            !take_step(moving[at], step, text, &answer));
      CHECK(answer.count == expected.count);
      CHECK(!answer.count || !memcmp(answer.ids, expected.ids, answer.count * sizeof *answer.ids));
      CHECK(step == ADD || model_confidence(steady) == model_confidence(moving[at]));
      CHECK(!strcmp(model_messages(steady), model_messages(moving[at])));
      calls += step == CALL && model_last_result(steady)->call_count;
    }
    CHECK(hash_logits(steady) == hash_logits(moving[at]));
    CHECK(hash_state(steady) == hash_state(moving[at]));
    all = model_mix(all, hash_state(steady));
  }
  CHECK(calls);
  model_close(steady);
  model_close(moving[0]);
  model_close(moving[1]);
  printf("%08lx\n", (unsigned long)(all >> 32));
  return 0;
}
