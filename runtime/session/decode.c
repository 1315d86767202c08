#include "decode.h"

#include "../support/utf8.h"

void ng_start_answer(struct ng_decoder *decoder, const ng_options *options) {
  decoder->chooser.options = options;
  ng_start_grammar(&decoder->chooser, NULL, false);
  ng_buffer_clear(&decoder->ids);
  ng_buffer_clear(&decoder->text);
  decoder->among[0] = -1;
  decoder->ending = NG_ENDED_BY_MODEL;
  decoder->partial_size = 0; /* a cut answer stops at a whole character */
}

static int32_t likeliest_among(const struct ng_decoder *decoder) {
  const float *logits = decoder->chooser.logits;
  int32_t best = decoder->among[0];
  for (size_t i = 1; i < NG_MAX_AMONG; i++)
    if (decoder->among[i] >= 0 && logits[decoder->among[i]] > logits[best])
      best = decoder->among[i];
  return best;
}

void ng_decode(struct ng_decoder *decoder, size_t room, ng_reader *read, void *context) {
  struct ng_chooser *chooser = &decoder->chooser;
  size_t most = chooser->options->max_tokens;
  bool limited = most && most <= room;
  while (ng_count(&decoder->ids) < (limited ? most : room)) {
    ng_catch_up(chooser->sequence, chooser->logits);
    int32_t id = decoder->among[0] >= 0 ? likeliest_among(decoder) : ng_choose(chooser);
    if (id < 0 && !ng_matcher_is_whole(&chooser->matcher))
      decoder->ending = NG_ENDED_BY_GRAMMAR;
    if (id < 0 || !read(context, id))
      return;
  }
  decoder->ending = limited ? NG_ENDED_BY_MAX_TOKENS : NG_ENDED_BY_CONTEXT;
}

void ng_emit(struct ng_decoder *decoder, int32_t id) {
  ng_add_id(&decoder->ids, id);
  ng_add_id(&decoder->chooser.sequence->pending, id);
}

void ng_write(struct ng_decoder *decoder, const char *bytes, size_t size) {
  for (size_t at = 0; at < size; at++) {
    decoder->partial[decoder->partial_size++] = bytes[at];
    struct ng_character character = ng_utf8_decode(decoder->partial, decoder->partial_size);
    if (character.code == NG_UTF8_CUT)
      continue;
    if (character.code == NG_UTF8_INVALID)
      ng_buffer_add(&decoder->text, NG_UTF8_REPLACEMENT);
    else
      ng_buffer_append(&decoder->text, decoder->partial, decoder->partial_size);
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
