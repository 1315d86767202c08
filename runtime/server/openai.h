/* OpenAI's API. exchange.c takes every request for text from its settings to its last byte: the
 * choices, counts and errors. What an endpoint reads and writes is its dialect:
 * chat.c, completions.c or responses.c. Those that return int give a status. */
#ifndef NG_OPENAI_H
#define NG_OPENAI_H

#include "../conversation/input.h"
#include "../session/sequence.h"
#include "serve.h"

enum { NG_MAX_ANSWERS = 128 };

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
  void *own; /* the dialect's */
  struct ng_job *job;
  ng_session *session;
  const struct ng_server *server;
  const struct ng_json *request;
  size_t number, created;
  ng_query query;
  const ng_result *result; /* of the choice in hand, as far as it has been streamed */
  bool streams;
  /* What the query points to. `allowed` has the names of `allowed_tools`. */
  const char *stops[NG_MAX_STOPS];
  struct ng_buffer messages, tools, schema, allowed, biases;
  size_t prompts, each; /* choices for each */

  struct ng_usage usage;
  struct ng_buffer out; /* not sent yet */
  bool sent;            /* some of it has been, so an error is an event */
  /* The choice in hand. */
  size_t index;
  double started;         /* to write */
  size_t scores_told;     /* the tokens whose log-probabilities have been written */
  struct ng_buffer notes; /* members that OpenAI does not have, each after a comma */
};

/* They write to the exchange's `out`. */
struct ng_dialect {
  enum ng_endpoint place;
  int (*read)(struct ng_exchange *exchange); /* what is not sampling, and checks it */
  /* Readies the query and the dialect for the next choice. It may be NULL. */
  void (*next_choice)(struct ng_exchange *exchange);
  /* Gets each ng_event of the answer. */
  void (*tell)(struct ng_exchange *exchange, int event, const char *text, size_t size);
  void (*end_choice)(struct ng_exchange *exchange);
  void (*end)(struct ng_exchange *exchange);
  void (*fail)(struct ng_exchange *exchange); /* in mid-stream; may be NULL */
  const char *id, *object, *chunk;            /* for choices.c */
};

/* exchange.c */
void ng_run_exchange(struct ng_exchange exchange);

void ng_write_timings(struct ng_buffer *out, const struct ng_usage *usage);
void ng_write_call_id(struct ng_buffer *out, const struct ng_exchange *exchange, size_t call);

/* choices.c, for replies that are a list of them. In a stream each one is an event, and has no
 * `reason` until the last. */
void ng_open_choice(struct ng_exchange *exchange);
void ng_close_choice(struct ng_exchange *exchange, const char *reason);
void ng_end_choices(struct ng_exchange *exchange);

/* settings.c: these apply the request to the query. The second is for the messages, thinking,
 * tools and the schema. */
int ng_load_sampling(struct ng_exchange *exchange);
int ng_load_chat_settings(struct ng_exchange *exchange, const struct ng_json *request);

/* settings.c: whole numbers. The second takes a member, and leaves `*out` if that is NULL. */
bool ng_read_whole(const struct ng_json *value, size_t least, size_t most, size_t *out);
int ng_read_bounded(ng_session *session, const struct ng_json *value, size_t least, size_t most,
                    size_t *out);

/* fields.c: refuses a field of the object that would change the answer and is not honoured. */
int ng_check_fields(ng_session *session, const struct ng_json *object, enum ng_endpoint place);

/* texts.c: a field that is a text, a list of ids, or a list of up to `most` of those. Gives the
 * first, which the others follow; the second appends the ids of one that is a list. */
int ng_find_texts(ng_session *session, const struct ng_json *request, const char *name, size_t most,
                  const struct ng_json **first, size_t *count);
void ng_append_ids(struct ng_buffer *ids, const struct ng_json *list);

/* items.c: a request for a response, with its input as `messages` and its tools as a chat's. */
int ng_translate_request(ng_session *session, const struct ng_json *request, struct ng_buffer *out);

/* logit_bias.c: gives the query the request's `logit_bias`. */
int ng_load_biases(struct ng_exchange *exchange);

#endif
