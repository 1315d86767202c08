/* What the rounding of one matrix does to the model's predictions. */
#ifndef SENSITIVITY_H
#define SENSITIVITY_H

#include "texts.h"

/* The starts of a few texts that play no other part, and what the model predicts in them. */
struct held_out {
  const struct observed_model *observed;
  struct texts texts;
  size_t length;     /* that is used of each */
  float *logits;     /* room for one text's */
  struct top_token { /* [token][LIKELY_TOKENS] */
    int32_t id;
    float logit, probability;
  } * top_tokens;
};

struct held_out open_held_out(const struct observed_model *observed, struct texts texts);
void close_held_out(struct held_out *held_out);

/* The mean KL divergence that comes of adding `errors` to a matrix's outputs, which it overwrites.
 * `residuals` enter the matrix's layer. Both have a row for each token of the trial. */
double measure_sensitivity(const struct held_out *held_out, size_t layer,
                           const struct piece *matrix, const float *residuals, float *errors);

#endif
