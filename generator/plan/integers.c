/* A matrix kernel multiplies integers by one scale for each run of columns, and may subtract a
 * floor. Most of GGUF's types of 3 bits or more have that form, and so have Q2_0 and PQ2_0. */
#include "planner.h"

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
    by_bits[stored_form(tensor).bits] += tensor->rows * tensor->columns;
  }
  if (2 * by_bits[2] > all)
    return DTYPE_INT2;
  if (2 * (by_bits[3] + by_bits[4]) > all)
    return DTYPE_INT4;
  return 2 * by_bits[0] < all ? DTYPE_INT8 : DTYPE_FLOAT32;
}

/* A longer block can be cut into groups, so the shortest block of 2-bit weights decides. */
size_t kept_group_size(const struct plan *plan) {
  if (plan->dtype != DTYPE_INT2)
    return SMALL_BLOCK;
  for (size_t i = 0; i < count_places(plan->model); i++)
    if (matrix_at(plan->model, i) &&
        stored_form(matrix_at(plan->model, i)).run == block_columns(BLOCK_Q2_0))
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

bool can_keep(const struct plan *plan, const struct fold *fold, const struct tensor *tensor) {
  struct integer_form form = stored_form(tensor);
  return plan->keeps_integers && tensor->fold == fold && form.bits &&
         larger(form.run, SMALL_BLOCK) >= plan->group_size;
}

/* Columns that the file has in another order cut its blocks short, and the pieces repeat their
 * units. */
struct weight_format kept_format(const struct plan *plan, const struct tensor *tensor) {
  struct integer_form form = stored_form(tensor);
  size_t uncut = tensor->column_order.run | LARGE_BLOCK;
  return (struct weight_format){form.bits,
                                form.bits == 8 ? 0 : 2 * form.zero,
                                smaller(form.run, plan->group_size),
                                block_columns(tensor->blocks) == LARGE_BLOCK ? uncut & -uncut : 0,
                                form.floors,
                                .uneven = form.uneven};
}
