/* A small change of the logits has a KL divergence of half its variance, under the model's own
 * probabilities. The likeliest tokens stand for them all. */
#include "sensitivity.h"

#include <stdlib.h>

enum { TRIAL_LENGTH = 96, LIKELY_TOKENS = 16 };

/* Any change makes later activations round the other way, which has a divergence of its own. Errors
 * are magnified until they drown that. */
enum { MAGNIFICATION = 6 };

static void find_likely(const struct trial *trial, float *logits, float *weights,
                        struct likely *likely) {
  const struct ng_kernels *kernels = trial->subject->machine.kernels;
  float total = 0;
  memcpy(weights, logits, trial->subject->plan->model->vocabulary * sizeof *logits);
  trial->subject->library->draw(kernels, weights, 0, 0);
  for (size_t i = 0; i < LIKELY_TOKENS; i++) {
    int32_t id = kernels->likeliest(weights);
    likely[i] = (struct likely){id, logits[id], weights[id]};
    total += weights[id];
    weights[id] = 0;
  }
  for (size_t i = 0; i < LIKELY_TOKENS; i++)
    likely[i].chance /= total;
}

struct trial start_trial(const struct subject *subject, struct texts texts) {
  const struct model *model = subject->plan->model;
  size_t length = smaller(TRIAL_LENGTH, texts.length);
  struct trial trial = {
      subject, texts, length, allocate_temporary(length * model->vocabulary, sizeof(float)),
      allocate_temporary(texts.count * length * LIKELY_TOKENS, sizeof(struct likely))};
  float *weights = allocate_temporary(model->vocabulary, sizeof *weights);
  for (size_t text = 0; text < texts.count; text++) {
    run_subject(subject, (struct ng_observer){.end_layer = model->layers},
                texts.ids + text * texts.length, length, trial.logits);
    for (size_t t = 0; t < length; t++)
      find_likely(&trial, trial.logits + t * model->vocabulary, weights,
                  trial.likely + (text * length + t) * LIKELY_TOKENS);
  }
  free(weights);
  return trial;
}

void end_trial(struct trial *trial) {
  free(trial->logits);
  free(trial->likely);
}

static double divergence(const struct likely *likely, const float *logits) {
  double mean = 0, squares = 0;
  for (size_t i = 0; i < LIKELY_TOKENS; i++) {
    double change = logits[likely[i].id] - likely[i].logit;
    mean += likely[i].chance * change;
    squares += likely[i].chance * change * change;
  }
  return (squares - mean * mean) / 2;
}

double measure_sensitivity(const struct trial *trial, size_t layer, const struct piece *matrix,
                           const float *residuals, float *errors) {
  const struct model *model = trial->subject->plan->model;
  size_t rows = matrix->kernel->rows, tokens = trial->texts.count * trial->length;
  double total = 0;
  for (size_t i = 0; i < tokens * rows; i++)
    errors[i] *= MAGNIFICATION;
  for (size_t text = 0, first = 0; text < trial->texts.count; text++, first += trial->length) {
    struct ng_observer observer = {layer, model->layers, residuals + first * model->width,
                                   .hooks = {{matrix->offset, .errors = errors + first * rows}},
                                   .hook_count = 1};
    run_subject(trial->subject, observer, trial->texts.ids + text * trial->texts.length,
                trial->length, trial->logits);
    for (size_t t = 0; t < trial->length; t++)
      total += divergence(trial->likely + (first + t) * LIKELY_TOKENS,
                          trial->logits + t * model->vocabulary);
  }
  return total / (double)tokens / (MAGNIFICATION * MAGNIFICATION);
}
