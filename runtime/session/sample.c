/* The arithmetic of sampling; see sample.h. */
#include "sample.h"

#include "../support/heap.h"
#include "../support/libc.h"

/* A token that a filter drops has its weight multiplied by this. It is then never drawn, but
 * keeps its rank, for when a grammar rejects all the others. */
static const float dropped = 0x1p-60F;

float ng_exp(double x) {
  if (!(x > -40))
    return 0;
  int halvings = (int)(0.5 - x * 1.4426950408889634);
  double r = x + halvings * 0.6931471805599453;
  double series = 1 + r * (1 + r * (1. / 2 + r * (1. / 6 + r * (1. / 24 + r * (1. / 120)))));
  return (float)(series / (double)(UINT64_C(1) << halvings));
}

/* SplitMix64's output at this position, as a number in [0, 1). */
static double draw(uint64_t seed, size_t position) {
  uint64_t bits = seed * 0xD1342543DE82EF95U + (position + 1) * 0x9E3779B97F4A7C15U;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
  return (double)((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

static double sum(const float *weights, size_t count) {
  double total = 0;
  for (size_t i = 0; i < count; i++)
    total += weights[i];
  return total;
}

/* Keeps the heaviest weights until there are `most` of them or they add up to `mass`, and drops
 * the rest. */
static void keep_heaviest(float *weights, size_t count, size_t most, double mass,
                          uint64_t *scratch) {
  struct ng_heap heap = {scratch, 0};
  for (size_t i = 0; i < count; i++) {
    uint32_t bits = 0; /* positive floats sort as their bits do */
    memcpy(&bits, &weights[i], sizeof bits);
    if (bits)
      ng_heap_push(&heap, (uint64_t)~bits << 32 | i);
  }
  for (size_t kept = 0; heap.count && kept < most && mass > 0; kept++)
    mass -= weights[ng_heap_pop(&heap) & UINT32_MAX];
  for (size_t i = 0; i < heap.count; i++)
    weights[heap.keys[i] & UINT32_MAX] *= dropped;
}

void ng_penalise(float *logits, const ng_sampling *sampling, const int32_t *ids, size_t count,
                 size_t answered, float *scratch) {
  float repeat = sampling->repeat_penalty > 0 ? sampling->repeat_penalty : 1, *times = scratch;
  for (size_t i = 0; i < count; i++)
    times[ids[i]] = 0;
  for (size_t i = count - answered; i < count; i++)
    times[ids[i]]++;
  for (size_t i = 0; i < count; i++) {
    float *logit = &logits[ids[i]], seen = times[ids[i]];
    if (seen < 0)
      continue;
    *logit = *logit < 0 ? *logit * repeat : *logit / repeat;
    if (seen > 0)
      *logit -= seen * sampling->frequency_penalty + sampling->presence_penalty;
    times[ids[i]] = -1;
  }
}

int32_t ng_sample(float *logits, size_t count, int32_t best, const ng_options *options, float min_p,
                  size_t position, uint64_t *scratch) {
  float highest = logits[best];
  float *weights = logits;
  double coldness = 1.0 / options->temperature;
  for (size_t i = 0; i < count; i++)
    weights[i] = ng_exp(((double)logits[i] - highest) * coldness);
  if (options->top_k)
    keep_heaviest(weights, count, options->top_k, (double)count, scratch);
  if (options->top_p > 0 && options->top_p < 1)
    keep_heaviest(weights, count, count, options->top_p * sum(weights, count), scratch);
  for (size_t i = 0; min_p > 0 && i < count; i++)
    weights[i] *= weights[i] < min_p ? dropped : 1;
  double left = draw(options->seed, position) * sum(weights, count);
  for (size_t i = 0; i < count; i++) {
    left -= weights[i];
    if (left < 0)
      return (int32_t)i;
  }
  return best;
}
