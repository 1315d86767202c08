/* Measures sensitivity by adding a matrix's rounding errors to its outputs, running the rest of the
 * model, and comparing the logits with the undisturbed ones.
 *
 * For a small change of the logits, the KL divergence is half the variance of the change under the
 * model's own probabilities. That variance is estimated from the likeliest few tokens at each
 * position. */
#include "calibrate.h"

#include <stdlib.h>

enum { HELD_OUT_LENGTH = 96, TOP_TOKENS = 16 };

/* Any disturbance, however small, makes some later activations round the other way, which adds a
 * divergence of its own. So the errors are magnified until they dominate that noise, and the result
 * is divided by the square of the magnification. */
enum { MAGNIFICATION = 6 };

/* The errors of the embeddings reach every later layer at once, and so magnified they would change
 * which token the model reads. */
enum { EMBEDDING_MAGNIFICATION = 2 };

/* Stores the TOP_TOKENS likeliest tokens of one row of logits, with probabilities that add up to 1.
 * `shares` is scratch space for a row. */
static void find_top_tokens(const struct held_out *held_out, float *logits, float *shares,
                            struct top_token *top_token) {
  const struct ng_kernels *kernels = held_out->observed->machine.kernels;
  float total = 0;
  memcpy(shares, logits, held_out->observed->plan->model->vocabulary * sizeof *logits);
  /* Only the side effect is wanted: the logits become probabilities, but for a common factor. */
  held_out->observed->library->sample(kernels, shares, 0, 0);
  for (size_t i = 0; i < TOP_TOKENS; i++) {
    int32_t id = kernels->likeliest(shares);
    top_token[i] = (struct top_token){id, logits[id], shares[id]};
    total += shares[id];
    shares[id] = 0;
  }
  for (size_t i = 0; i < TOP_TOKENS; i++)
    top_token[i].probability /= total;
}

struct held_out open_held_out(const struct observed_model *observed, struct texts texts) {
  const struct model *model = observed->plan->model;
  size_t length = smaller(HELD_OUT_LENGTH, texts.length);
  struct held_out held_out = {
      observed, texts, length, allocate_temporary(length * model->vocabulary, sizeof(float)),
      allocate_temporary(texts.count * length * TOP_TOKENS, sizeof(struct top_token))};
  float *shares = allocate_temporary(model->vocabulary, sizeof *shares);
  for (size_t text = 0; text < texts.count; text++) {
    run_observed(observed, (struct ng_observer){.end_layer = model->layers},
                 texts.ids + text * texts.length, length, held_out.logits);
    for (size_t t = 0; t < length; t++)
      find_top_tokens(&held_out, held_out.logits + t * model->vocabulary, shares,
                      held_out.top_tokens + (text * length + t) * TOP_TOKENS);
  }
  free(shares);
  return held_out;
}

void close_held_out(struct held_out *held_out) {
  free(held_out->logits);
  free(held_out->top_tokens);
}

static double divergence(const struct top_token *top_token, const float *logits) {
  double mean = 0, squares = 0;
  for (size_t i = 0; i < TOP_TOKENS; i++) {
    double change = logits[top_token[i].id] - top_token[i].logit;
    mean += top_token[i].probability * change;
    squares += top_token[i].probability * change * change;
  }
  return (squares - mean * mean) / 2;
}

/* Runs the texts from a layer on, and returns their mean divergence. Unless `matrix` is NULL, the
 * errors are added to its outputs. */
static double run_disturbed(const struct held_out *held_out, size_t layer, const float *residuals,
                            const struct piece *matrix, const float *errors) {
  const struct model *model = held_out->observed->plan->model;
  double total = 0;
  for (size_t text = 0, first = 0; text < held_out->texts.count;
       text++, first += held_out->length) {
    struct ng_observer observer = {layer, model->layers, residuals + first * model->width,
                                   .shared = held_out->texts.shared +
                                             text * held_out->texts.shared_bytes};
    if (matrix)
      observer.hooks[observer.hook_count++] =
          (struct ng_hook){matrix->offset, .errors = errors + first * matrix->kernel->rows};
    run_observed(held_out->observed, observer, held_out->texts.ids + text * held_out->texts.length,
                 held_out->length, held_out->logits);
    for (size_t t = 0; t < held_out->length; t++)
      total += divergence(held_out->top_tokens + (first + t) * TOP_TOKENS,
                          held_out->logits + t * model->vocabulary);
  }
  return total / (double)(held_out->texts.count * held_out->length);
}

double measure_sensitivity(const struct held_out *held_out, size_t layer,
                           const struct piece *matrix, const float *residuals, float *errors) {
  for (size_t i = 0; i < held_out->texts.count * held_out->length * matrix->kernel->rows; i++)
    errors[i] *= MAGNIFICATION;
  return run_disturbed(held_out, layer, residuals, matrix, errors) /
         (MAGNIFICATION * MAGNIFICATION);
}

double measure_lookups(const struct held_out *held_out, const float *embeddings, float *errors) {
  const struct model *model = held_out->observed->plan->model;
  float gain = model->multipliers.embedding ? model->multipliers.embedding : 1;
  for (size_t i = 0; i < held_out->texts.count * held_out->length * model->width; i++)
    errors[i] = embeddings[i] + errors[i] * gain * EMBEDDING_MAGNIFICATION;
  return run_disturbed(held_out, 0, errors, NULL, NULL) /
         (EMBEDDING_MAGNIFICATION * EMBEDDING_MAGNIFICATION);
}
