/* The internals that the constrain*.c files share; constrain.h explains the method. Each function
 * here that returns int32_t has the same results as ng_sample_constrained: a token, NG_SAMPLE_AGAIN
 * or NG_NO_TOKEN. */
#ifndef NG_CONSTRAIN_INTERNAL_H
#define NG_CONSTRAIN_INTERNAL_H

#include "decoder.h"

/* What is remembered of each token of the JSON, in order to rewind to it and to compute a
 * confidence. Record 0 is no token: it marks where the grammar began. */
struct ng_token_record {
  size_t raw, compact; /* where the token ends in the stream's raw and compact texts */
  size_t ids;          /* the number of tokens in the answer, including this one */
  float probability;
  bool of_value; /* whether the token counts towards the confidence of the values */
};

static inline struct ng_stream *ng_stream_of(struct ng_decoder *decoder) {
  return &decoder->sampler.stream;
}

static inline size_t ng_count_tokens(const struct ng_constraint *constraint) {
  return constraint->tokens.size / sizeof(struct ng_token_record);
}

static inline struct ng_token_record *ng_token_at(const struct ng_constraint *constraint,
                                                  size_t index) {
  return (struct ng_token_record *)constraint->tokens.data + index;
}

static inline float ng_min_float(float a, float b) {
  return a < b ? a : b;
}

/* constrain.c: records the token that was read last, or a token of the plan. */
void ng_add_token(struct ng_decoder *decoder, struct ng_token_record token);

/* Returns the probability of a token under the current logits, or 1 if the caller has asked for no
 * probabilities. */
static inline float ng_probability_if_needed(struct ng_decoder *decoder, int32_t id) {
  return decoder->needs_logits ? ng_next_probability(&decoder->sampler, id) : 1;
}

/* Returns whether some tokens of the plan have yet to be emitted. */
static inline bool ng_has_plan(const struct ng_constraint *constraint) {
  return constraint->plan_tokens < ng_count(&constraint->plan_ids);
}

/* Returns whether the last 12 tokens were all white space. The model may then be in a loop that
 * would use up its token limit, so its next token is treated as if the grammar had rejected it.
 * Tokens that a translator has turned into nothing do not count. */
static inline bool ng_is_stuck_in_white_space(const struct ng_decoder *decoder) {
  enum { MAX_BLANK_TOKENS = 12 };
  size_t count = ng_count_tokens(&decoder->constraint);
  const struct ng_token_record *last = ng_token_at(&decoder->constraint, count - 1);
  return count > MAX_BLANK_TOKENS && last[-MAX_BLANK_TOKENS].compact == last->compact &&
         (!ng_translates(&decoder->sampler) ||
          last[-MAX_BLANK_TOKENS].raw + MAX_BLANK_TOKENS <= last->raw);
}

/* Returns 1 if a token's text starts with padding (see NG_BEFORE_PADDING), and otherwise 0. `raw`
 * is the text so far. A token that added nothing to that was itself the padding. */
static inline size_t ng_padding_of(const struct ng_decoder *decoder, const struct ng_buffer *raw,
                                   struct ng_piece piece) {
  const struct ng_constraint *constraint = &decoder->constraint;
  size_t count = ng_count_tokens(constraint), mark = sizeof NG_BEFORE_PADDING - 1;
  return ng_language.learnt_count && !ng_translates(&decoder->sampler) && piece.size &&
         *piece.text == ' ' && raw->size >= mark &&
         !memcmp((const char *)raw->data + raw->size - mark, NG_BEFORE_PADDING, mark) &&
         (count < 2 || ng_token_at(constraint, count - 2)->raw < raw->size);
}

/* Commits the bytes that the stream has consumed since `before`, and records them as one token. The
 * token counts towards the confidence of the values if it holds a byte of a scalar, or if
 * `counts_anyway` is set. */
static inline void ng_commit_token(struct ng_decoder *decoder,
                                   const struct ng_stream_snapshot *before, float probability,
                                   bool counts_anyway) {
  struct ng_stream *stream = ng_stream_of(decoder);
  /* The records ascend by offset, which the searches through them rely on. */
  NG_ASSERT(ng_token_at(&decoder->constraint, ng_count_tokens(&decoder->constraint) - 1)->raw <=
            stream->now.at.raw);
  ng_stream_commit(stream);
  ng_add_token(decoder, (struct ng_token_record){stream->now.at.raw, stream->now.at.compact,
                                                 ng_count(&decoder->ids) + 1, probability,
                                                 counts_anyway || stream->now.value_bytes >
                                                                      before->state.value_bytes});
}

/* constrain_plan.c: tokenizes `constraint->plan` and starts to emit it. The stream already holds
 * its first `known` bytes. Returns false if memory has run out, or if the text gives no token. */
bool ng_encode_plan(struct ng_decoder *decoder, size_t known);

/* constrain_plan.c: rewinds the stream and the model's context to where the fitted text first
 * differs from them, and makes the rest of the fitted text the plan. If the model's context cannot
 * be rewound, it keeps the few tokens past that point, and the plan follows them. */
int32_t ng_plan_fitted_text(struct ng_decoder *decoder);

/* constrain_plan.c: steps the stream by the plan's next token, and returns that token. */
int32_t ng_follow_plan(struct ng_decoder *decoder);

/* constrain_ahead.c: decodes the prompt's tokens to text for the fitter and the stream, unless that
 * has been done. It is put off until it is needed, which for most answers is never. */
void ng_load_prompt(struct ng_decoder *decoder);

/* constrain_ahead.c: handles the token `id`, which the stream has rejected. The model writes on
 * from that token unseen, its text is repaired and fitted, and the result becomes the plan. */
int32_t ng_look_ahead(struct ng_decoder *decoder, int32_t id);

/* constrain_ahead.c: handles the end of a value that was decoded under the token mask. The stream
 * has consumed the value's last bytes since `before`, and `probability` is theirs. The value is put
 * in the tree, and the fitted text that follows it becomes the plan. */
int32_t ng_finish_masked(struct ng_decoder *decoder, const struct ng_stream_snapshot *before,
                         float probability);

/* constrain_mask.c: selects a token under the token mask. `id` is the token that the model sampled
 * without the mask, which is used if the grammar accepts it. */
int32_t ng_sample_masked(struct ng_decoder *decoder, int32_t id);

#endif
