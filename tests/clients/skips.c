/* Prints how many tokens reach a model's layer 5 when 200 are fed, with 0, 1 and 70 rows of logits
 * wanted. It is linked with --wrap=model_layer_05_attend. */
#include "../support/check.h"
#include "model.h"
#include "public.h"

enum { TOKENS = 200, VOCABULARY = 640 };

static _Atomic size_t reached;

void real_attend(const struct step *step) __asm__("__real_model_layer_05_attend");
void count_attend(const struct step *step) __asm__("__wrap_model_layer_05_attend");

void count_attend(const struct step *step) {
  reached += step->tokens;
  real_attend(step);
}

int main(void) {
  static const int32_t ids[TOKENS];
  static float logits[TOKENS * VOCABULARY];
  const size_t wanted[] = {0, 1, 70};
  for (int threads = 1; threads <= 3; threads += 2)
    for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++) {
      model_session *session = model_open(threads, NULL);
      reached = 0;
      CHECK(session && !model_feed(session, ids, TOKENS, logits, wanted[i]));
      printf("%zu ", reached);
      model_close(session);
    }
  return 0;
}
