/* A Needle model's conversation. dialogue.c renders its messages, prefix.c chooses the tools and
 * keeps them in the cache, call.c decodes an answer, report.c writes it out, and validation.c
 * checks it. */
#ifndef NG_DIALOGUE_H
#define NG_DIALOGUE_H

#include "../api/needle.h"
#include "../prompt/tools.h"
#include "../session/text.h"

struct ng_dialogue {
  struct ng_toolset declared, extraction; /* the second stands in while a schema is set */
  struct ng_buffer embeddings;            /* of the declared tools, once needed */
  bool baked;                             /* those are the spec's */
  struct ng_buffer offered, trial; /* const struct ng_tool *: for the last turn, and for this one */
  struct ng_buffer names;          /* of those offered, as JSON */
  struct ng_buffer prefix;         /* ids for those on trial */
  void *after_prefix;              /* the head of the state */
  struct ng_buffer history;        /* the last ids after the prefix, in case that changes */
  struct ng_buffer heard;          /* the last text of the conversation, to ground values in */
  struct ng_buffer keys, scratch;
  bool begun, called;
};

static inline size_t ng_tool_count(const struct ng_buffer *tools) {
  return tools->size / sizeof(const struct ng_tool *);
}

static inline const struct ng_tool *ng_tool_at(const struct ng_buffer *tools, size_t index) {
  return ((const struct ng_tool *const *)tools->data)[index];
}

/* prefix.c: fills in `trial` and `prefix`, and leaves the sequence as it is. With `request` NULL,
 * the tools of the last turn stay. `named` may be NULL. */
int ng_plan_prefix(ng_session *session, const char *request, const char *named);

/* prefix.c: whether tools are retrieved; and their embeddings, if so. */
bool ng_retrieves(const struct ng_dialogue *dialogue);
int ng_embed_tools(ng_session *session);

/* prefix.c: whether the sequence goes on from the planned prefix; and starts it from there, which
 * returns the number of tokens that had to be computed, or NG_INTERRUPTED. */
bool ng_has_prefix(const ng_session *session);
int ng_enter_prefix(ng_session *session);

struct ng_outcome {
  enum ng_ending ending;
  bool after_result;
  struct ng_buffer reasoning;
  const char *calls; /* JSON, not ended by a NUL; NULL if there is no whole list */
  size_t size;
  float confidence;
  double prefill_rate, decode_rate;
};

/* call.c: decodes into the part's `answer`, from its logits, and leaves the turn closed. */
void ng_decode_calls(ng_session *session, const ng_options *options, size_t room,
                     struct ng_outcome *outcome);

/* report.c: writes the part's `text`, and returns how many calls it delivers. */
size_t ng_report(ng_session *session, const char *request, const struct ng_outcome *outcome);

/* validation.c: appends the paths of a call's values that are not in `heard`, each as a JSON string
 * and a comma; and whether the request forbids what the calls do. */
void ng_list_ungrounded(struct ng_buffer *out, const struct ng_tool *tool,
                        const struct ng_json *arguments, const char *heard);
bool ng_is_negated(const char *request, const struct ng_json *calls);

/* validation.c: appends text in the form that those two compare. */
void ng_fold(struct ng_buffer *out, const char *text, size_t size);

#endif
