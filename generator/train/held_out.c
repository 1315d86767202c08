/* Measures the adapter on the held-out pairs. The model is given each right answer, and is asked
 * only what it would have written at each position, which takes one forward pass. */
#include "training.h"

#include <stdlib.h>

double loss_of(const struct ng_example *example) {
  double loss = 0;
  for (size_t i = 0; i < example->count - example->answer; i++) {
    double p = example->probabilities[i];
    loss -= log(fmax(example->is_avoided ? 1 - p : p, 1e-20));
  }
  return loss;
}

static bool has_calls(const struct pair *pair) {
  return !equal(pair->calls.data, "[]");
}

struct held_out_score score_held_out(const struct dataset *dataset, const struct network *network) {
  struct held_out_score score = {0};
  struct batch batch = {dataset, .network = network};
  struct pair pair = {0};
  size_t tokens = 0;
  for (size_t i = 0; i < dataset->held_out.count; i++) {
    read_pair(&dataset->held_out, i, &pair);
    if (pair.line)
      add_answer(&batch, &pair);
    if (batch.count < NG_MAX_EXAMPLES && i + 1 < dataset->held_out.count)
      continue;
    for (run_batch(&batch, false); batch.count; batch.count--) {
      const struct ng_example *example = &batch.examples[batch.count - 1];
      score.total++;
      score.right += !example->misses;
      score.loss += loss_of(example);
      tokens += example->count - example->answer;
    }
  }
  score.loss /= (double)tokens;
  free_pair(&pair);
  free_batch(&batch);
  return score;
}

/* A call under one half is seldom the model's first choice, so lower thresholds would change
 * nothing. Higher ones than these would hold back the second call of many answers. The threshold
 * with the lowest sum of the two rates of error wins, or the middle one of several that tie.
 *
 * A few held-out calls can all pass a threshold that holds back many others, so the two highest are
 * tried only with ENOUGH_CALLS of them. */
double fit_min_confidence(const struct dataset *dataset, const struct network *network) {
  enum { ENOUGH_CALLS = 20 };
  static const double thresholds[] = {0.5, 0.6, 0.7, 0.8, 0.9, 0.95};
  size_t errors[COUNT(thresholds)][2] = {{0}}, totals[2] = {0};
  struct batch batch = {dataset, .network = network};
  struct pair pair = {0};
  for (size_t i = 0; i < dataset->held_out.count; i++, batch.count = 0) {
    read_pair(&dataset->held_out, i, &pair);
    bool calls = has_calls(&pair);
    if ((calls && pair.text.size) || !add_decision(&batch, &pair, false))
      continue; /* a call that follows words is not decided at the first token */
    run_batch(&batch, false);
    totals[calls]++;
    for (size_t k = 0; k < COUNT(thresholds); k++)
      errors[k][calls] += (*batch.examples->probabilities >= thresholds[k]) != calls;
  }
  size_t tied[COUNT(thresholds)] = {0}, count = 0, least = SIZE_MAX;
  size_t tried = COUNT(thresholds) - (totals[true] < ENOUGH_CALLS ? 2 : 0);
  for (size_t k = 0; k < tried; k++) {
    size_t cost = errors[k][0] * larger(totals[1], 1) + errors[k][1] * larger(totals[0], 1);
    count = cost < least ? 0 : count;
    least = smaller(least, cost);
    if (cost == least)
      tied[count++] = k;
  }
  free_pair(&pair);
  free_batch(&batch);
  return thresholds[tied[(count - 1) / 2]];
}
