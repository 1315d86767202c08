/* Constrained decoding: makes a model's answer valid under a JSON Schema while keeping the values
 * that the model meant. The decode loop calls this module for every token while a grammar is
 * active.
 *
 * The usual method is a token mask, which forbids the tokens that the grammar rejects and samples
 * among the rest. But a model's second choice says little about what it meant. A model that wants
 * the comma of `12,500` may have `}` as its second choice, so the answer becomes 12, and every
 * later value is predicted from a context that the model did not write. Here the mask is therefore
 * the last resort:
 *
 *  1. The model samples freely for as long as the grammar accepts its tokens (constrain.c).
 *  2. At the first rejected token, the model goes on to the end of its answer, and none of that
 *     text is shown. This is the "look-ahead" (constrain_ahead.c). JSON repair (grammar/repair.h)
 *     parses the text into a tree of values.
 *  3. The fitter (grammar/fit.h) writes that tree as valid JSON. The model's context is rewound to
 *     where the fitted text first differs from what the model wrote, and the rest of the fitted
 *     text is forced on the model, as in jump-forward decoding. The text to be forced is the "plan"
 *     (constrain_plan.c).
 *  4. Where the tree lacks a value, which is a "hole", the plan ends and the model writes that one
 *     value, by the same steps. Only a value that the model has twice failed to write is decoded
 *     under the token mask (constrain_mask.c), or all the rest if no plan can make progress.
 *
 * All of this works on JSON. For a model that writes calls in another syntax, a translator
 * (sampler.h) turns each token into JSON on the way in, and each plan into that syntax on the way
 * out.
 *
 * A value of the answer that may differ in meaning from what the model wrote is "overruled", and is
 * reported to the caller. */
#ifndef NG_CONSTRAIN_H
#define NG_CONSTRAIN_H

#include "decoder.h"

/* Constrains the tokens that follow to one JSON value that `rule` allows, or lifts the constraint
 * if `rule` is NULL. `spaces` says whether the model is expected to put a space after a comma or a
 * colon; forced text is formatted that way until the model has shown its own style. */
void ng_start_grammar(struct ng_decoder *decoder, const struct ng_rule *rule, bool spaces);

/* Frees the buffers of the constraint. */
void ng_free_constraint(struct ng_constraint *constraint);

/* Gives the grammar the start of its value, where the model wrote that text before the grammar was
 * started. Returns whether the grammar accepts all of the text. */
bool ng_prefill_grammar(struct ng_decoder *decoder, const char *text, size_t size);

/* Returns whether ng_sample_constrained can give its next result without logits, so that the caller
 * need not run a forward pass first. */
bool ng_is_token_forced(const struct ng_decoder *decoder);

/* Returns the next token of the answer. The stream has already consumed the token's text, and the
 * caller must emit the token. There are two other results. NG_SAMPLE_AGAIN means that a new plan
 * was made, which may have rewound the answer, so the caller must call again. NG_NO_TOKEN means
 * that the value is finished, or that it cannot be finished. */
int32_t ng_sample_constrained(struct ng_decoder *decoder);

/* Returns whether a grammar is active, its value is complete, and no byte can be added to it. */
bool ng_is_value_finished(const struct ng_decoder *decoder);

/* Returns the lowest probability among the tokens that wrote the bytes from `start` up to `end` of
 * the matcher's text. With `of_values`, tokens that hold only keys and punctuation are ignored. The
 * result is 1 unless the decoder's `needs_logits` was set while those tokens were decoded. */
float ng_lowest_probability(const struct ng_decoder *decoder, size_t start, size_t end,
                            bool of_values);

#endif
