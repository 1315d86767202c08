/* OpenAI's API. exchange.c takes every request for text from its settings to its last byte: the
 * choices, stop strings, counts and errors. What an endpoint reads and writes is its dialect:
 * chat.c, completions.c or responses.c. Those that return int give a status. */
#ifndef NG_OPENAI_H
#define NG_OPENAI_H

#include "../conversation/conversation.h"
#include "serve.h"

enum { NG_MAX_STOPS = 64, NG_MAX_ANSWERS = 128, NG_MAX_RIVALS = 20 };

enum ng_place {
  NG_IN_CHAT = 1,
  NG_IN_COMPLETION = 2,
  NG_IN_RESPONSE = 4,
  NG_IN_MESSAGE = 8,
  NG_IN_TURN = 16 /* the body of /complete */
};

#define NG_TURN_ADVICE                                                                             \
  "; /complete follows the server's flags, so use those or /v1/chat/completions"

struct ng_chance {
  int32_t id;
  float logarithm;
};

/* A token of a choice's text. */
struct ng_score {
  size_t start, end; /* equal if it ends no character */
  bool known;        /* false for the first of a sequence, which has only its id */
  struct ng_chance own, rivals[NG_MAX_RIVALS];
};

/* `logprobs` and `logit_bias`. */
struct ng_scores {
  bool wanted;
  size_t rivals;           /* the likeliest tokens to list for each */
  float *biases, *logits;  /* [vocabulary], or NULL. The logits are the model's own, for the next */
  struct ng_buffer tokens; /* of this choice */
  size_t told, ready;      /* so many have been written, and are known to be in its text */
};

struct ng_stops {
  const struct ng_json *strings[NG_MAX_STOPS + 1]; /* up to a NULL */
  struct ng_buffer tail, in_text;
  size_t read, clear; /* so much of the text has been searched, and is before any stop string */
};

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
  ng_options options;
  bool streams, writes_nothing;
  struct ng_stops stops;
  struct ng_buffer allowed; /* the names of `allowed_tools`, which the options point to */
  size_t prompts, each;     /* choices for each */
  struct ng_scores scores;
  struct ng_usage usage;
  struct ng_buffer out; /* not sent yet */
  bool sent;            /* some of it has been, so an error is an event */
  /* The choice in hand. */
  size_t index;
  double started; /* to write */
  struct ng_buffer text;
  size_t checked;         /* so many of its tokens are known to be no stop token */
  size_t echoed, settled; /* so much of the text is the prompt, and is before any stop string */
  bool stopped, whole;    /* by a stop string; by that or by the model */
  const struct ng_json *calls; /* once it has ended: the whole ones, or NULL if it has none */
  struct ng_buffer notes;      /* and members that OpenAI does not have, each after a comma */
};

/* They write to the exchange's `out`. */
struct ng_dialect {
  enum ng_place place;
  int (*read)(struct ng_exchange *exchange); /* what is not sampling, and checks it */
  int (*answer)(struct ng_exchange *exchange, const ng_options *options, ng_answer *answer);
  /* An ng_event, but text only once it is settled. */
  void (*tell)(struct ng_exchange *exchange, int event, const char *text, size_t size);
  void (*end_choice)(struct ng_exchange *exchange);
  void (*end)(struct ng_exchange *exchange);
  /* These may be NULL: once a choice's prompt has been read, and for an error in mid-stream. */
  void (*start_choice)(struct ng_exchange *exchange);
  void (*fail)(struct ng_exchange *exchange);
  const char *id, *object, *chunk; /* for choices.c */
};

/* exchange.c. The second is a callback, for an answer that is only text. */
void ng_run_exchange(struct ng_exchange exchange);
int ng_take_text(const char *text, size_t size, void *exchange);
void ng_write_timings(struct ng_buffer *out, const struct ng_usage *usage);
void ng_write_call_id(struct ng_buffer *out, const struct ng_exchange *exchange, size_t call);

/* choices.c, for replies that are a list of them. In a stream each one is an event, and has no
 * `reason` until the last. */
void ng_open_choice(struct ng_exchange *exchange);
void ng_close_choice(struct ng_exchange *exchange, const char *reason);
void ng_end_choices(struct ng_exchange *exchange);

/* stops.c. The first reads the request's `stop`, which may be NULL. The second has the search go on
 * after so many bytes of the text. */
int ng_read_stops(ng_session *session, const struct ng_json *stop, struct ng_stops *stops);
void ng_restart_stops(struct ng_stops *stops, size_t size);

/* stops.c: searches what is new of the text, followed by the spelling of a special token if that
 * has a size. Returns whether a stop string is complete, in which case it starts at `clear`. */
bool ng_find_stop(struct ng_stops *stops, const struct ng_buffer *text, const char *special,
                  size_t special_size);

/* stops.c: whether this is an added token, such as </think>, that a stop string spells exactly. */
bool ng_is_stop_token(const struct ng_stops *stops, int32_t id);

/* settings.c: these apply the request to the session and the options. The second is for thinking,
 * tools and the schema. */
int ng_load_sampling(struct ng_exchange *exchange);
int ng_load_chat_settings(struct ng_exchange *exchange, const struct ng_json *request);

/* settings.c: whole numbers. The second takes a member, and leaves `*out` if that is NULL. */
bool ng_read_whole(const struct ng_json *value, size_t least, size_t most, size_t *out);
int ng_read_bounded(ng_session *session, const struct ng_json *value, size_t least, size_t most,
                    size_t *out);

/* fields.c: refuses a field of the object that would change the answer and is not honoured. */
int ng_check_fields(ng_session *session, const struct ng_json *object, enum ng_place place);

/* texts.c: a field that is a text, a list of ids, or a list of up to `most` of those. Gives the
 * first, which the others follow; the second appends the ids of one that is a list. */
int ng_find_texts(ng_session *session, const struct ng_json *request, const char *name, size_t most,
                  const struct ng_json **first, size_t *count);
void ng_append_ids(struct ng_buffer *ids, const struct ng_json *list);

/* items.c: a request for a response, with its input as `messages` and its tools as a chat's. */
int ng_translate_request(ng_session *session, const struct ng_json *request, struct ng_buffer *out);

/* scores.c. The first reads the biases, and has the follower keep the logits if they are wanted.
 * The second scores a token of the answer's text from those. */
int ng_start_scores(struct ng_exchange *exchange, struct ng_follower *follower);
void ng_score_token(struct ng_exchange *exchange, int32_t id, size_t start, size_t end);
void ng_add_score(struct ng_exchange *exchange, struct ng_score score, const float *logits);
void ng_settle_scores(struct ng_exchange *exchange, bool ended);

/* scores.c: a list of those from `first` that are ready, as chats and responses have it. */
void ng_write_scores(struct ng_buffer *out, const struct ng_scores *scores, size_t first,
                     bool with_bytes);
void ng_write_real(struct ng_buffer *out, float value); /* so that it reads back as it is */

static inline struct ng_score *ng_score_at(const struct ng_scores *scores, size_t index) {
  return (struct ng_score *)scores->tokens.data + index;
}

static inline size_t ng_score_count(const struct ng_scores *scores) {
  return scores->tokens.size / sizeof(struct ng_score);
}

#endif
