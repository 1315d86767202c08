/* What an embedding model adds to language.h. The generated language.c defines it.
 *
 * Such a model has no LM head, and of the kernels only `feed`, which writes no logits. If `rows` is
 * not 0, the tokens end the text, and `feed` leaves its embedding in the state. */
#ifndef NG_EMBEDDER_H
#define NG_EMBEDDER_H

#include "../support/libc.h"

struct ng_named_prompt {
  const char *name, *text;
};

struct ng_embedder {
  size_t offset;   /* of the embedding in the state, where it is not yet normalised */
  bool causal;     /* If not, all of a text must be fed in one call. */
  bool normalises; /* its embeddings are unit vectors */
  const struct ng_named_prompt *prompts; /* the last has no name */
  const char *default_prompt;
};

extern const struct ng_embedder ng_embedder;

#endif
