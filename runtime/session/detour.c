#include "detour.h"

#include "output.h"

static void cut_answer(struct ng_decoder *decoder, size_t count) {
  decoder->ids.size = count * sizeof(int32_t);
  decoder->chooser.context.size = (decoder->chooser.answer_start + count) * sizeof(int32_t);
  ng_buffer_clear(&decoder->chooser.sequence->pending);
}

/* The last token that stays is fed again, for its row. */
void ng_take_back(struct ng_decoder *decoder, size_t count) {
  struct ng_chooser *chooser = &decoder->chooser;
  struct ng_sequence *sequence = chooser->sequence;
  size_t length = chooser->answer_start + count;
  if (chooser->context.failed)
    return;
  cut_answer(decoder, count);
  size_t kept = smaller(length - 1, ng_position(sequence->session));
  ng_seek(sequence, kept);
  ng_buffer_append(&sequence->pending, (const int32_t *)chooser->context.data + kept,
                   (length - kept) * sizeof(int32_t));
}

/* A recurrent model has no snapshot from before its last token, so it cannot feed that again. The
 * logits after it are saved instead. */
static bool save_detour(struct ng_chooser *chooser, struct ng_detour *detour) {
  ng_buffer_append(&detour->logits, ng_next_logits(chooser),
                   ng_model.description.vocabulary * sizeof(float));
  detour->position = ng_position(chooser->sequence->session);
  return !detour->logits.failed && ng_snapshot(chooser->sequence, NG_RECENT_SNAPSHOT);
}

int32_t ng_go_ahead(struct ng_decoder *decoder, struct ng_detour *detour, int32_t id, size_t left) {
  bool recurrent = ng_model.rewind.recurrent;
  if (!detour->started) {
    detour->started = decoder->chooser.looks_ahead = true;
    detour->ids = ng_count(&decoder->ids);
    if (recurrent && !save_detour(&decoder->chooser, detour))
      return -1;
  }
  if (!ng_call_back(decoder, "", 0) || !ng_may_go_on(decoder))
    return -1;
  ng_emit(decoder, id);
  ng_step(decoder, recurrent ? 0 : left); /* drafts would replace the snapshot */
  return ng_choose(&decoder->chooser);
}

void ng_come_back(struct ng_decoder *decoder, struct ng_detour *detour) {
  struct ng_chooser *chooser = &decoder->chooser;
  chooser->looks_ahead = false;
  ng_forget_draft(&decoder->guesser);
  if (detour->started && !ng_model.rewind.recurrent) {
    ng_take_back(decoder, detour->ids);
  } else if (detour->logits.size) {
    cut_answer(decoder, detour->ids);
    ng_seek(chooser->sequence, detour->position);
    ng_restore_logits(chooser, detour->logits.data);
  }
  free(detour->logits.data);
}
