/* Fuzzes the reader of saved states. Unlike the other fuzzers it needs a generated model, so
 * states.py builds and runs it.
 *
 * The header's size and checksum are mended first, or few inputs would get past them. A state that
 * is refused must leave the session as it was. One that is taken must let the conversation go on,
 * and be saved and loaded again. */
#include "fuzz.h"
#include "public.h"
#include "runtime/support/hash.h"

enum { CHECKSUM = 16, SIZE = 24, HEADER = 56 };

static uint64_t hash_state(model_session *session) {
  const void *bytes = NULL;
  size_t size = 0;
  CHECK(!model_save_state(session, &bytes, &size));
  return model_hash(0, bytes, size);
}

static void go_on(model_session *session, size_t variant) {
  const model_options options = {.max_tokens = 3};
  const void *bytes = NULL;
  size_t size = 0;
  model_query query = model_default_query(session);
  query.options = options;
  query.text = variant % 2 ? "{\"ok\":true}" : "And now?";
  query.kind = variant % 5 ? MODEL_ASK_TEXT : MODEL_ASK_RAW;
  query.truncate = true;
  model_ask(session, &query);
  CHECK(!model_save_state(session, &bytes, &size));
  model_load_state(session, bytes, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static model_session *session;
  uint8_t *state = malloc(size + 1);
  CHECK(state && (session || (session = model_open(1, NULL))));
  memcpy(state + 1, data, size); /* at an odd address */
  if (size >= HEADER) {
    memcpy(state + 1 + SIZE, &(uint64_t){size}, 8);
    memcpy(state + 1 + CHECKSUM, &(uint64_t){model_hash(0, state + 1 + SIZE, size - SIZE)}, 8);
  }
  CHECK(!model_set_system(session, NULL) && !model_set_tools(session, NULL));
  CHECK(!model_add_message(session, 0, "Hi"));
  uint64_t before = hash_state(session);
  if (model_load_state(session, state + 1, size))
    CHECK(hash_state(session) == before);
  else
    go_on(session, size >= HEADER ? state[1 + CHECKSUM] : size);
  free(state);
  return 0;
}
