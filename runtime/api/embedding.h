/* What an embedding model adds to the interface. It cannot generate, so the functions that answer
 * or that give logits return NG_UNSUPPORTED. */
#ifndef NG_API_EMBEDDING_H
#define NG_API_EMBEDDING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)

struct ng_session;

/* Stores the embedding of a text, which is `embedding_size` floats. A text that is longer than the
 * context is embedded by its start. */
int ng_embed_text(struct ng_session *session, const char *text, float *embedding);

/* The same, with the model's prompt of this name before the text, such as "query". NULL stands for
 * its default prompt, if it has one. Unless `dimensions` is 0, only that many floats are stored,
 * and a model that gives unit vectors normalises those. */
int ng_embed_as(struct ng_session *session, const char *text, const char *prompt_name,
                size_t dimensions, float *embedding);

/* Whether the last text that those two embedded was longer than the context. */
bool ng_was_text_cut(const struct ng_session *session);

/* Stores the embedding of exactly these ids, which must fit the context. `sink` must be 0. */
int ng_embed_ids(struct ng_session *session, const int32_t *ids, size_t count, size_t sink,
                 float *embedding);

#pragma GCC visibility pop
#endif
