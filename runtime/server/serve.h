/* The HTTP server of --serve.
 *
 * serve.c speaks HTTP, on a thread for each connection, and access.c decides who may ask. A
 * request that needs the model becomes a "job", which queue.c runs on one of its worker threads.
 * The connection's thread and the worker meet only in the job's output, under the queue's lock.
 *
 * The other files are the endpoints. cactus.c has /complete and /reset, which share one lasting
 * conversation. All that are under /v1 keep no state, and run in the slots of a batch; openai.h
 * describes them. */
#ifndef NG_SERVE_H
#define NG_SERVE_H

#include "../cli/text.h"
#include "../json/json.h"
#include "../model/language.h"
#include "../session/batch.h"

extern struct ng_flag ng_serve_flags[];
void ng_serve(ng_session *session, const ng_query *query);

struct ng_server {
  ng_session *conversation; /* the one lasting conversation, which /complete uses */
  struct ng_batch *batch;   /* whose slots run the requests under /v1 */
  ng_query query;           /* the defaults that the command line gives */
  char *tools, *schema;     /* the texts of --tools and --schema, or NULL */
};

struct ng_job;
typedef void ng_handler(struct ng_job *job, ng_session *session, const struct ng_server *server);

struct ng_job {
  ng_handler *run;
  bool stateless; /* it runs in a slot, and not in the lasting conversation */
  /* The request's fields that make up its prompt, as JSON. Two prompts that start alike have
   * keys that start alike, which lets the queue pick a slot without tokenizing. */
  struct ng_buffer prompt_key;
  struct ng_json_document request;
  /* The remaining members are guarded by the queue's lock. */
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

/* access.c: ng_settle_access reads the flags, and exits if they are bad. The others take the
 * value of a request's header, which is NULL if the header is absent. */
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

/* queue.c, for a connection's thread. ng_submit returns false if the queue is full. ng_await
 * waits briefly for output, moves up to `*size` new bytes of it to `out`, and stores their
 * number, or SIZE_MAX once the job has ended and all are taken. It returns the HTTP status, or 0
 * if there is none yet. ng_withdraw cancels the job, and returns once no worker uses it. */
bool ng_submit(struct ng_job *job);
unsigned ng_await(struct ng_job *job, char *out, size_t *size);
void ng_withdraw(struct ng_job *job);

/* queue.c, for a running job: appends text to its output. The first call with a text sets the
 * HTTP status. Returns false once the client has left or the server is stopping, which is all
 * that a NULL text asks. */
bool ng_send(struct ng_job *job, unsigned status, bool streams, const struct ng_buffer *text);
int ng_is_unwanted(void *job); /* asks the same, in the form of a query's interrupt */

/* queue.c: ends a stream that has begun with this error event, even while the server is stopping.
 */
void ng_break_stream(struct ng_job *job, const struct ng_buffer *event);

/* queue.c: ng_send_failure replies with the session's error. The other two only write an error's
 * JSON, in OpenAI's form; `code` may be NULL. */
void ng_send_failure(struct ng_job *job, const ng_session *session, int status);
void ng_write_failure(struct ng_buffer *out, const ng_session *session, int status);
void ng_write_error(struct ng_buffer *out, unsigned status, const char *code, const char *message);

/* queue.c: returns the HTTP status for an ng_status. */
unsigned ng_http_status(int status);

/* settings.c: gives the query the request's `truncation` and `min_confidence`, which /complete
 * takes as well as OpenAI's endpoints. */
int ng_load_turn_settings(ng_session *session, const struct ng_json *request, ng_query *query);

ng_handler ng_serve_complete, ng_serve_reset;
ng_handler ng_serve_chat, ng_serve_completions, ng_serve_responses, ng_serve_embeddings,
    ng_serve_choose;

#endif
