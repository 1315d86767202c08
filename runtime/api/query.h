/* One request and one structured answer. The command line, the server, and the Python, Java and
 * JavaScript packages all ask through ng_ask, so they have the same options and the same defaults.
 *
 *     ng_query query = ng_default_query(session);
 *     query.text = "Where is Lima?";
 *     query.options.temperature = 0;
 *     if (ng_ask(session, &query) == NG_OK)
 *       puts(ng_last_result(session)->text);
 */
#ifndef NG_API_QUERY_H
#define NG_API_QUERY_H

#ifndef NG_API_TEXT_H
#include "text.h"
#endif

#pragma GCC visibility push(default)

/* What the `text` of a query is. */
enum ng_query_kind {
  NG_ASK_TEXT,     /* the user's next turn, as for ng_chat */
  NG_ASK_MESSAGES, /* a JSON list of messages, as for ng_chat_messages */
  NG_ASK_RESULTS,  /* a JSON list with a result for each of the last calls */
  NG_ASK_RAW       /* text to continue without the chat template, as for ng_continue */
};

enum { NG_MAX_STOPS = 64, NG_MAX_STOP_BYTES = 256, NG_MAX_TOP_LOGPROBS = 20, NG_MAX_BIAS = 100 };

/* As a query's repeat penalty: the one that the model's makers advise, unless decoding is greedy.
 */
#define NG_ADVISED_PENALTY (-1.0F)

/* A number that is added to one token's logit, from -NG_MAX_BIAS to NG_MAX_BIAS. */
typedef struct ng_bias {
  int32_t id;
  float bias;
} ng_bias;

/* A request. Start from ng_default_query, and change what you need. Its settings apply to this
 * answer only, except for `tools`, which stay. */
typedef struct ng_query {
  int kind; /* an ng_query_kind */
  const char *text;
  const int32_t *ids; /* with NG_ASK_RAW and no `text`: the tokens to continue */
  size_t id_count;
  /* NULL keeps the session's tools. A JSON list of other tools starts a new conversation with them,
   * as ng_set_tools does, and "" stands for the tools of the spec. */
  const char *tools;
  const char *schema; /* a JSON Schema for this answer; NULL keeps the session's */
  ng_options options;
  ng_sampling sampling;
  size_t speculate;     /* as for ng_set_speculation */
  float min_confidence; /* as for ng_set_min_confidence, from 0 to 1 */
  int thinks;           /* as for ng_set_thinking */
  /* The answer ends before the first of these strings that it contains. They are sought in its text
   * and in the special tokens between, but not in its reasoning or its calls. */
  const char *const *stop;
  size_t stop_count;
  const ng_bias *logit_bias;
  size_t bias_count;
  int logprobs;        /* whether the result gets the log-probability of each token of its text */
  size_t top_logprobs; /* and those of this many of the likeliest tokens at each position */
  int new_answer;      /* a last message from the assistant is answered, and not continued */
  int echo;            /* with NG_ASK_RAW: starts a new sequence, and the text with the prompt */
  int prompt_only;     /* with NG_ASK_RAW: generates nothing, as to score an echoed prompt */
  /* Saves the work of computing the result's confidences, which are then meaningless. */
  int skips_confidence;
  /* These two callbacks take the place of the session's for this query. Either may be NULL, and
   * both are passed `user`. This listener also gets NG_EVENT_START. This interrupt is also asked
   * before each token of the answer, and then ends the answer there. */
  ng_listener listener;
  int (*interrupt)(void *user);
  void *user;
  /* If the context has too little room for the prompt and an answer, drops the oldest turns from
   * the conversation. System messages and tools stay, and a result goes only with its call. It has
   * no effect on raw text, or on an `endless` model, whose conversations never fill the context. */
  int truncate;
} ng_query;

/* A query with the sampling that the model's makers advise, a fresh seed and NG_DEFAULT_LIMIT. Its
 * `thinks`, `speculate` and `min_confidence` are as they are set in the session. */
ng_query ng_default_query(const struct ng_session *session);

/* Sets a number of the query by its name: max_tokens, temperature, top_k, top_p, min_p,
 * repeat_penalty, presence_penalty, frequency_penalty, speculate or min_confidence. */
int ng_set_number(struct ng_session *session, ng_query *query, const char *name, double value);

/* Sets which calls the answer may have: "auto", "none", "required", or the name of the one tool to
 * call. The query keeps a pointer to `choice`. */
void ng_set_tool_choice(ng_query *query, const char *choice);

/* Answers a query; ng_last_result has the answer. After a failure the conversation and its tools
 * are as they were. */
int ng_ask(struct ng_session *session, const ng_query *query);

/* As ng_chat_many, for queries of text or messages. The receiver finds each structured answer in
 * ng_last_result(slot). */
int ng_ask_many(struct ng_session *session, const ng_query *queries, size_t count, size_t parallel,
                ng_receiver receive, void *user);

enum { NG_MAX_CHOICES = 1024 };

/* Classifies: stores in shares[i] how likely the model is to answer the query with exactly
 * choices[i] and then end its turn. The shares are normalised over the choices, so they add up to
 * 1, and they have the same bits on every target.
 *
 * A choice also counts with its first letter in the other case (A to Z only) and with a final full
 * stop: the share of "yes" sums "yes", "Yes", "yes." and "Yes.". If two choices differ only in
 * those ways, all choices are taken literally. An empty or repeated choice is an error.
 *
 * Only the query's `kind`, `text`, `interrupt` and `user` matter; it may not be raw, or have tools
 * or a schema. The session's tools stay in the prompt, and its schema does not apply. The model
 * does not think first. The conversation is left as it was. Needle returns NG_UNSUPPORTED. */
int ng_choose(struct ng_session *session, const ng_query *query, const char *const *choices,
              size_t count, float *shares);

typedef struct ng_call {
  const char *name;
  const char *arguments; /* a JSON object */
} ng_call;

/* The model's own natural logarithm of a token's probability: before any bias, penalty, temperature
 * or schema. It is at least -9999. */
typedef struct ng_logprob {
  int32_t id;
  float logprob;
} ng_logprob;

/* Returns the bytes of a token, and stores their number. They have no final NUL, may be only part
 * of a UTF-8 character, and last as long as the program. An unknown id has no bytes. */
const char *ng_token_bytes(int32_t id, size_t *size);

/* One token of an answer's text. */
typedef struct ng_token {
  size_t start, end; /* its bytes in the text; equal if it completes no character */
  int known;         /* 0 for the first token of an echoed prompt, which has only its id */
  ng_logprob own;
  ng_logprob top[NG_MAX_TOP_LOGPROBS]; /* the query's `top_logprobs`, the likeliest first */
} ng_token;

typedef struct ng_result {
  const char *text; /* without the reasoning and the calls; ends with a NUL */
  size_t size;
  const char *reasoning;
  /* With tools, the whole answer as the line of JSON that ng_chat gives and programs print. It is
   * NULL where they give the text. */
  const char *report;
  /* the calls that are made, and those that `min_confidence` held back */
  const ng_call *calls, *suppressed_calls;
  size_t call_count, suppressed_count;
  const char *const *overruled; /* the paths that ng_overruled lists */
  size_t overruled_count;
  float confidence;          /* as ng_confidence gives it */
  float argument_confidence; /* of a chat model's calls: that of their arguments' weakest token */
  int ending;                /* an ng_ending */
  int truncated;             /* neither the model nor a stop string ended it */
  int cut_call;              /* it was truncated within a call, which is therefore missing */
  const ng_token *logprobs;
  size_t logprob_count;
  const int32_t *prompt_ids, *ids; /* as in ng_answer */
  size_t prompt_count, count;
  size_t cached_count;     /* of the prompt's tokens, those that were in the KV cache already */
  size_t reasoning_count;  /* of the answer's tokens, those of its reasoning */
  size_t dropped_messages; /* that the query's `truncate` dropped to make room for this answer */
} ng_result;

/* The last answer of the session, whichever function asked for it. The pointer stays the same, and
 * what it points to lasts until the next call on the session. While a listener runs, the text, its
 * size and the log-probabilities cover what has been streamed so far. */
const ng_result *ng_last_result(const struct ng_session *session);

#pragma GCC visibility pop
#endif
