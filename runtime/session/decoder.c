/* The steps that make up an answer; see decoder.h. */
#include "decoder.h"

#include "../support/system.h"
#include "../support/utf8.h"
#ifdef NG_HAS_DRAFT_MODEL
#include "draft_model.h"
#endif

enum { DEFAULT_TOKENS = 512 };

size_t ng_token_limit(const struct ng_decoder *decoder) {
  size_t most = decoder->sampler.options->max_tokens;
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
  struct ng_sequence *sequence = decoder->sampler.sequence;
  size_t longest = ng_language.tokenizer->longest * strlen(NG_UTF8_REPLACEMENT);
  tokens = smaller(ng_token_limit(decoder), tokens);
  size_t logits = decoder->sampler.query->logprobs ? ng_model.description.vocabulary : 0;
  return ng_buffer_reserve(&decoder->sampler.own_logits, logits * sizeof(float)) &&
         ng_buffer_reserve(&sequence->pending, sizeof(int32_t)) &&
         ng_buffer_reserve(&decoder->ids, tokens * sizeof(int32_t)) &&
         ng_buffer_reserve(&decoder->text, tokens * longest);
}

void ng_step(struct ng_decoder *decoder, size_t left) {
  struct ng_sampler *sampler = &decoder->sampler;
  struct ng_sequence *sequence = sampler->sequence;
  struct ng_drafter *drafter = &decoder->drafter;
  ng_check_draft(drafter, &sequence->pending);
  if (!sequence->pending.size || ng_accept_drafts(sequence))
    return;
  const ng_session *session = sequence->session;
  size_t spare = (session->shared_rows ? session->shared_rows : ng_model.kept) - 1;
  size_t count = ng_draft(drafter, sampler, left < spare ? left : spare);
#ifdef NG_HAS_DRAFT_MODEL
  count = ng_improve_draft(drafter, sampler, count, smaller(left, spare));
#endif
  double start = ng_seconds();
  size_t certain = ng_feed_drafts(sequence, drafter->draft.ids, count);
  ng_start_rows(sampler, sequence->rows);
  ng_read_rows(sampler, decoder->needs_logits);
  if (certain == 1 && !session->shared_rows)
    ng_time_pass(drafter, sequence->rows - 1, ng_seconds() - start);
}

void ng_emit(struct ng_decoder *decoder, int32_t id) {
  ng_add_id(&decoder->ids, id);
  ng_add_id(&decoder->sampler.context, id);
  ng_add_id(&decoder->sampler.sequence->pending, id);
}

void ng_supply(struct ng_decoder *decoder, const char *text) {
  struct ng_buffer ids = {0};
  ng_encode_inside(ng_language.tokenizer, ng_with_specials(text), &ids);
  for (size_t i = 0; i < ng_count(&ids); i++)
    ng_emit(decoder, ((const int32_t *)ids.data)[i]);
  decoder->ids.failed |= ids.failed;
  free(ids.data);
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
