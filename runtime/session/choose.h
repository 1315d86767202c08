/* Chooses the next token: freely, or within a grammar. */
#ifndef NG_CHOOSE_H
#define NG_CHOOSE_H

#include "../api/text.h"
#include "../grammar/intent.h"
#include "../model/language.h"
#include "sequence.h"

struct ng_chooser {
  struct ng_sequence *sequence;
  const ng_options *options;
  float *logits, *weights; /* [vocabulary]; the second is scratch, as are the candidates */
  uint64_t *candidates;
  struct ng_matcher matcher; /* has no root while there is no grammar */
  struct ng_intent intent;
};

/* `rule` may be NULL. */
void ng_start_grammar(struct ng_chooser *chooser, const struct ng_rule *rule, bool spaces);

/* From the logits. Under a grammar it advances the matcher, gives a stop token only after a whole
 * value, and gives -1 if no token is allowed. */
int32_t ng_choose(struct ng_chooser *chooser);

bool ng_is_stop(int32_t id);

#endif
