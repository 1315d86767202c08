/* Joins constrained decoding to a model that does not write its calls as JSON. It implements the
 * sampler's struct ng_translator with the reader and the writer of prompt/call_syntax.h. */
#ifndef NG_TRANSLATION_H
#define NG_TRANSLATION_H

#include "../prompt/call_syntax.h"
#include "../session/decoder.h"

/* Starts as all zero. */
struct ng_translation {
  struct ng_translator translator;
  struct ng_decoder *decoder;
  struct ng_call_reader reader;
  struct ng_call_cursor kept; /* the position after the last token that was kept */
  struct ng_buffer token;     /* scratch, for one token's text */
  struct ng_buffer plan_ends; /* size_t: where each token of the plan ends in the plan's JSON */
};

/* Translates the tokens that follow, under the grammar that has just been started. `call` is the
 * rule of one call, and `listed` says whether the grammar is that of a list of them. */
void ng_start_translation(struct ng_translation *translation, struct ng_decoder *decoder,
                          const struct ng_rule *call, bool listed);
void ng_free_translation(struct ng_translation *translation);

#endif
