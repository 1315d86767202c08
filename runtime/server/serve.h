/* --serve. serve.c speaks HTTP, queue.c runs one job at a time on the model, and the others
 * are the two interfaces: Cactus's and OpenAI's. */
#ifndef NG_SERVE_H
#define NG_SERVE_H

#include "../cli/text.h"
#include "../json/json.h"
#include "../model/language.h"
#include "../session/session.h"

extern struct ng_flag ng_serve_flags[];
void ng_serve(ng_session *session, const ng_options *options);

struct ng_server {
  ng_session *conversation; /* of /complete */
  ng_session *stateless;    /* of OpenAI's requests */
  ng_options options;       /* the command line's, as are these, which may be NULL */
  char *system, *tools, *schema;
};

struct ng_job {
  void (*run)(struct ng_job *job, const struct ng_server *server);
  struct ng_json_document request;
  /* These are under the queue's lock. */
  struct ng_job *next;
  enum { NG_JOB_NEW, NG_JOB_WAITING, NG_JOB_RUNNING, NG_JOB_DONE } state;
  bool cancelled, streams;
  unsigned status; /* 0 until the response has begun */
  struct ng_buffer output;
  size_t sent;
  struct ng_buffer overruled; /* for a header, where the body has no place for it */
};

/* queue.c, for the main thread. Stopping cancels every job. */
bool ng_start_queue(const struct ng_server *server);
void ng_stop_queue(void);

/* queue.c, for a connection. Submitting fails if the queue is full. Awaiting waits a moment
 * for news, moves up to `*size` new bytes to `out`, and returns the status; `*size` becomes
 * SIZE_MAX after the last. Withdrawing returns once the job is no longer in use. */
bool ng_submit(struct ng_job *job);
unsigned ng_await(struct ng_job *job, char *out, size_t *size);
void ng_withdraw(struct ng_job *job);

/* queue.c, for a running job. The first call sets the status. False once the client has left.
 */
bool ng_send(struct ng_job *job, unsigned status, bool streams, const struct ng_buffer *text);
int ng_is_unwanted(const char *text, size_t size, void *job); /* an ng_callback */

/* queue.c: sends why a call on the session failed. `code` may be NULL. */
void ng_send_failure(struct ng_job *job, const ng_session *session, int status);
void ng_write_error(struct ng_buffer *out, unsigned status, const char *code, const char *message);

/* queue.c: a call's status, as HTTP's. */
unsigned ng_http_status(int status);

/* The jobs. */
void ng_serve_complete(struct ng_job *job, const struct ng_server *server);
void ng_serve_reset(struct ng_job *job, const struct ng_server *server);
void ng_serve_openai(struct ng_job *job, const struct ng_server *server);

/* These return a status, and leave the cause of a failure as the stateless session's error. */

/* messages.c: makes the request's messages that session's conversation, and answers it. */
int ng_answer_messages(const struct ng_server *server, const struct ng_json *request,
                       const ng_options *options, ng_answer *answer);

/* settings.c: applies the request's tools and schema to that session, and its sampling to
 * `options`. */
int ng_load_settings(const struct ng_server *server, const struct ng_json *request,
                     ng_options *options, bool *has_schema);

/* fields.c: refuses a field of the object that would change the answer and is not honoured.
 */
enum ng_place { NG_IN_REQUEST, NG_IN_MESSAGE, NG_IN_RESUMED };
int ng_check_fields(ng_session *session, const struct ng_json *object, enum ng_place place);

/* Whether it is a string without a NUL. */
static inline bool ng_is_text(const struct ng_json *value) {
  return value && value->type == NG_JSON_STRING && strlen(value->text) == value->size;
}

static inline bool ng_was_overruled(const ng_session *session) {
  return strcmp(ng_overruled(session), "[]") != 0;
}

/* A member that is null counts as absent. */
static inline const struct ng_json *ng_given(const struct ng_json *object, const char *key) {
  const struct ng_json *value = ng_json_get(object, key);
  return value && value->type != NG_JSON_NULL ? value : NULL;
}

#endif
