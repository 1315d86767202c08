/* --serve. serve.c speaks HTTP, access.c says who may ask, and queue.c runs each job in a slot of a
 * batch. The others are the two interfaces: Cactus's, and OpenAI's, which openai.h describes. */
#ifndef NG_SERVE_H
#define NG_SERVE_H

#include "../cli/text.h"
#include "../json/json.h"
#include "../model/language.h"
#include "../session/batch.h"

extern struct ng_flag ng_serve_flags[];
void ng_serve(ng_session *session, const ng_query *query);

struct ng_server {
  ng_session *conversation; /* of /complete */
  struct ng_batch *batch;   /* whose slots take OpenAI's requests */
  ng_query query;           /* the command line's, as are these, which may be NULL */
  char *tools, *schema;
};

struct ng_job;
typedef void ng_handler(struct ng_job *job, ng_session *session, const struct ng_server *server);

struct ng_job {
  ng_handler *run;
  bool stateless;           /* it takes a slot, and not the one conversation */
  struct ng_buffer opening; /* then, a text that starts alike for prompts that do, if it has one */
  struct ng_json_document request;
  /* These are under the queue's lock. */
  struct ng_job *next;
  enum { NG_JOB_NEW, NG_JOB_WAITING, NG_JOB_RUNNING, NG_JOB_DONE } state;
  bool cancelled, streams;
  bool broken;     /* the stream has failed, so its body must not end as a whole one does */
  unsigned status; /* 0 until the response has begun */
  struct ng_buffer output;
  size_t sent;
  /* These go in headers of the reply to /complete, whose body may have no place for them. */
  struct ng_buffer overruled, dropped_messages;
};

/* access.c. The first reads the flags, and exits if they are bad. The others take the value of a
 * header, or NULL. */
#define NG_LOOPBACK "127.0.0.1"
void ng_settle_access(const char *address);
bool ng_allows_origin(const char *origin);
bool ng_allows_host(const char *host);
bool ng_is_authorised(const char *authorization);

/* queue.c, for the main thread. Stopping cancels every job, and gives the connections a moment to
 * tell their clients so. */
#define NG_STOPPING "the server is stopping"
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
int ng_is_unwanted(void *job); /* an interrupt */

/* queue.c: ends a stream that has begun with this error event, even while the server is stopping.
 */
void ng_break_stream(struct ng_job *job, const struct ng_buffer *event);

/* queue.c: sends why a call on the session failed, or only writes that. `code` may be NULL. */
void ng_send_failure(struct ng_job *job, const ng_session *session, int status);
void ng_write_failure(struct ng_buffer *out, const ng_session *session, int status);
void ng_write_error(struct ng_buffer *out, unsigned status, const char *code, const char *message);

/* queue.c: a call's status, as HTTP's. */
unsigned ng_http_status(int status);

/* settings.c: gives the query the request's `truncation` and `min_confidence`, which /complete
 * takes as well as OpenAI's endpoints. */
int ng_load_turn_settings(ng_session *session, const struct ng_json *request, ng_query *query);

ng_handler ng_serve_complete, ng_serve_reset;
ng_handler ng_serve_chat, ng_serve_completions, ng_serve_responses, ng_serve_embeddings,
    ng_serve_choose;

#endif
