/* What the rounding of one matrix does to the model's predictions. */
#ifndef SENSITIVITY_H
#define SENSITIVITY_H

#include "texts.h"

/* The starts of a few texts that play no other part, and what the model predicts in them. */
struct trial {
  const struct subject *subject;
  struct texts texts;
  size_t length;  /* that is used of each */
  float *logits;  /* room for one text's */
  struct likely { /* [token][LIKELY_TOKENS] */
    int32_t id;
    float logit, chance;
  } * likely;
};

struct trial start_trial(const struct subject *subject, struct texts texts);
void end_trial(struct trial *trial);

/* The mean KL divergence that comes of adding `errors` to a matrix's outputs, which it overwrites.
 * `residuals` enter the matrix's layer. Both have a row for each token of the trial. */
double measure_sensitivity(const struct trial *trial, size_t layer, const struct piece *matrix,
                           const float *residuals, float *errors);

#endif
