/* The decode loop; see decode.h. */
#include "decode.h"

void ng_start_answer(struct ng_decoder *decoder, const ng_options *options) {
  decoder->sampler.options = options;
  ng_start_grammar(decoder, NULL, false);
  ng_buffer_clear(&decoder->ids);
  ng_buffer_clear(&decoder->text);
  ng_start_output(decoder);
  decoder->among[0] = -1;
  decoder->needs_logits = false;
  decoder->exempt = 0;
  decoder->ending = NG_ENDED_BY_MODEL;
  decoder->partial_size = 0; /* a cut answer stops at a whole character */
}

static int32_t likeliest_among(struct ng_decoder *decoder) {
  const float *logits = ng_next_logits(&decoder->sampler);
  int32_t best = decoder->among[0];
  for (size_t i = 1; i < NG_MAX_AMONG; i++)
    if (decoder->among[i] >= 0 && logits[decoder->among[i]] > logits[best])
      best = decoder->among[i];
  return best;
}

static int32_t next_token(struct ng_decoder *decoder) {
  if (decoder->among[0] >= 0)
    return likeliest_among(decoder);
  return decoder->sampler.stream.matcher.root ? ng_sample_constrained(decoder)
                                              : ng_sample_next(&decoder->sampler);
}

/* Gathers the ids that the penalties and the drafter look at. An endless sequence has forgotten
 * its older tokens, so for it those are only the attention sink's and this turn's prompt. */
static void start_context(struct ng_sampler *sampler, const struct ng_buffer *prompt, size_t room) {
  ng_buffer_clear(&sampler->context);
  ng_copy_ids(sampler->sequence, &sampler->context);
  if (ng_model.description.endless)
    ng_buffer_append(&sampler->context, prompt->data, prompt->size);
  ng_buffer_reserve(&sampler->context, room * sizeof(int32_t));
  sampler->answer_start = ng_count(&sampler->context);
}

void ng_decode(struct ng_decoder *decoder, const struct ng_buffer *prompt, size_t room,
               ng_reader *read, void *context) {
  struct ng_sampler *sampler = &decoder->sampler;
  decoder->room = room;
  start_context(sampler, prompt, ng_tokens_left(decoder));
  ng_start_rows(sampler, 1);
  ng_forget_draft(&decoder->drafter);
  bool going = ng_stream_event(decoder, NG_EVENT_START, "", 0);
  while (going && ng_tokens_left(decoder)) {
    if (!ng_is_token_forced(decoder))
      ng_step(decoder, ng_tokens_left(decoder) - 1);
    int32_t id = next_token(decoder);
    if (id == NG_SAMPLE_AGAIN)
      continue;
    if (id < 0 && decoder->ending == NG_ENDED_BY_MODEL && !ng_is_value_finished(decoder))
      decoder->ending = NG_ENDED_BY_GRAMMAR;
    going = id >= 0 && read(context, id) && ng_may_go_on(decoder);
  }
  if (going)
    decoder->ending =
        ng_token_limit(decoder) <= room ? NG_ENDED_BY_MAX_TOKENS : NG_ENDED_BY_CONTEXT;
}
