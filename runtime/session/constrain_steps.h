/* What the steps of constrain.h share. Those that return int32_t do so as ng_sample_constrained. */
#ifndef NG_CONSTRAIN_STEPS_H
#define NG_CONSTRAIN_STEPS_H

#include "decoder.h"

struct ng_token_record {
  size_t raw, compact; /* where it ends in the stream */
  size_t ids;          /* the answer's count of ids, with this one */
  float chance;
  bool of_value; /* it counts towards the confidence of the values */
};

static inline struct ng_stream *ng_stream_of(struct ng_decoder *decoder) {
  return &decoder->chooser.stream;
}

static inline size_t ng_count_tokens(const struct ng_constraint *constraint) {
  return constraint->tokens.size / sizeof(struct ng_token_record);
}

static inline struct ng_token_record *ng_token_at(const struct ng_constraint *constraint,
                                                  size_t index) {
  return (struct ng_token_record *)constraint->tokens.data + index;
}

static inline void ng_add_token(struct ng_constraint *constraint, struct ng_token_record token) {
  ng_buffer_append(&constraint->tokens, &token, sizeof token);
}

static inline float ng_lesser(float a, float b) {
  return a < b ? a : b;
}

static inline float ng_measure(struct ng_decoder *decoder, int32_t id) {
  return decoder->needs_logits ? ng_chance(&decoder->chooser, id) : 1;
}

static inline bool ng_has_plan(const struct ng_constraint *constraint) {
  return constraint->plan_tokens < ng_count(&constraint->plan_ids);
}

/* Whether the model has written nothing but white space for so long that it may be in a loop, which
 * would use up its budget. Its next token is then treated as if the grammar had refused it. */
static inline bool ng_is_idling(const struct ng_constraint *constraint) {
  enum { MAX_BLANK_TOKENS = 12 };
  size_t last = ng_count_tokens(constraint) - 1;
  return last >= MAX_BLANK_TOKENS && ng_token_at(constraint, last - MAX_BLANK_TOKENS)->compact ==
                                         ng_token_at(constraint, last)->compact;
}

/* Records the token whose bytes the stream has taken since the mark. It is `of_value`
 * if it has a byte of a scalar, or if it `counts_anyway`. */
static inline void ng_commit_token(struct ng_decoder *decoder, const struct ng_stream_mark *before,
                                   float chance, bool counts_anyway) {
  struct ng_stream *stream = ng_stream_of(decoder);
  /* The records ascend by offset, which the searches through them rely on. */
  NG_ASSERT(ng_token_at(&decoder->constraint, ng_count_tokens(&decoder->constraint) - 1)->raw <=
            stream->now.at.raw);
  ng_stream_commit(stream);
  ng_add_token(&decoder->constraint,
               (struct ng_token_record){
                   stream->now.at.raw, stream->now.at.compact, ng_count(&decoder->ids) + 1, chance,
                   counts_anyway || stream->now.value_bytes > before->state.value_bytes});
}

/* constrain_plan.c. The first encodes the plan's bytes, of which the stream has the first `known`
 * already. The second plans the text that fitting gave, and the third gives the plan's next token.
 */
bool ng_encode_plan(struct ng_constraint *constraint, size_t known);
int32_t ng_adopt_fit(struct ng_decoder *decoder);
int32_t ng_follow_plan(struct ng_decoder *decoder);

/* constrain_ahead.c: decodes the prompt's tokens to text for the fitter and the stream, unless that
 * has been done. It is put off until it is needed, which for most answers is never. */
void ng_load_prompt(struct ng_decoder *decoder);

/* constrain_ahead.c. The first is for a token that the stream has refused. The second is for a
 * masked value, whose last bytes the stream has taken since the mark. */
int32_t ng_look_ahead(struct ng_decoder *decoder, int32_t id);
int32_t ng_finish_masked(struct ng_decoder *decoder, const struct ng_stream_mark *before,
                         float chance);

/* constrain_mask.c: `id` is the model's own choice. */
int32_t ng_choose_masked(struct ng_decoder *decoder, int32_t id);

#endif
