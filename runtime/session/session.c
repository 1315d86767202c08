/* The functions of api/session.h that are the same for every kind of model: opening and closing
 * a session, errors, and the self-test. */
#include "session.h"

#include "../model/baked.h"
#include "../support/system.h"

enum { CACHE_LINE = 64 };

const ng_description *ng_describe(void) {
  return &ng_model.description;
}

void *ng_allocate_state(size_t bytes, struct ng_cursor **state) {
  char *memory = ng_allocate_untouched(bytes + CACHE_LINE);
  if (memory)
    *state = (struct ng_cursor *)(memory + CACHE_LINE - (uintptr_t)memory % CACHE_LINE);
  return memory;
}

static const char *set_up(ng_session *session, const struct ng_kernels *kernels, int threads) {
  struct ng_machine *machine = &session->machine;
  machine->kernels = kernels;
  session->memory = ng_allocate_state(ng_model.state_bytes + ng_model.work_bytes, &machine->state);
  if (!session->memory || (ng_kind.open && !ng_kind.open(session)))
    return "out of memory for the session; a lower max_seq_len needs less";
  machine->work = (char *)machine->state + ng_model.state_bytes;
  machine->pool = ng_pool_open((size_t)threads);
  return machine->pool ? NULL : "cannot start the threads";
}

ng_session *ng_open(int threads, const char **error) {
  ng_session *session = NULL;
  const char *problem = NULL;
  const struct ng_kernels *kernels = ng_model_kernels(&problem);
  if (threads < 0 || threads > NG_MAX_THREADS)
    problem = "the number of threads must be from 0 to 64";
  if (!problem) {
    session = calloc(1, sizeof *session);
    problem = session ? set_up(session, kernels, threads) : "out of memory";
  }
  if (error)
    *error = problem;
  if (!problem)
    return session;
  ng_close(session);
  return NULL;
}

void ng_close(ng_session *session) {
  if (!session)
    return;
  ng_pool_close(session->machine.pool);
  if (session->conversation)
    ng_kind.close(session);
  NG_FREE(session->side_memory, session->memory, session);
}

void ng_reset(ng_session *session) {
  ng_kind.reset(session);
}

size_t ng_position(const ng_session *session) {
  return session->machine.state->position;
}

int ng_threads(const ng_session *session) {
  return (int)ng_pool_threads(session->machine.pool);
}

const char *ng_kernels_name(const ng_session *session) {
  return session->machine.kernels->name;
}

void ng_profile(ng_session *session, double *seconds) {
  session->machine.seconds = seconds;
}

int ng_self_test(ng_session *session) {
  size_t size = 0;
  const uint64_t *expected = ng_baked(NG_BAKED_HASH, &size);
  if (!size)
    return ng_fail(session, NG_UNSUPPORTED,
                   "built from --emit-c sources, which have no hash to check");
  ng_reset(session);
  uint64_t hash = ng_kind.hash(session);
  ng_reset(session);
  return hash == *expected
             ? NG_OK
             : ng_fail(session, NG_WRONG_RESULT, "the results differ from the build machine's");
}

const char *ng_error(const ng_session *session) {
  return session->error;
}

int ng_fail(ng_session *session, int status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(session->error, sizeof session->error, format, arguments);
  va_end(arguments);
  return status;
}

int ng_out_of_memory(ng_session *session) {
  return ng_fail(session, NG_OUT_OF_MEMORY, "out of memory");
}

size_t ng_room(const struct ng_cursor *cursor) {
  const ng_description *model = &ng_model.description;
  if (!model->endless || cursor->position <= cursor->sink)
    return model->context - cursor->position;
  return cursor->position < INT32_MAX ? model->context - cursor->sink : 0;
}

int ng_check_room(ng_session *session, const struct ng_cursor *cursor, size_t count) {
  size_t context = ng_model.description.context, used = context - ng_room(cursor);
  if (count <= context - used)
    return NG_OK;
  return ng_fail(session, NG_CONTEXT_OVERFLOW,
                 "context overflow: %zu tokens after %zu do not fit the context of %zu "
                 "(max_seq_len)",
                 count, used, context);
}
