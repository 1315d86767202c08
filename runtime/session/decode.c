#include "decode.h"

void ng_start_answer(struct ng_decoder *decoder, const ng_options *options) {
  decoder->chooser.options = options;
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
  const float *logits = ng_next_logits(&decoder->chooser);
  int32_t best = decoder->among[0];
  for (size_t i = 1; i < NG_MAX_AMONG; i++)
    if (decoder->among[i] >= 0 && logits[decoder->among[i]] > logits[best])
      best = decoder->among[i];
  return best;
}

static int32_t choose(struct ng_decoder *decoder) {
  if (decoder->among[0] >= 0)
    return likeliest_among(decoder);
  return decoder->chooser.stream.matcher.root ? ng_sample_constrained(decoder)
                                              : ng_choose(&decoder->chooser);
}

/* Of an endless sequence, only the sink's ids and the prompt's are at hand. */
static void start_context(struct ng_chooser *chooser, const struct ng_buffer *prompt, size_t room) {

  ng_buffer_clear(&chooser->context);
  ng_copy_ids(chooser->sequence, &chooser->context);
  if (ng_model.description.endless)
    ng_buffer_append(&chooser->context, prompt->data, prompt->size);
  ng_buffer_reserve(&chooser->context, room * sizeof(int32_t));
  chooser->answer_start = ng_count(&chooser->context);
}

void ng_decode(struct ng_decoder *decoder, const struct ng_buffer *prompt, size_t room,
               ng_reader *read, void *context) {
  struct ng_chooser *chooser = &decoder->chooser;

  decoder->room = room;
  start_context(chooser, prompt, ng_tokens_left(decoder));
  ng_start_rows(chooser, 1);
  ng_forget_draft(&decoder->guesser);
  bool going = ng_stream_event(decoder, NG_EVENT_START, "", 0);
  while (going && ng_tokens_left(decoder)) {
    if (!ng_is_token_forced(decoder))
      ng_step(decoder, ng_tokens_left(decoder) - 1);
    int32_t id = choose(decoder);
    if (id == NG_CHOOSE_AGAIN)
      continue;
    if (id < 0 && decoder->ending == NG_ENDED_BY_MODEL && !ng_is_value_finished(decoder))
      decoder->ending = NG_ENDED_BY_GRAMMAR;
    going = id >= 0 && read(context, id) && ng_may_go_on(decoder);
  }
  if (going)
    decoder->ending =
        ng_token_limit(decoder) <= room ? NG_ENDED_BY_MAX_TOKENS : NG_ENDED_BY_CONTEXT;
}
