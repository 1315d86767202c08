/* The functions that a WebAssembly module exports to templates/web/instance.mjs.in. An instance has
 * one session, and the arguments are numbers or addresses in its memory.
 *
 * The module sends the parts of an answer (see binding.h) by writing them to standard output, where
 * the JavaScript side intercepts them. It therefore needs no import of its own, and the same file
 * also runs as a command-line program. */
#include "../api/text.h"
#include "binding.h"

#include <stdlib.h>
#include <unistd.h>

#define EXPORT(name) __attribute__((export_name(name), used, visibility("default")))

static ng_session *session;

EXPORT("allocate") void *ng_web_allocate(size_t size) {
  return malloc(size);
}

EXPORT("release") void ng_web_release(void *block) {
  free(block);
}

EXPORT("reasoning") const char *ng_web_reasoning(void) {
  return ng_reasoning(session);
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

/* Every export below returns an error message if it fails, and NULL if it succeeds. */
static const char *outcome(int status) {
  return status ? ng_error(session) : NULL;
}

EXPORT("open") const char *ng_web_open_session(int threads) {
  const char *error = NULL;
  session = ng_open(threads, &error);
  return error;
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

static void emit(const char *part, size_t size, void *user) {
  (void)user;
  (void)!write(STDOUT_FILENO, part, size);
}

/* An empty write polls for cancellation: JavaScript makes it fail if the answer is to stop. */
static int is_cancelled(void *user) {
  (void)user;
  return write(STDOUT_FILENO, "", 0) < 0;
}

/* WebAssembly has no files here, so a saved state crosses as bytes. They are written straight from
 * the session, because a state can be large and a module's memory never shrinks. */
EXPORT("saveState") const char *ng_web_save_state(void) {
  const void *bytes = NULL;
  size_t size = 0;
  int status = ng_save_state(session, &bytes, &size);
  if (!status)
    emit(bytes, size, NULL);
  return outcome(status);
}

EXPORT("loadState") const char *ng_web_load_state(const void *bytes, size_t size) {
  return outcome(ng_load_state(session, bytes, size));
}

EXPORT("ask") const char *ng_web_ask(const char *fields, const double *numbers, size_t count) {
  return outcome(ng_binding_ask(
      session, &(struct ng_binding_request){fields, numbers, count, emit, is_cancelled, NULL}));
}
