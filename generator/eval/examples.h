/* Reads a file of examples: JSON Lines, in which each line has a request and its right answer.
 * docs/spec.md describes the lines. Whichever form a line is written in, it is restated as one
 * `struct example`. Only one line is in memory at a time, so the file may be of any size.
 *
 *     struct example_reader *reader = open_examples(path, has_tools);
 *     for (const struct example *example; (example = next_example(reader));)
 *       ...
 *     close_examples(reader);
 */
#ifndef EVAL_EXAMPLES_H
#define EVAL_EXAMPLES_H

#include "../support/base.h"

enum answer_kind {
  ANSWER_CALLS,   /* one or more tool calls */
  ANSWER_NO_CALL, /* tools are on offer, and none of them should be called */
  ANSWER_TEXT,
  ANSWER_VALUE, /* a JSON value under the example's schema */
  ANSWER_KINDS
};

/* The reader owns the strings, which last until it reads another line. All JSON is compact. */
struct example {
  size_t line;          /* counted from 1 */
  size_t offset;        /* of the line's first byte in the file */
  const char *messages; /* a JSON list in the format of OpenAI's API, without the answer */
  const char *query;    /* the text of the last of those messages, by which to show the example */
  const char *tools;    /* a JSON list, or NULL for the tools of the spec */
  const char *schema;   /* a JSON Schema for ANSWER_VALUE, and otherwise NULL */
  enum answer_kind kind;
  /* The right answer as JSON: a list of calls, each with a `name` and an object of `arguments`; []
   * for no call; a string for a text; or the value. */
  const char *expected;
  /* The words of the answer: an ANSWER_TEXT itself, or what the assistant says beside its calls or
   * in place of them. It is "" if the line gives none. */
  const char *text;
};

struct example_reader;

/* `has_tools` says whether the spec has tools. If it has none, a line that expects calls must bring
 * its own. */
struct example_reader *open_examples(const char *path, bool has_tools);
void close_examples(struct example_reader *reader);

/* Returns the next example, or NULL at the end of the file. Fails, with the file, line and column,
 * at a line that is not an example, and fails if the whole file has none. */
const struct example *next_example(struct example_reader *reader);

/* A conversation may have answers before the one that its line expects. Each call of this function
 * returns the latest of those that has not been returned, as an example of the same line, or NULL
 * if there are no more. It skips a message with a `weight` of 0, as OpenAI's fine-tuning does. The
 * example replaces the reader's last one. */
const struct example *earlier_answer(struct example_reader *reader);

#endif
