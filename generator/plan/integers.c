/* A matrix kernel multiplies integers by one scale for each group of columns. GGUF's Q8_0, Q5_0 and
 * Q4_0 have that form. So has IQ4_NL, whose uneven levels are whole bytes. The types with an
 * offset, or with a scale for every 16 columns, do not. */
#include "planner.h"

size_t stored_bits(const struct tensor *tensor) {
  static const size_t bits[BLOCK_KINDS] = {
      [BLOCK_Q8_0] = 8, [BLOCK_Q5_0] = 5, [BLOCK_Q4_0] = 4, [BLOCK_IQ4_NL] = 8};
  return bits[integer_kind(tensor)];
}

enum dtype stored_dtype(const struct model *model) {
  size_t all = 0, fitting = 0, narrowest = 0;
  for (size_t layer = 0; layer < model->layers; layer++)
    for (enum role role = ROLE_FIRST_OF_LAYER; role < ROLE_COUNT; role++) {
      const struct tensor *tensor = model->layer[layer].of[role];
      if (!tensor || tensor->use != USE_MATRIX)
        continue;
      size_t weights = tensor->rows * tensor->columns, bits = stored_bits(tensor);
      all += weights;
      fitting += bits ? weights : 0;
      narrowest += bits == LEAST_BITS ? weights : 0;
    }
  if (2 * narrowest > all)
    return DTYPE_INT4;
  return 2 * fitting > all ? DTYPE_INT8 : DTYPE_FLOAT32;
}
