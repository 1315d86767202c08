/* Log-probabilities; see logprobs.h. */
#include "logprobs.h"

#include "../support/buffer.h"

enum { SERIES_TERMS = 12 };

static const float least_logprob = -9999; /* OpenAI's stand-in for a probability of 0 */

/* Returns the natural logarithm for 0 < x <= 1. The C library is not used, since its last bits
 * differ between systems. */
static double logarithm(double x) {
  const double of_two = 0.6931471805599453;
  double doublings = 0, series = 0;
  while (x > 0 && x < 0.5) {
    x *= 2;
    doublings++;
  }
  double ratio = (x - 1) / (x + 1);
  for (int term = SERIES_TERMS; term-- > 0;)
    series = series * ratio * ratio + 1.0 / (2 * term + 1);
  return 2 * ratio * series - doublings * of_two;
}

static ng_logprob logprob_of(const float *logits, int32_t id, double offset) {
  float value = (float)(logits[id] + offset);
  return (ng_logprob){id, value > least_logprob ? value : least_logprob};
}

/* Lists the `count` highest logits in descending order, and of equal ones the lower id first. */
static void find_top(const float *logits, size_t count, ng_logprob *top) {
  for (size_t id = 0; count && id < ng_model.description.vocabulary; id++) {
    if (id >= count && !(logits[id] > top[count - 1].logprob))
      continue;
    size_t at = smaller(id, count - 1);
    for (; at && logits[id] > top[at - 1].logprob; at--)
      top[at] = top[at - 1];
    top[at] = (ng_logprob){(int32_t)id, logits[id]};
  }
}

double ng_logprob_offset(const struct ng_kernels *kernels, const float *logits) {
  int32_t best = kernels->likeliest(logits);
  return logarithm(kernels->probability(logits, best)) - logits[best];
}

void ng_score_token(const struct ng_kernels *kernels, const float *logits, size_t top,
                    ng_token *token) {
  token->known = logits != NULL;
  if (!logits)
    return;
  double offset = ng_logprob_offset(kernels, logits);
  token->own = logprob_of(logits, token->own.id, offset);
  find_top(logits, top, token->top);
  for (size_t i = 0; i < top; i++)
    token->top[i] = logprob_of(logits, token->top[i].id, offset);
}
