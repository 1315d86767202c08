/* Checks that rewinding the KV cache changes no logit. It moves a sequence back and forth at
 * random, by interrupted prefills, tokens that are taken back and rejected draft tokens. After each
 * move the logits must be bit for bit those of a fresh session that is fed the same ids in one
 * go. */
#include "../support/check.h"
#include "../support/draw.h"
#include "public.h"
#include "runtime/conversation/conversation.h"
#include "runtime/model/baked.h"
#include "runtime/session/lookahead.h"

enum { MOVES = 160, CONTEXT = 1000, VOCABULARY = 640, MOST_DRAFTS = 15 };

static int32_t ids[CONTEXT];
static size_t count;
static model_session *session, *fresh;
static struct model_sequence *sequence;

static void add_ids(size_t most) {
  for (size_t more = 1 + draw(most); more && count < CONTEXT - 2 * MOST_DRAFTS; more--)
    ids[count++] = (int32_t)draw(VOCABULARY);
}

/* By a little, to about the edge of a ring or a block, or to anywhere. */
static void drop_ids(void) {
  const size_t choices[] = {draw(20), model_model.rewind.slack - 3 + draw(7), count % 64 + draw(4),
                            draw(count)};
  count -= smaller(choices[draw(4)], count - 1);
}

static void check_row(size_t row) {
  static float expected[VOCABULARY], logits[VOCABULARY];
  session->machine.kernels->logits(&session->machine, row, 1, logits);
  model_reset(fresh);
  fresh->machine.kernels->feed(&fresh->machine, ids, count, expected, 1);
  CHECK(memcmp((void *)logits, (void *)expected, sizeof logits) == 0);
}

static int at_random(void *user) {
  (void)user;
  return !draw(3);
}

/* As a server does, with requests that are given up on the way. */
static void ask_again(void) {
  model_set_interrupt(session, at_random, NULL);
  do
    model_reset(session);
  while (model_prefill(sequence, ids, count, true));
  check_row(0);
}

static void start_from_baked(void) {
  size_t bytes = 0;
  const int32_t *prefix = model_baked(MODEL_BAKED_IDS, &bytes);
  memcpy(ids, prefix, bytes);
  count = bytes / sizeof *ids;
  add_ids(3);
  ask_again();
}

static void take_back(void) {
  struct model_decoder *decoder = &session->conversation->decoder;
  model_buffer_clear(&decoder->sampler.context);
  model_buffer_append(&decoder->sampler.context, ids, count * sizeof *ids);
  drop_ids();
  decoder->sampler.answer_start = count;
  model_take_back(decoder, 0);
  model_feed_drafts(sequence, NULL, 0);
  check_row(0);
}

/* The guesses are wrong, so the next token takes the first one's place. */
static void guess(void) {
  const int32_t guesses[MOST_DRAFTS] = {5, 6, 7};
  for (int pass = 0; pass < 2 && count < CONTEXT - 2 * MOST_DRAFTS; pass++) {
    add_ids(1);
    model_add_id(&sequence->pending, ids[count - 1]);
    model_feed_drafts(sequence, guesses, 1 + draw(MOST_DRAFTS));
    check_row(0);
  }
}

int main(void) {
  CHECK((session = model_open(3, NULL)) && (fresh = model_open(1, NULL)));
  sequence = &session->conversation->sequence;
  start_from_baked();
  CHECK(count > model_model.rewind.slack + 64);
  for (size_t move = 1; move <= MOVES; move++) {
    if (move % 20 == 0)
      start_from_baked();
    if (draw(2))
      take_back();
    if (draw(2))
      guess();
    if (draw(2))
      drop_ids();
    add_ids(draw(2) ? 600 : 4);
    ask_again();
  }
  model_close(session);
  model_close(fresh);
  puts("alike");
  return 0;
}
