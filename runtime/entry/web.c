/* What the JavaScript module calls: the interface with flat arguments, over one session. An answer
 * is streamed to standard output, so the program needs no import but WASI's. */
#include "../conversation/conversation.h"

#include <stdlib.h>
#include <unistd.h>

#define EXPORT(name) __attribute__((export_name(name), used, visibility("default")))

static ng_session *session;
static struct ng_checkpoint checkpoint;

EXPORT("allocate") void *ng_web_allocate(size_t size) {
  return malloc(size);
}

EXPORT("release") void ng_web_release(void *block) {
  free(block);
}

EXPORT("overruled") const char *ng_web_overruled(void) {
  return ng_overruled(session);
}

EXPORT("suppressedCalls") const char *ng_web_suppressed_calls(void) {
  return ng_suppressed_calls(session);
}

EXPORT("confidence") float ng_web_confidence(void) {
  return ng_confidence(session);
}

/* A turn takes the module several calls. If one of them `failed`, the others are undone. */
EXPORT("endTurn") void ng_web_end_turn(int failed) {
  ng_end_checkpoint(session, &checkpoint, failed);
}

/* Each of the rest returns a message on failure, and else NULL. */
static const char *outcome(int status) {
  return status ? ng_error(session) : NULL;
}

/* The module stops an answer by failing a write. */
static int print(const char *text, size_t size, void *user) {
  (void)user;
  return write(STDOUT_FILENO, text, size) < 0;
}

static int is_stopped(void *user) {
  return print("", 0, user);
}

EXPORT("open") const char *ng_web_open_session(void) {
  const char *error = NULL;
  if ((session = ng_open(1, &error)))
    ng_set_interrupt(session, is_stopped, NULL);
  return error;
}

EXPORT("startTurn") const char *ng_web_start_turn(void) {
  return outcome(ng_start_checkpoint(session, &checkpoint));
}

EXPORT("reset") const char *ng_web_reset(void) {
  ng_reset(session);
  return NULL;
}

EXPORT("selfTest") const char *ng_web_self_test(void) {
  return outcome(ng_self_test(session));
}

EXPORT("setSystem") const char *ng_web_set_system(const char *text) {
  return outcome(ng_set_system(session, text));
}

EXPORT("setSchema") const char *ng_web_set_schema(const char *text) {
  return outcome(ng_set_schema(session, text));
}

EXPORT("setTools") const char *ng_web_set_tools(const char *text) {
  return outcome(ng_set_tools(session, text));
}

EXPORT("setThinking") const char *ng_web_set_thinking(int on) {
  return outcome(ng_set_thinking(session, on));
}

EXPORT("setMinConfidence") const char *ng_web_set_min_confidence(float least) {
  return outcome(ng_set_min_confidence(session, least));
}

EXPORT("reasoning") const char *ng_web_reasoning(void) {
  return ng_reasoning(session);
}

EXPORT("addResult") const char *ng_web_add_result(const char *text) {
  return outcome(ng_add_result(session, text));
}

EXPORT("setSampling")
const char *ng_web_set_sampling(float min_p, float repeat, float presence, float frequency,
                                size_t guesses) {
  ng_set_speculation(session, guesses);
  return outcome(ng_set_sampling(session, &(ng_sampling){min_p, repeat, presence, frequency}));
}

/* Without a text, it answers the results that were added. If `most` is negative, the limit is the
 * default. */
EXPORT("chat")
const char *ng_web_chat(const char *text, const char *tools, int must_call, int one_call, int most,
                        float temperature, size_t top_k, float top_p, uint64_t seed) {
  ng_options options = {most < 0 ? NG_DEFAULT_LIMIT : (size_t)most,
                        temperature,
                        top_k,
                        top_p,
                        seed,
                        print,
                        NULL,
                        tools,
                        must_call,
                        one_call};
  return outcome((text ? ng_chat : ng_reply)(session, text, &options, NULL));
}
