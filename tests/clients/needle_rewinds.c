/* Checks that seeking back in a Needle model, whose state is recurrent, changes no bit. It moves a
 * sequence at random: back over rejected drafts, back to a snapshot, back to the attention sink,
 * and on past the context. After each move the logits and the confidence head's output must be
 * those of a fresh session that is fed the same ids in one go. */
#include "../support/check.h"
#include "../support/draw.h"
#include "public.h"
#include "runtime/conversation/conversation.h"

enum { MOVES = 300, MOST_IDS = 1500, MOST_VOCABULARY = 1024, MOST_DRAFTS = 15 };

static int32_t ids[MOST_IDS + 256];
static size_t count, sink;
static model_session *session, *fresh;
static struct model_sequence *sequence;

static int32_t *add_ids(size_t more) {
  for (size_t i = 0; i < more; i++)
    ids[count + i] = (int32_t)draw(model_describe()->vocabulary);
  count += more;
  return ids + count - more;
}

static void check_outputs(void) {
  static float expected[MOST_VOCABULARY + 1], actual[MOST_VOCABULARY + 1];
  const struct model_machine *machine = &fresh->machine;
  model_advance(sequence, add_ids(1), 1, actual, 1);
  machine->kernels->read_head(session->machine.state, actual + MOST_VOCABULARY);
  *machine->state = (struct model_cursor){0, (uint32_t)sink, MODEL_HEAD_CONFIDENCE};
  machine->kernels->feed(machine, ids, count, expected, 1);
  machine->kernels->read_head(machine->state, expected + MOST_VOCABULARY);
  CHECK(memcmp((void *)actual, (void *)expected, sizeof actual) == 0);
}

/* The sink is the last one again, or another. Without a snapshot, it is computed again. */
static void start(void) {
  count = sink && draw(2) ? sink : 0;
  add_ids(count ? 0 : 1 + draw(model_describe()->max_prefix));
  model_restart(sequence, sink = count, MODEL_HEAD_CONFIDENCE);
  CHECK(!model_prefill(sequence, ids, sink, false));
  CHECK(!draw(4) || model_snapshot(sequence, MODEL_SINK_SNAPSHOT));
}

static void reject_drafts(void) {
  const int32_t drafts[MOST_DRAFTS] = {5, 6, 7};
  model_add_id(&sequence->pending, *add_ids(1));
  model_feed_drafts(sequence, drafts, 1 + draw(MOST_DRAFTS));
}

/* Returns whether the sequence could go back. The distances lie on both sides of its limit. */
static bool seek_back(void) {
  size_t more = 1 + draw(model_model.rewind.slack + 8);
  CHECK(model_snapshot(sequence, MODEL_RECENT_SNAPSHOT));
  model_advance(sequence, add_ids(more), more, NULL, 0);
  size_t position = count - 1 - draw(draw(4) ? more : count - sink);
  if (!model_can_seek(sequence, position))
    return false;
  model_seek(sequence, count = position);
  return true;
}

int main(void) {
  size_t seeks = 0, past_the_log = 0;
  CHECK((session = model_open(2, NULL)) && (fresh = model_open(1, NULL)));
  CHECK(model_describe()->has_confidence && model_describe()->vocabulary <= MOST_VOCABULARY);
  sequence = &session->conversation->sequence;
  for (size_t move = 0; move < MOVES; move++) {
    if (!count || count > MOST_IDS || !draw(60))
      start();
    else if (draw(3))
      seeks += seek_back();
    if (draw(2))
      reject_drafts();
    size_t more = draw(draw(2) ? 100 : 3);
    model_advance(sequence, add_ids(more), more, NULL, 0);
    past_the_log += sequence->dropped > 0;
    check_outputs();
  }
  CHECK(seeks > MOVES / 3 && past_the_log);
  model_close(session);
  model_close(fresh);
  puts("alike");
  return 0;
}
