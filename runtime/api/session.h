/* Sessions of the compiled model.
 *
 * The weights are linked in, and all sessions share them. A session holds one sequence of
 * tokens, with its KV cache, its buffers and its threads. Sessions are independent of each
 * other, and each may be used by one thread at a time. No function prints or exits. */
#ifndef NG_API_H
#define NG_API_H

#include <stddef.h>

#pragma GCC visibility push(default)

typedef struct ng_session ng_session;

/* The status that functions return, unless their comment says otherwise. After a failure the
 * session is as it was before, and ng_error has the reason. */
enum ng_status {
  NG_OK = 0,
  NG_BAD_ARGUMENT = -1,
  NG_CONTEXT_OVERFLOW = -2,
  NG_OUT_OF_MEMORY = -3,
  NG_UNSUPPORTED = -4,
  NG_WRONG_RESULT = -5,
  NG_INTERRUPTED = -6,
  NG_FILE_ERROR = -7
};

/* The cost of one part of a forward pass, such as the MLPs, for one token. The figures for
 * attention are for each position that the token attends to. */
typedef struct ng_cost {
  const char *part;
  size_t bytes; /* that are read, of weights or of the KV cache */
  size_t multiply_adds;
  /* The most positions that attention sees, not counting an attention sink. It is 0 for other
   * parts. */
  size_t reach;
} ng_cost;

typedef struct ng_description {
  const char *name;
  const char *json;  /* shapes, sizes and kernels, as one JSON object */
  size_t context;    /* the most tokens that a session holds */
  size_t width;      /* d_model */
  size_t vocabulary; /* 0 for a lone attention layer */
  const ng_cost *costs;
  size_t parts;
  /* The next four describe Needle, and are 0 for other models but for an embedding model's size. */
  size_t window;         /* of its sliding-window attention */
  size_t max_prefix;     /* the most tokens in the attention sink */
  size_t embedding_size; /* of the contrastive head, or of an embedding model's vectors */
  int has_confidence;    /* whether there is a confidence head */
  /* What the model can do. Each is 0 or 1. */
  int calls_tools;
  int thinks; /* its thinking can be turned off */
  /* Each answer is Needle's line of JSON or a schema's value, and is not streamed as text. */
  int reports;
  int endless; /* `context` bounds the attention sink and one turn, and not the whole sequence */
  int writes_text;           /* it can answer in text, and not only with calls */
  int always_thinks;         /* it reasons before it answers, and has no switch for that */
  int schema_replaces_tools; /* a schema is offered to it as its only tool */
  int joins_results;         /* it reads the results of all its calls as one JSON list */
  int joins_system;          /* every system message goes to the start of the conversation */
} ng_description;

const ng_description *ng_describe(void);

/* Opens a session. With `threads` 0, it uses the fast cores that the process may run on, within
 * its CPU quota. On failure, returns NULL and, if `error` is not NULL, points it to a constant
 * message. */
ng_session *ng_open(int threads, const char **error);

/* Frees a session. NULL is allowed, and does nothing. */
void ng_close(ng_session *session);

/* Starts a new conversation. The system message, the tools and the schema stay set. */
void ng_reset(ng_session *session);

/* Returns the number of tokens of the conversation that are in the KV cache. */
size_t ng_position(const ng_session *session);

/* The number of threads that compute, the caller's included; 1 in a child that inherited the
 * session through fork. */
int ng_threads(const ng_session *session);

/* Which kernels it runs, such as "avx2" or "dotprod". */
const char *ng_kernels_name(const ng_session *session);

/* Starts profiling: the time that each part of a forward pass takes is added to `seconds`, which
 * has the description's `parts` items. NULL stops it. */
void ng_profile(ng_session *session, double *seconds);

/* Checks that this device computes the same bits as the build machine did. Resets the session. */
int ng_self_test(ng_session *session);

/* Why the last failed call failed. The session owns the text. */
const char *ng_error(const ng_session *session);

#pragma GCC visibility pop
#endif
