/* Embedding models. embedding.c turns a text into its ids and those into a vector, and protocol.c
 * refuses every turn of a conversation. */
#ifndef NG_EMBEDDING_H
#define NG_EMBEDDING_H

#include "../api/embedding.h"
#include "../conversation/conversation.h"

struct ng_protocol_state {
  bool was_cut; /* the last text, to fit the context */
};

/* Points `prompt` at the text of the prompt with this name, or for NULL at the default. */
int ng_find_prompt(ng_session *session, const char *name, const char **prompt);

/* Appends the ids that the model reads for a prompt and a text, with its special tokens around
 * them. */
void ng_encode_prompted(const char *prompt, const char *text, struct ng_buffer *ids);

/* Cuts such ids to the context, and keeps the special token that ends them. Returns whether they
 * were too many. */
bool ng_cut_to_context(struct ng_buffer *ids);

/* As ng_embed_ids, with the `dimensions` of ng_embed_as. */
int ng_embed_encoded(ng_session *session, const int32_t *ids, size_t count, size_t dimensions,
                     float *embedding);

#endif
