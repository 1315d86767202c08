#include "decoder.h"

#include "../support/system.h"
#include "../support/utf8.h"

enum { DEFAULT_TOKENS = 512 };

size_t ng_token_limit(const struct ng_decoder *decoder) {
  size_t most = decoder->chooser.options->max_tokens;
  if (most == NG_DEFAULT_LIMIT)
    return decoder->exempt + DEFAULT_TOKENS;
  return most ? most : SIZE_MAX;
}

size_t ng_tokens_left(const struct ng_decoder *decoder) {
  size_t most = smaller(ng_token_limit(decoder), decoder->room), count = ng_count(&decoder->ids);
  return count < most ? most - count : 0;
}

void ng_exempt_thoughts(struct ng_decoder *decoder) {
  decoder->exempt = ng_count(&decoder->ids);
}

bool ng_reserve_answer(struct ng_decoder *decoder, size_t tokens) {
  struct ng_sequence *sequence = decoder->chooser.sequence;
  size_t longest = ng_language.tokenizer->longest * strlen(NG_UTF8_REPLACEMENT);
  tokens = smaller(ng_token_limit(decoder), tokens);
  return ng_buffer_reserve(&sequence->pending, sizeof(int32_t)) &&

         ng_buffer_reserve(&decoder->ids, tokens * sizeof(int32_t)) &&
         ng_buffer_reserve(&decoder->text, tokens * longest);
}

void ng_step(struct ng_decoder *decoder, size_t left) {
  struct ng_chooser *chooser = &decoder->chooser;
  struct ng_sequence *sequence = chooser->sequence;
  struct ng_guesser *guesser = &decoder->guesser;
  ng_check_draft(guesser, &sequence->pending);
  if (!sequence->pending.size || ng_accept_drafts(sequence))
    return;
  const ng_session *session = sequence->session;
  size_t spare = (session->shared_rows ? session->shared_rows : ng_model.kept) - 1;
  size_t count = ng_draft(guesser, chooser, left < spare ? left : spare);
  double start = ng_seconds();
  size_t certain = ng_feed_drafts(sequence, guesser->draft, count);
  ng_start_rows(chooser, sequence->rows);
  ng_read_rows(chooser, decoder->needs_logits);
  if (certain == 1 && !session->shared_rows)
    ng_time_pass(guesser, sequence->rows - 1, ng_seconds() - start);
}

void ng_emit(struct ng_decoder *decoder, int32_t id) {
  ng_add_id(&decoder->ids, id);
  ng_add_id(&decoder->chooser.context, id);
  ng_add_id(&decoder->chooser.sequence->pending, id);
}

void ng_show_token(const struct ng_decoder *decoder, int32_t id, size_t start) {
  const struct ng_follower *follower = &decoder->chooser.follower;
  if (follower->wrote)
    follower->wrote(follower->user, id, start, decoder->text.size);
}

void ng_supply(struct ng_decoder *decoder, const char *text) {
  struct ng_buffer ids = {0};
  ng_encode_inside(ng_language.tokenizer, ng_with_specials(text), &ids);
  for (size_t i = 0; i < ng_count(&ids); i++)
    ng_emit(decoder, ((const int32_t *)ids.data)[i]);
  decoder->ids.failed |= ids.failed;
  free(ids.data);
}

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
  if (!ng_deliver(decoder, "", 0))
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

void ng_write(struct ng_decoder *decoder, struct ng_buffer *text, const char *bytes, size_t size) {
  for (size_t at = 0; at < size; at++) {
    decoder->partial[decoder->partial_size++] = bytes[at];
    struct ng_character character = ng_utf8_decode(decoder->partial, decoder->partial_size);
    if (character.code == NG_UTF8_CUT)
      continue;
    if (character.code == NG_UTF8_INVALID)
      ng_buffer_add(text, NG_UTF8_REPLACEMENT);
    else
      ng_buffer_append(text, decoder->partial, decoder->partial_size);
    at -= character.size < decoder->partial_size; /* the byte that showed the others to be bad */
    decoder->partial_size = 0;
  }
}

bool ng_deliver(struct ng_decoder *decoder, const char *text, size_t size) {
  const ng_options *options = decoder->chooser.options;
  if (!options->callback || !options->callback(text, size, options->user))
    return true;
  decoder->ending = NG_ENDED_BY_CALLBACK;
  return false;
}
