/* Checks what going back costs a model that takes snapshots of its ring buffers. It counts the
 * tokens that reach the forward pass, in the ways that a server and a chat return to a position. */
#include "../support/check.h"
#include "../support/draw.h"
#include "public.h"
#include "runtime/conversation/conversation.h"

enum { VOCABULARY = 640, MOST_IDS = 2000, ANSWER = 300, MOST_DRAFTS = 15 };
enum { FEW = 48 }; /* tokens that a return may compute again */

static int32_t ids[MOST_IDS];
static model_session *session;
static struct model_sequence *sequence;
static struct model_kernels real;
static size_t fed;

static void count_feed(const struct model_machine *machine, const int32_t *tokens, size_t count,
                       float *logits, size_t rows) {
  fed += count;
  real.feed(machine, tokens, count, logits, rows);
}

/* Sends the first `kept` ids with `added` new ones, and returns how many of the first it computed.
 */
static size_t ask(size_t kept, size_t added) {
  for (size_t i = kept; i < kept + added; i++)
    ids[i] = (ids[i] + 1 + (int32_t)draw(VOCABULARY - 1)) % VOCABULARY;
  model_reset(session);
  fed = 0;
  CHECK(!model_prefill(sequence, ids, kept + added, true));
  return fed - added;
}

/* Every draft token is rejected, which must cost nothing more. */
static void answer(size_t count) {
  const int32_t drafts[MOST_DRAFTS] = {0};
  for (size_t i = 0; i < count; i++) {
    size_t guesses = draw(MOST_DRAFTS + 1);
    model_add_id(&sequence->pending, ids[model_position(session)] = 1 + (int32_t)draw(9));
    fed = 0;
    model_feed_drafts(sequence, drafts, guesses);
    CHECK(fed == 1 + guesses);
  }
}

static size_t cost_of_seek(size_t position) {
  model_seek(sequence, position);
  fed = 0;
  model_advance(sequence, NULL, 0, NULL, 0);
  return fed;
}

int main(void) {
  CHECK((session = model_open(1, NULL)));
  sequence = &session->conversation->sequence;
  struct model_kernels counting = real = *session->machine.kernels;
  counting.feed = count_feed;
  session->machine.kernels = &counting;

  /* A template that drops the model's reasoning rewrites each answer from just before its start. */
  ask(0, 200);
  for (size_t prompt = 200; prompt < 500; prompt += 95) {
    answer(ANSWER);
    CHECK(ask(prompt - 5, 100) < FEW);
  }

  /* Requests share a system message. The second shows where it ends, and the third gains. */
  ask(0, 550);
  answer(ANSWER);
  ask(150, 400);
  for (int request = 0; request < 3; request++) {
    answer(ANSWER);
    CHECK(ask(150, 400) == 0);
  }

  /* Another question on a long text starts from no more than a few hundred tokens before it. */
  ask(0, 1300);
  CHECK(ask(1200, 400) < 400);

  /* Constrained decoding looks ahead, and takes all of that back. */
  ask(0, 100);
  answer(100);
  model_expect_return(sequence, MODEL_RECENT_SNAPSHOT, 199);
  answer(200);
  CHECK(cost_of_seek(199) == 0);

  model_close(session);
  puts("cheap");
  return 0;
}
