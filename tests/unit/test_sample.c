/* Tests the sampler by drawing many tokens and comparing their frequencies with the probabilities
 * that its options define. */
#include "../../runtime/session/sample.h"
#include "../support/check.h"

#include <math.h>

enum { TOKENS = 5, DRAWS = 40000 };

static void check_frequencies(ng_options options, float min_p, const double weights[TOKENS]) {
  static const float probabilities[TOKENS] = {0.1F, 0.4F, 0.05F, 0.3F, 0.15F};
  double counts[TOKENS] = {0}, total = 0;
  for (size_t draw = 0; draw < DRAWS; draw++) {
    float logits[TOKENS];
    uint64_t scratch[TOKENS];
    for (size_t i = 0; i < TOKENS; i++)
      logits[i] = logf(probabilities[i]) + 30;
    counts[ng_sample(logits, TOKENS, 1, &options, min_p, draw, scratch)]++;
  }
  for (size_t i = 0; i < TOKENS; i++)
    total += weights[i];
  for (size_t i = 0; i < TOKENS; i++) {
    double p = weights[i] / total;
    CHECK(fabs(counts[i] - DRAWS * p) <= 4 * sqrt(DRAWS * p * (1 - p)));
  }
}

int main(void) {
  check_frequencies((ng_options){.temperature = 1}, 0, (double[]){10, 40, 5, 30, 15});
  check_frequencies((ng_options){.temperature = 0.5F}, 0, (double[]){100, 1600, 25, 900, 225});
  check_frequencies((ng_options){.temperature = 1, .top_k = 2}, 0, (double[]){0, 40, 0, 30, 0});
  check_frequencies((ng_options){.temperature = 1, .top_p = 0.75F}, 0,
                    (double[]){0, 40, 0, 30, 15});
  check_frequencies((ng_options){.temperature = 1, .top_k = 3, .top_p = 0.75F}, 0,
                    (double[]){0, 40, 0, 30, 0});
  check_frequencies((ng_options){.temperature = 1}, 0.3F, (double[]){0, 40, 0, 30, 15});
  return 0;
}
