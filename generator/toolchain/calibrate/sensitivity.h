/* Measures the sensitivity of a matrix: the KL divergence that rounding this one matrix adds to the
 * model's predictions. plan/widths.c gives more bits to the matrices that are most sensitive for
 * their size. */
#ifndef SENSITIVITY_H
#define SENSITIVITY_H

#include "texts.h"

/* The beginnings of a few texts that take no part in the Hessians, with the predictions that the
 * undisturbed model makes in them. */
struct held_out {
  const struct observed_model *observed;
  struct texts texts;
  size_t length;     /* how many tokens of each text are used */
  float *logits;     /* room for the logits of one text */
  struct top_token { /* the likeliest next tokens, as [position][TOP_TOKENS] */
    int32_t id;
    float logit, probability;
  } * top_tokens;
};

/* Runs the model on the texts and records its predictions, which close_held_out frees. */
struct held_out open_held_out(const struct observed_model *observed, struct texts texts);
void close_held_out(struct held_out *held_out);

/* Returns the mean KL divergence that results from adding `errors` to the outputs of `matrix`,
 * which is in layer number `layer`. `residuals` is the residual stream that enters that layer. Both
 * arrays have a row for each held-out token. `errors` is overwritten. */
double measure_sensitivity(const struct held_out *held_out, size_t layer,
                           const struct piece *matrix, const float *residuals, float *errors);

#endif
