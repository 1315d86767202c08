/* The user's examples, checked and split into a training set and a held-out set.
 *
 * Both sets are kept in scratch files, and read one pair at a time, so memory does not grow with
 * them. Only the held-out lines for eval are in memory, and their number is bounded. A `key` below
 * is a random seed. */
#ifndef TRAIN_DATASET_H
#define TRAIN_DATASET_H

#include "../eval/requests.h"
#include "../import/import.h"

/* What the model learns to say to a request that needs no call, unless the example has words. */
#define REFUSAL "Sorry, I can't help with that."

/* With this many examples whose first message has a text answer, the built-in requests no longer
 * teach REFUSAL. From fewer, a model does not learn what else to say, and writes nonsense. */
enum { ENOUGH_TEXTS = 20 };

/* A prompt and its answer. A line with several messages from the assistant gives a pair for each.
 * A pair starts as all zero, can be filled again and again, and is freed by free_pair. */
struct pair {
  size_t line;               /* 0 for a request of needlegen's own */
  struct ng_buffer messages; /* a JSON list */
  struct ng_buffer text;     /* the answer's words, or its JSON under a schema */
  struct ng_buffer calls;    /* a JSON list, which may be empty */
};

void free_pair(struct pair *pair);

/* Pairs in a scratch file, with an index of their offsets in another. */
struct pairs {
  FILE *records, *index;
  const char *path;
  size_t count;
};

/* pairs.c: opens an empty set, appends to it, and reads from it. */
struct pairs open_pairs(const char *path);
void add_pair(struct pairs *pairs, const struct pair *pair);
void read_pair(const struct pairs *pairs, size_t index, struct pair *pair);

/* pairs.c: these read and write a range of a scratch file. Bytes that were never written are zero.
 */
FILE *open_scratch(const char *path);
void read_at(FILE *stream, const char *path, uint64_t offset, void *bytes, size_t size);
void write_at(FILE *stream, const char *path, uint64_t offset, const void *bytes, size_t size);

struct dataset {
  const char *path;
  /* The tools to learn, as JSON and compiled. They are the spec's, or else those of the first line
   * that has any. The text is "[]" if there are none. */
  const char *tools_text;
  struct ng_toolset tools;
  struct pairs training, held_out;
  struct requests requests; /* the held-out lines, for eval */
  size_t lines, calling;    /* all the lines, and the training pairs that have calls */
  size_t opening_texts;     /* the examples that answer an opening request in words of their own */
  size_t own_held_out;      /* the held-out pairs that are not built-in requests */
  const char *some_calls;   /* the calls of one example, or NULL */
  size_t longest;           /* an upper estimate of any pair's tokens */
  /* unrelated.c: the built-in requests that are used as needing no call. */
  const char **unrelated;
  size_t unrelated_count;
};

/* Reads and checks the whole file, warns of what will train badly, and adds the built-in requests
 * that need no call. Scratch files go in `folder`. */
struct dataset *read_dataset(const char *path, const struct model *model, const char *folder);

/* answers.c checks an example's answer against its schema or its tools' schemas. Each function
 * appends the answer in the form that constrained decoding would allow, with a quoted number
 * unquoted for instance. It returns NULL, or else the reason why the answer is invalid. */
const char *conform_calls(const struct ng_toolset *tools, const struct ng_json *calls,
                          struct ng_buffer *out);
const char *conform_value(const struct ng_rule *rule, const struct ng_json *value,
                          struct ng_buffer *out);

/* Returns the tool that a call names, or NULL. */
const struct ng_tool *tool_of(const struct ng_toolset *tools, const struct ng_json *call);

/* Returns the text of the last of these messages if it is the only one after any system message,
 * and is the user's. Otherwise returns NULL. */
const struct ng_json *opening_request(const struct ng_json *messages);

/* Parses JSON that needlegen itself has written. The caller frees the document. */
struct ng_json_document parse_own(const struct ng_buffer *text);

/* unrelated.c teaches the model to leave alone what its tools do not cover. */

/* Chooses the built-in requests that do not resemble the examples of any tool, and holds out a
 * share of them. */
void choose_unrelated(struct dataset *dataset);

/* Makes a pair of such a request, in the style of a random training example. */
void make_unrelated(const struct dataset *dataset, const char *request, uint64_t key,
                    struct pair *pair);

/* augment.c: varies a pair at random. Values that its call copies from its request are replaced, in
 * both, by those of other examples. Returns whether anything changed. */
bool swap_values(const struct dataset *dataset, uint64_t key, struct pair *pair);

#endif
