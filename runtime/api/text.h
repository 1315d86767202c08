/* The interface of a language model: conversations, raw text and token ids. All text is UTF-8.
 * query.h has one function that takes every option at once. */
#ifndef NG_API_TEXT_H
#define NG_API_TEXT_H

#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)

struct ng_session;

/* Receives an answer as it is written, in whole characters, with a NUL after them. A return other
 * than 0 ends the answer. It must not call functions on the same session. */
typedef int (*ng_callback)(const char *text, size_t size, void *user);

/* A value for `max_tokens`, and the default of programs and bindings: up to 512 tokens after the
 * model's thoughts, which only the context limits. Any other limit counts the thoughts too. */
#define NG_DEFAULT_LIMIT (SIZE_MAX - 512)

/* All zero, or a NULL pointer, means greedy decoding until the model stops. */
typedef struct ng_options {
  size_t max_tokens; /* 0: no limit but the context */
  float temperature; /* 0: always the likeliest token */
  size_t top_k;      /* 0: no limit */
  float top_p;       /* 0 or 1: no limit */
  uint64_t seed;
  ng_callback callback;
  void *user; /* handed to the callback */
  /* The rest matter only with tools. The callback is then called with an empty text for each
   * token, and last with the whole answer. For Needle, `max_tokens` 0 means 512. */
  /* A comma-separated list of the tools that this turn may call, or NULL for all. */
  const char *tools;
  int must_call; /* not 0: the answer must call a tool */
  int one_call;  /* not 0: the answer may have only one call */
} ng_options;

/* More settings of the sampler. The penalties apply before the temperature, and `min_p` last of
 * all. All zero changes nothing. */
typedef struct ng_sampling {
  float min_p;             /* drops tokens that are less likely than this share of the likeliest */
  float repeat_penalty;    /* divides the logit of each token in the context; 0 or 1: none */
  float presence_penalty;  /* is subtracted from the logit of each token in the answer */
  float frequency_penalty; /* is subtracted once for each time that a token is there */
} ng_sampling;

/* Returns the sampling settings of the model's generation_config.json, and sets the temperature,
 * `top_k` and `top_p` of `options` from it. They are all zero unless it asks for sampling. */
ng_sampling ng_advised_sampling(ng_options *options);

/* Sets these for all later answers. NULL sets them to zero. */
int ng_set_sampling(struct ng_session *session, const ng_sampling *sampling);

/* Turns reasoning on or off from the next turn on, for a model whose description has `thinks`.
 * The default is that of its chat template. */
int ng_set_thinking(struct ng_session *session, int on);

/* Sets the most draft tokens that speculative decoding verifies in one forward pass, from 0 to
 * the default of 15. It changes only the speed, and never an answer. */
void ng_set_speculation(struct ng_session *session, size_t most);

enum ng_event {
  NG_EVENT_TEXT,
  NG_EVENT_THOUGHT,
  NG_EVENT_CALL,      /* the name of a tool */
  NG_EVENT_ARGUMENTS, /* the next piece of that call's arguments, as JSON */
  NG_EVENT_START      /* the prompt has been read; only a query's listener gets this */
};

/* Receives each part of an answer as it is written, with its ng_event. The text is whole
 * characters, and has no NUL after it. In all else it is like an ng_callback. Setting NULL
 * removes the listener. */
typedef int (*ng_listener)(int event, const char *text, size_t size, void *user);
void ng_set_listener(struct ng_session *session, ng_listener listener, void *user);

/* What the model thought before its last answer, or "". The session owns the text. */
const char *ng_reasoning(const struct ng_session *session);

/* Why an answer ended. */
enum ng_ending {
  NG_ENDED_BY_MODEL,
  NG_ENDED_BY_MAX_TOKENS,
  NG_ENDED_BY_CONTEXT,
  NG_ENDED_BY_CALLBACK,
  NG_ENDED_BY_GRAMMAR, /* the schema allows no token that the model has */
  NG_ENDED_BY_STOP     /* a stop string of a query */
};

/* An answer. The session owns all that it points to, until the next call on the session. */
typedef struct ng_answer {
  const char *text; /* ends with a NUL */
  size_t size;
  const int32_t *prompt_ids; /* all that this turn added before the answer */
  size_t prompt_count;
  const int32_t *ids; /* without the stop token */
  size_t count;
  int ending; /* an ng_ending; compilers disagree on the size of an enum */
} ng_answer;

/* Starts a new conversation under this system message; NULL means the model's default. */
int ng_set_system(struct ng_session *session, const char *text);

/* From the next turn on, each answer is JSON that satisfies this JSON Schema; NULL lifts that. */
int ng_set_schema(struct ng_session *session, const char *schema);

/* Starts a new conversation with this JSON list of tools; NULL means those of the spec. */
int ng_set_tools(struct ng_session *session, const char *tools);

/* The names of the tools that the last turn could call, as a JSON list. The session owns it. */
const char *ng_selected_tools(const struct ng_session *session);

/* Returns how sure the model was of its last answer. Under a schema this is the lowest
 * probability of any token of a value. With tools it is the answer's `confidence`, and for plain
 * text it is 1. */
float ng_confidence(const struct ng_session *session);

/* Lists the values of the last answer that differ from what the model wrote, because the schema
 * did not allow that. It is a JSON list of paths, such as ["age","stops[0].time"], and is
 * usually "[]". A path within a call starts with the tool's name, and "$" stands for the whole
 * answer. The session owns the text. */
const char *ng_overruled(const struct ng_session *session);

/* From the next turn on, a call whose confidence is under `least` is held back, unless the options
 * have `must_call`. It is from 0, which holds back nothing, to 1. A negative value restores the
 * model's default. The slots of ng_chat_many have the setting of their session. */
int ng_set_min_confidence(struct ng_session *session, float least);

/* The calls that the last answer held back: a JSON list of objects with `name` and `arguments`, and
 * mostly "[]". The session owns the text. */
const char *ng_suppressed_calls(const struct ng_session *session);

/* Computes the prefix, which is the system message and the tools, so that the first turn finds
 * it in the KV cache. Returns the number of its tokens, or a negative status. */
int ng_prepare(struct ng_session *session);

/* Adds a user's or an assistant's message to the conversation, without answering it. For Needle,
 * an assistant's message is a JSON list of calls. */
int ng_add_message(struct ng_session *session, int from_assistant, const char *text);

/* Adds a system message in the middle of the conversation, if the chat template has a place for
 * one. Not for Needle. */
int ng_add_system(struct ng_session *session, const char *text);

/* The first adds an assistant's message with a JSON list of calls, each with `name` and
 * `arguments`. The second adds the result of one call, and ng_reply then answers. Needle
 * supports neither. */
int ng_add_calls(struct ng_session *session, const char *text, const char *calls);
int ng_add_result(struct ng_session *session, const char *text);

/* Adds a user's message, and answers it. The spelling of a special token in `text` stays plain
 * text. If the last answer made calls and `text` is JSON, it is taken as their result. `answer`
 * may be NULL. With tools the answer is one JSON object, which Needle gives even with
 * NG_CONTEXT_OVERFLOW. */
int ng_chat(struct ng_session *session, const char *text, const ng_options *options,
            ng_answer *answer);

/* Answers the messages that were added. Unless `start` is NULL, the assistant has written that much
 * already, and `answer` gets the rest; no schema may be set then. Not for Needle. */
int ng_reply(struct ng_session *session, const char *start, const ng_options *options,
             ng_answer *answer);

/* Starts a new conversation of a JSON list of messages, as OpenAI's API has them, and answers it.
 * Their system message, if any, holds until that conversation ends, as by ng_reset or another list;
 * without one, the session's does. Roles may be in any case. A last message from the assistant is
 * continued. After a failure, the earlier conversation goes on. */
int ng_chat_messages(struct ng_session *session, const char *messages, const ng_options *options,
                     ng_answer *answer);

/* Returns the conversation as a JSON list that ng_chat_messages reads, or NULL if memory has run
 * out. The spec's system message and the model's reasoning are not in it. The session owns the text
 * until the next call on it. */
const char *ng_messages(struct ng_session *session);

/* Saves the conversation, with its system message, its tools and its KV cache. The file has the
 * same bytes on every target, and replaces an earlier one only once it is whole. Messages that were
 * added but not yet computed are computed first. `path` is UTF-8. The error for a file that cannot
 * be written or read is NG_FILE_ERROR, with `errno` set. Without an operating system it is
 * NG_UNSUPPORTED. */
int ng_save(struct ng_session *session, const char *path);

/* Replaces the conversation, the system message and the tools by those of a saved state. The schema
 * and the sampling settings stay. The next answer is then what the saved session would have given.
 *
 * A state from another model, dtype or release opens too, but without its cache: ng_position is 0,
 * and the next turn computes the messages again. So does a file that holds only a JSON list of
 * messages. A damaged file gives NG_BAD_ARGUMENT, and leaves the session as it was. */
int ng_load(struct ng_session *session, const char *path);

/* The same in memory. The session owns the saved bytes, which last until ng_save_state is called
 * again or the session is closed. The bytes to load need no alignment. */
int ng_save_state(struct ng_session *session, const void **bytes, size_t *size);
int ng_load_state(struct ng_session *session, const void *bytes, size_t size);

/* One request of ng_chat_many, which is a conversation of its own. Where a member is NULL, the
 * session's setting applies. */
typedef struct ng_request {
  const char *text;     /* the user's one turn, */
  const char *messages; /* or, if not NULL, as for ng_chat_messages */
  const char *tools, *schema;
  const ng_options *options;
} ng_request;

/* Receives the answer to a request, or a status for which ng_error(slot) has the reason. Both last
 * until it returns. It is called from several threads, one at a time. A return other than 0 keeps
 * any more requests from being started. */
typedef int (*ng_receiver)(size_t index, int status, const ng_answer *answer,
                           const struct ng_session *slot, void *user);

/* Answers many requests with continuous batching, `parallel` at a time: at most 64, or 8 if it
 * is 0. Each gets exactly the answer that it would get alone, but they finish in any order. The
 * session's own conversation stays as it is. */
int ng_chat_many(struct ng_session *session, const ng_request *requests, size_t count,
                 size_t parallel, ng_receiver receive, void *user);

/* Sets a function that is asked before each batch of a prompt's tokens is computed; NULL removes
 * it. If it returns other than 0, the call fails with NG_INTERRUPTED. The conversation is then
 * as it was, though ng_position may be lower, and the next turn computes what the KV cache has
 * lost. The function runs on the caller's thread, and must not call functions on the same
 * session. ng_feed does not ask it. For Needle, an interrupted ng_continue resets the session. */
void ng_set_interrupt(struct ng_session *session, int (*interrupt)(void *user), void *user);

/* Appends `text` to the sequence and continues it, without the chat template. The spelling of a
 * special token becomes that token. */
int ng_continue(struct ng_session *session, const char *text, const ng_options *options,
                ng_answer *answer);

/* Tokenizes `size` bytes of text, without BOS, and with special tokens recognised. The session
 * owns `*ids` until the next call on it. */
int ng_tokenize(struct ng_session *session, const char *text, size_t size, const int32_t **ids,
                size_t *count);

/* Appends `count` tokens, and writes the logits after each of the last `rows` of them to
 * `logits`, as [rows][vocabulary]. With `rows` 0, `logits` may be NULL. */
int ng_feed(struct ng_session *session, const int32_t *ids, size_t count, float *logits,
            size_t rows);

#pragma GCC visibility pop
#endif
