/* Takes back tokens of an answer. Constrained decoding needs this in two ways: to rewind the
 * answer to where a repaired text first differs from it, and to let the model write on unseen,
 * to learn what it meant (see constrain.h). */
#ifndef NG_LOOKAHEAD_H
#define NG_LOOKAHEAD_H

#include "decoder.h"

/* Cuts the answer to its first `count` tokens. The model must not be recurrent. */
void ng_take_back(struct ng_decoder *decoder, size_t count);

/* A look-ahead is a run of tokens that the model writes only so that they can be read, and that
 * are then taken back. The struct starts as all zero. A recurrent model's look-ahead may have at
 * most NG_MAX_LOOKAHEAD tokens. */
enum { NG_MAX_LOOKAHEAD = 32 };
struct ng_lookahead {
  bool started;
  size_t ids; /* the number of tokens in the answer before it */
  /* For a recurrent model: the position before it, and the logits there. */
  size_t position;
  struct ng_buffer logits;
};

/* Adds a token to the lookahead, and returns the model's own choice of the next. Up to `left` more
 * may follow that one. Returns -1 if the caller has stopped the answer, or if memory has run out.
 */
int32_t ng_extend_lookahead(struct ng_decoder *decoder, struct ng_lookahead *lookahead, int32_t id,
                            size_t left);
void ng_end_lookahead(struct ng_decoder *decoder, struct ng_lookahead *lookahead);

#endif
