/* Takes back tokens of an answer; see lookahead.h. */
#include "lookahead.h"

#include "output.h"

static void cut_answer(struct ng_decoder *decoder, size_t count) {
  decoder->ids.size = count * sizeof(int32_t);
  decoder->sampler.context.size = (decoder->sampler.answer_start + count) * sizeof(int32_t);
  ng_buffer_clear(&decoder->sampler.sequence->pending);
}

/* The last token that stays is fed again, because the logits after it are needed and are gone. */
void ng_take_back(struct ng_decoder *decoder, size_t count) {
  struct ng_sampler *sampler = &decoder->sampler;
  struct ng_sequence *sequence = sampler->sequence;
  size_t length = sampler->answer_start + count;
  if (sampler->context.failed)
    return;
  cut_answer(decoder, count);
  size_t kept = smaller(length - 1, ng_position(sequence->session));
  ng_seek(sequence, kept);
  ng_buffer_append(&sequence->pending, (const int32_t *)sampler->context.data + kept,
                   (length - kept) * sizeof(int32_t));
}

/* A recurrent model has no snapshot from before its last token, so it cannot feed that again. The
 * logits after it are saved instead. */
static bool save_lookahead(struct ng_sampler *sampler, struct ng_lookahead *lookahead) {
  ng_buffer_append(&lookahead->logits, ng_next_logits(sampler),
                   ng_model.description.vocabulary * sizeof(float));
  lookahead->position = ng_position(sampler->sequence->session);
  return !lookahead->logits.failed && ng_snapshot(sampler->sequence, NG_RECENT_SNAPSHOT);
}

int32_t ng_extend_lookahead(struct ng_decoder *decoder, struct ng_lookahead *lookahead, int32_t id,
                            size_t left) {
  bool recurrent = ng_model.rewind.recurrent;
  if (!lookahead->started) {
    lookahead->started = decoder->sampler.looks_ahead = true;
    lookahead->ids = ng_count(&decoder->ids);
    if (recurrent && !save_lookahead(&decoder->sampler, lookahead))
      return -1;
    ng_expect_return(decoder->sampler.sequence, NG_RECENT_SNAPSHOT,
                     decoder->sampler.answer_start + lookahead->ids - 1);
  }
  if (!ng_call_back(decoder, "", 0) || !ng_may_go_on(decoder))
    return -1;
  ng_emit(decoder, id);
  ng_step(decoder, recurrent ? 0 : left); /* drafts would replace the snapshot */
  return ng_sample_next(&decoder->sampler);
}

void ng_end_lookahead(struct ng_decoder *decoder, struct ng_lookahead *lookahead) {
  struct ng_sampler *sampler = &decoder->sampler;
  sampler->looks_ahead = false;
  ng_forget_draft(&decoder->drafter);
  if (lookahead->started && !ng_model.rewind.recurrent) {
    ng_take_back(decoder, lookahead->ids);
  } else if (lookahead->logits.size) {
    cut_answer(decoder, lookahead->ids);
    ng_seek(sampler->sequence, lookahead->position);
    ng_restore_logits(sampler, lookahead->logits.data);
  }
  free(lookahead->logits.data);
}
