/* Constrained decoding that keeps the model's own answer.
 *
 * The usual method masks the tokens that the grammar refuses and takes the likeliest of the rest.
 * But a model's second choice says little about what it meant: one that wants the comma of `12,500`
 * may have a closing brace as its second choice, and every later value comes from a context that it
 * did not write. So here the mask is the last resort:
 *
 *  1. The model writes freely for as long as the grammar allows its tokens.
 *  2. At the first refusal it writes on to the end of its answer, and none of that is shown. This
 * is the look-ahead. grammar/repair.h reads the text as a tree of values.
 *  3. grammar/fit.h writes that tree as valid JSON. The model's context is taken back to where the
 *     two texts part, and the fitted text is fed in its place. This is the plan.
 *  4. Where the tree lacks a value, the plan ends and the model writes that one value, by the same
 *     steps. Only a value that it twice fails to write is decoded under the mask. */
#ifndef NG_CONSTRAIN_H
#define NG_CONSTRAIN_H

#include "decoder.h"

/* `rule` may be NULL. `spaces` is whether the model puts a space after a comma or a colon. */
void ng_start_grammar(struct ng_decoder *decoder, const struct ng_rule *rule, bool spaces);
void ng_free_constraint(struct ng_constraint *constraint);

/* Takes text of the value that was written before the grammar started. Returns whether it is valid.
 */
bool ng_prefill_grammar(struct ng_decoder *decoder, const char *text, size_t size);

/* Whether the next token is known without a pass of the model. */
bool ng_is_token_forced(const struct ng_decoder *decoder);

/* The next token, which the stream has taken and the caller must emit. NG_CHOOSE_AGAIN means that
 * tokens were taken back instead, and NG_NO_TOKEN that the value is finished or cannot be. */
int32_t ng_sample_constrained(struct ng_decoder *decoder);

/* Whether the value is whole, and nothing can be added to it. */
bool ng_is_value_finished(const struct ng_decoder *decoder);

/* The lowest probability among the tokens that wrote this part of the matcher's text; with
 * `of_values`, only among those within a scalar value. The decoder must have needed logits. */
float ng_lowest_probability(const struct ng_decoder *decoder, size_t start, size_t end,
                            bool of_values);

#endif
