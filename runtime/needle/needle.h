/* What is Needle's own. protocol.c renders its messages, prefix.c retrieves the tools and keeps
 * them in the cache, answer.c reads an answer's tokens, report.c writes it out, and validation.c
 * checks it.
 */
#ifndef NG_NEEDLE_H
#define NG_NEEDLE_H

#include "../api/needle.h"
#include "../conversation/conversation.h"

struct ng_protocol_state {
  struct ng_buffer prefix; /* ids for the tools on trial */

  struct ng_buffer recent_ids; /* the last ids after the prefix, in case that changes */
  struct ng_buffer evidence;   /* the last text of the conversation, to ground values in */
  struct ng_buffer scratch;
  struct ng_json_document message; /* the turn's, if it is a result or the assistant's calls */
  bool begun;
  /* Of the answer. */
  const char *calls; /* JSON, not ended by a NUL; NULL if there is no whole list */
  size_t size;
  double prefill_rate, decode_rate;
};

/* prefix.c: puts tools on trial and fills in `prefix`, but leaves the sequence as it is. With
 * `request` NULL, the tools of the last turn stay. `named` may be NULL. */
int ng_plan_prefix(struct ng_conversation *conversation, const char *request, const char *named);
bool ng_retrieves(const struct ng_offer *offer);

/* prefix.c: appends the ids that the contrastive head reads for a text. */
void ng_encode_to_embed(const char *text, struct ng_buffer *ids);

/* prefix.c: whether the sequence goes on from the planned prefix; and starts it from there, which
 * returns a status. */
bool ng_has_prefix(const struct ng_conversation *conversation);
int ng_enter_prefix(struct ng_conversation *conversation);

/* answer.c: decodes, and leaves the turn closed. */
void ng_decode_calls(struct ng_conversation *conversation, size_t room);

/* report.c: finishes the answer, writes its report or its schema's value, and returns how many
 * calls it delivers. */
size_t ng_report(struct ng_conversation *conversation, const char *request);

/* validation.c: appends the paths of a call's values that are not in `evidence`, each as a JSON
 * string and a comma; and whether the request forbids what the calls do. */
void ng_list_ungrounded(struct ng_buffer *out, const struct ng_tool *tool,
                        const struct ng_json *arguments, const char *evidence);
bool ng_is_negated(const char *request, const struct ng_json *calls);

/* validation.c: appends text in the form that those two compare. */
void ng_fold(struct ng_buffer *out, const char *text, size_t size);

#endif
