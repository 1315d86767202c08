/* A matrix kernel multiplies integers by one scale for each group of columns. GGUF's Q8_0, Q5_0,
 * Q4_0, Q2_0 and PQ2_0 have that form. So has IQ4_NL, whose uneven levels are whole bytes. The
 * types with an offset, or with a scale for every 16 columns, do not. */
#include "planner.h"

static size_t stored_bits(const struct tensor *tensor) {
  static const size_t bits[BLOCK_KINDS] = {[BLOCK_Q8_0] = 8,   [BLOCK_Q5_0] = 5, [BLOCK_Q4_0] = 4,
                                           [BLOCK_IQ4_NL] = 8, [BLOCK_Q2_0] = 2, [BLOCK_PQ2_0] = 2};
  return bits[integer_kind(tensor)];
}

/* The model's own tensors have the first ROLE_COUNT places, and each layer's have as many. */
static size_t count_places(const struct model *model) {
  return (1 + model->layers) * ROLE_COUNT;
}

/* Returns the matrix in a place, or NULL. */
static const struct tensor *matrix_at(const struct model *model, size_t place) {
  const struct tensor *tensor = place < ROLE_COUNT
                                    ? model->own[place]
                                    : model->layer[place / ROLE_COUNT - 1].of[place % ROLE_COUNT];
  return tensor && tensor->use == USE_MATRIX ? tensor : NULL;
}

enum dtype stored_dtype(const struct model *model) {
  size_t all = 0, by_bits[8 + 1] = {0};
  for (size_t i = ROLE_COUNT; i < count_places(model); i++) {
    const struct tensor *tensor = matrix_at(model, i);
    if (!tensor)
      continue;
    all += tensor->rows * tensor->columns;
    by_bits[stored_bits(tensor)] += tensor->rows * tensor->columns;
  }
  if (2 * by_bits[2] > all)
    return DTYPE_INT2;
  if (2 * by_bits[4] > all)
    return DTYPE_INT4;
  return 2 * by_bits[0] < all ? DTYPE_INT8 : DTYPE_FLOAT32;
}

/* A longer block can be cut into groups, so the shortest block of 2-bit weights decides. */
size_t kept_group_size(const struct plan *plan) {
  if (plan->dtype != DTYPE_INT2)
    return SMALL_BLOCK;
  for (size_t i = 0; i < count_places(plan->model); i++)
    if (matrix_at(plan->model, i) && integer_kind(matrix_at(plan->model, i)) == BLOCK_Q2_0)
      return block_columns(BLOCK_Q2_0);
  return block_columns(BLOCK_PQ2_0);
}

/* A file has one rotation for each width. If one matrix of a width is folded then all are packed
 * so, and a layer need not know which matrices will multiply an input. */
const struct fold *kept_fold(const struct plan *plan, size_t columns) {
  plan = plan->lender ? plan->lender : plan;
  for (size_t i = 0; plan->keeps_integers && i < count_places(plan->model); i++) {
    const struct tensor *tensor = matrix_at(plan->model, i);
    if (tensor && tensor->fold && tensor->columns == columns)
      return tensor->fold;
  }
  return NULL;
}

size_t kept_bits(const struct plan *plan, const struct fold *fold, const struct tensor *tensor) {
  size_t bits = plan->keeps_integers && tensor->fold == fold ? stored_bits(tensor) : 0;
  return bits && block_columns(tensor->blocks) >= plan->group_size ? bits : 0;
}
