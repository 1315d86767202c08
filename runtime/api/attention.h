/* The interface of a model that is a single attention layer: vectors go in and come out. */
#ifndef NG_API_ATTENTION_H
#define NG_API_ATTENTION_H

#include <stddef.h>

#pragma GCC visibility push(default)

struct ng_session;

/* Appends `tokens` rows to the sequence; `input` and `output` are [tokens][width]. Each row sees
 * those of earlier calls, and those of this call (up to itself, if the layer is causal). */
int ng_attend(struct ng_session *session, const float *input, float *output, size_t tokens);

#pragma GCC visibility pop
#endif
