/* The part of a session that a language model adds. text.c turns text into a prompt, and
 * generate.c answers it. */
#ifndef NG_TEXT_H
#define NG_TEXT_H

#include "api_text.h"
#include "language.h"
#include "session.h"

struct ng_part {
  struct ng_buffer system; /* `data` is NULL for the model's default */
  struct ng_buffer prompt; /* int32_t */
  struct ng_buffer answer; /* int32_t */
  struct ng_buffer text;   /* of the answer */
  int32_t unfed;           /* the last token of a cut answer, which the cache lacks; or -1 */
  bool answered;           /* an assistant's turn is still to be closed */
  float *logits;           /* [vocabulary] */
  uint64_t *candidates;    /* [vocabulary], for the sampler */
};

/* Feeds the part's `prompt`, and writes the answer to it. A raw answer shows its markers. */
int ng_generate(ng_session *session, const ng_options *options, bool raw, ng_answer *answer);

int ng_check_ids(ng_session *session, const int32_t *ids, size_t count);

#endif
