/* The endpoints of OpenAI's API.
 *
 * An "exchange" is one request for generated text together with its reply. exchange.c does all
 * that the endpoints share: it applies the settings, asks the model once for each choice, counts
 * tokens, and reports errors. How an endpoint reads its request and writes its reply is its
 * "dialect", a table of functions in chat.c, completions.c or responses.c.
 *
 * Functions that return int give an ng_status, and leave the reason for a failure in the
 * session. */
#ifndef NG_OPENAI_H
#define NG_OPENAI_H

#include "../conversation/input.h"
#include "../session/sequence.h"
#include "serve.h"

enum { NG_MAX_ANSWERS = 128 };

/* The places where a field of a request may stand, as bits. */
enum ng_endpoint {
  NG_IN_CHAT = 1,
  NG_IN_COMPLETION = 2,
  NG_IN_RESPONSE = 4,
  NG_IN_MESSAGE = 8,
  NG_IN_TURN = 16 /* the body of /complete */
};

#define NG_TURN_ADVICE                                                                             \
  "; /complete follows the server's flags, so use those or /v1/chat/completions"

struct ng_usage {
  size_t prompt, cached, written, thought; /* tokens; a prompt counts once for all of its choices */
  double prompt_seconds, writing_seconds;
};

struct ng_exchange {
  const struct ng_dialect *dialect;
  void *own; /* the dialect's private state */
  struct ng_job *job;
  ng_session *session;
  const struct ng_server *server;
  const struct ng_json *request;
  size_t number, created; /* a serial number and the Unix time, from which ids are made */
  ng_query query;
  const ng_result *result; /* of the current choice, as far as it has been streamed */
  bool streams;
  /* The memory that the query points to. `allowed` has the tool names of a tool_choice of the
   * type allowed_tools. */
  const char *stops[NG_MAX_STOPS];
  struct ng_buffer messages, tools, schema, allowed, biases;
  size_t prompts, each; /* the number of prompts, and of choices for each prompt */

  struct ng_usage usage;
  struct ng_buffer out; /* the part of the reply that has not been sent yet */
  bool sent;            /* the reply has begun, so an error must be sent as an event */
  /* The remaining members describe the current choice. */
  size_t index;
  double started;          /* when its prefill ended and its decoding began */
  size_t logprobs_sent;    /* the tokens whose log-probabilities have been written */
  struct ng_buffer extras; /* our own members of the reply, each after a comma */
};

/* An endpoint's part of an exchange. Its functions append to the exchange's `out`. */
struct ng_dialect {
  enum ng_endpoint place;
  /* Reads and checks the fields of the request that ng_load_sampling does not. */
  int (*read)(struct ng_exchange *exchange);
  /* Readies the query and the dialect for the next choice. It may be NULL. */
  void (*next_choice)(struct ng_exchange *exchange);
  /* Gets each ng_event of the answer. */
  void (*write_event)(struct ng_exchange *exchange, int event, const char *text, size_t size);
  void (*end_choice)(struct ng_exchange *exchange);
  void (*end)(struct ng_exchange *exchange);
  /* Reports an error in a stream that has begun. NULL gives the usual error event. */
  void (*fail)(struct ng_exchange *exchange);
  /* For choices.c: the prefix of the reply's id, and the `object` of a whole reply and of a
   * chunk. */
  const char *id, *object, *chunk;
};

/* exchange.c */
void ng_run_exchange(struct ng_exchange exchange);

void ng_write_timings(struct ng_buffer *out, const struct ng_usage *usage);
void ng_write_call_id(struct ng_buffer *out, const struct ng_exchange *exchange, size_t call);

/* choices.c, for replies that have a list of `choices`. In a stream, each part of a choice is an
 * event of its own, and `reason`, the finish_reason, is NULL until the last. */
void ng_open_choice(struct ng_exchange *exchange);
void ng_close_choice(struct ng_exchange *exchange, const char *reason);
void ng_end_choices(struct ng_exchange *exchange);

/* settings.c: these apply the request to the query. The second is for the messages, thinking,
 * tools and the schema. */
int ng_load_sampling(struct ng_exchange *exchange);
int ng_load_chat_settings(struct ng_exchange *exchange, const struct ng_json *request);

/* settings.c: these read a whole number within an inclusive range. The second takes a member of
 * the request, names it in its error, and leaves `*out` as it is if the member is NULL. */
bool ng_read_whole(const struct ng_json *value, size_t least, size_t most, size_t *out);
int ng_read_bounded(ng_session *session, const struct ng_json *value, size_t least, size_t most,
                    size_t *out);

/* fields.c: refuses a field of the object that would change the answer and is not honoured. */
int ng_check_fields(ng_session *session, const struct ng_json *object, enum ng_endpoint place);

/* texts.c: ng_find_texts checks a field that is a text, a list of token ids, or a list of up to
 * `most` of those. It stores their number and the first, whose siblings are the others.
 * ng_append_ids appends the ids of one that is a list. */
int ng_find_texts(ng_session *session, const struct ng_json *request, const char *name, size_t most,
                  const struct ng_json **first, size_t *count);
void ng_append_ids(struct ng_buffer *ids, const struct ng_json *list);

/* items.c: rewrites a request of /v1/responses as one of /v1/chat/completions, in JSON. */
int ng_translate_request(ng_session *session, const struct ng_json *request, struct ng_buffer *out);

/* logit_bias.c: gives the query the request's `logit_bias`. */
int ng_load_biases(struct ng_exchange *exchange);

#endif
