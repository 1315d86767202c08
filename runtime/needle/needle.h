/* The protocol of Needle, Cactus's model that answers only with tool calls.
 *
 * protocol.c renders its messages. prefix.c selects the tools for a request, and keeps them in
 * the KV cache as the attention sink. answer.c decodes an answer, and report.c writes it as
 * JSON. validation.c flags arguments that the conversation does not support. */
#ifndef NG_NEEDLE_H
#define NG_NEEDLE_H

#include "../api/needle.h"
#include "../conversation/conversation.h"

struct ng_protocol_state {
  struct ng_buffer prefix; /* the ids of the prefix for the turn that is being planned */

  /* The latest ids of the conversation, without those that are pending. When a turn needs
   * another prefix, a sliding window's worth of them is computed again after it. */
  struct ng_buffer recent_ids;
  /* The latest requests and results, folded by ng_fold. The values of arguments are looked for
   * in it. */
  struct ng_buffer evidence;
  struct ng_buffer scratch;
  struct ng_json_document message; /* the turn's, if it is a result or the assistant's calls */
  /* Whether there has been a user's message. The first one continues the turn that the prefix
   * opens. */
  bool begun;
  /* The rest describe the last answer. */
  const char *calls; /* JSON, not ended by a NUL; NULL if there is no whole list */
  size_t size;
  double prefill_rate, decode_rate;
};

/* prefix.c: selects the turn's tools into the offer's `trial` and fills in `prefix`, but leaves
 * the sequence as it is. The tools are those that `named` lists, if it is not NULL. Otherwise
 * they are those that suit `request`, or those of the last turn if that is NULL too. Returns a
 * status. */
int ng_plan_prefix(struct ng_conversation *conversation, const char *request, const char *named);
/* prefix.c: whether there are so many tools that each turn gets only those nearest to its
 * request. */
bool ng_retrieves(const struct ng_offer *offer);

/* prefix.c: appends the ids that the contrastive head reads for a text. */
void ng_encode_to_embed(const char *text, struct ng_buffer *ids);

/* prefix.c: the first tells whether the sequence starts with the planned prefix. The second
 * restarts the sequence with that prefix, and returns a status. */
bool ng_has_prefix(const struct ng_conversation *conversation);
int ng_enter_prefix(struct ng_conversation *conversation);

/* answer.c: decodes an answer of up to `room` tokens, and adds the tokens that close the turn. */
void ng_decode_calls(struct ng_conversation *conversation, size_t room);

/* report.c: finishes the answer, writes its report or its schema's value, and returns how many
 * calls it delivers. */
size_t ng_report(struct ng_conversation *conversation, const char *request);

/* validation.c: the first appends the path of each argument whose value is not in `evidence`, as
 * a JSON string and a comma. The second tells whether the request forbids something, as "don't
 * turn it on" does. */
void ng_list_ungrounded(struct ng_buffer *out, const struct ng_tool *tool,
                        const struct ng_json *arguments, const char *evidence);
bool ng_is_negated(const char *request, const struct ng_json *calls);

/* validation.c: appends a text in the normalised form that those two compare. */
void ng_fold(struct ng_buffer *out, const char *text, size_t size);

#endif
