/* Scores a model on requests whose right answers are known. Reading, scoring and printing are
 * separate steps, so that a caller can check a file before it builds anything, and can score
 * several builds on the same requests. */
#ifndef EVAL_REQUESTS_H
#define EVAL_REQUESTS_H

#include "../../runtime/json/json.h"
#include "examples.h"
#include "library.h"

/* Starts as {0}. */
struct requests {
  struct example *items;
  size_t count;
};

/* Adds a copy of the example. */
void add_request(struct requests *requests, const struct example *example);

/* Reads a whole file; see open_examples. */
struct requests read_requests(const char *path, bool has_tools);

/* Whether two JSON values are equal, whatever the order of their keys. A schema gave `got` its
 * type, so a number or a boolean may be expected in quotes. NULL equals nothing. */
bool is_same_value(const struct ng_json *expected, const struct ng_json *got);

/* What the model made of one request. */
struct outcome {
  const struct example *example;
  bool right;
  const char *got;        /* as JSON, in the form of the example's `expected` */
  const char *text;       /* what the model wrote, without its reasoning and its calls */
  const char *suppressed; /* a JSON list of the calls that min_confidence held back */
  const char *error;      /* why the answer is invalid, or NULL */
  size_t call_count;
  float confidence;
};

struct tally {
  size_t right, total;
};

struct score {
  struct tally all, by_kind[ANSWER_KINDS];
  size_t invalid; /* the answers that failed, or were cut inside a call or a JSON value */
  /* The seconds that one request takes when it runs alone, from a sample of `timed` requests. */
  double median_seconds, p95_seconds;
  size_t timed;
  struct outcome *outcomes; /* one for each request, in their order */
};

/* Answers the requests, of which there must be at least one, with greedy decoding. Up to `timed` of
 * them run alone, for the latency. */
struct score score_requests(const struct requests *requests, const struct library *library,
                            size_t timed);

/* These print each wrong answer beside the right one, and the table of counts and latency. */
void print_misses(const struct score *score);
void print_score(const struct score *score);

/* Returns the counts and the latency as a JSON object, with or without a list of the misses. */
char *score_as_json(const struct score *score, bool with_misses);

#endif
