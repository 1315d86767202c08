/* Chooses each matrix's bits and the form of its scales: see struct weight_format. */
#include "planner.h"

#include <string.h>

/* A quantised LM head with at least LARGE_VOCABULARY rows is centred: its mean row is factored out
 * (see struct centre). If SIMD vectors have at least LEAST_SPLIT_LANES lanes, it is also split: the
 * high and low bits of its weights are stored apart (see HIGH_BITS). */
enum { LARGE_VOCABULARY = 1024, LEAST_SPLIT_LANES = 8 };

const char *head_name(const struct plan *plan) {
  return plan->model->tied ? "EMBEDDING" : "HEAD";
}

bool is_large_head(const struct plan *plan, const char *name) {
  return (plan->dtype == DTYPE_INT8 || plan->dtype == DTYPE_INT4) && !plan->keeps_integers &&
         equal(name, head_name(plan)) && plan->model->vocabulary >= LARGE_VOCABULARY;
}

/* Whether an 8-bit LM head is split (see HIGH_BITS), which changes no result. With narrow vectors,
 * unpacking the bit fields would take longer than reading the whole head, and training and drafting
 * need every logit. */
static bool splits(const struct plan *plan, const char *name) {
  const struct isa *isa = plan->choice.isas[0];
  return is_large_head(plan, name) && isa->lanes >= LEAST_SPLIT_LANES && !isa->whole_head &&
         !plan->trains && !plan->drafts;
}

bool is_named(const struct piece *piece, const char *names) {
  return strstr(names, format(" %s ", piece->name));
}

/* Returns the bits to which a matrix is rounded. Four bits lose far more quality in the embedding
 * and the LM head than anywhere else, so unless calibration has measured each matrix's sensitivity,
 * those keep 8. So do the key and value projections, and the small matrices of gates. */
static size_t rounded_bits(const struct plan *plan, const struct piece *matrix) {
  static const char *const sensitive =
      " EMBEDDING HEAD PER_LAYER_EMBEDDING PER_LAYER_PROJ DRAFT_PROJ DENSE_0 DENSE_1"
      " KV_PROJ DELTA_RATES_PROJ PER_LAYER_GATE PER_LAYER_OUT ";
  if (plan->widths && matrix->scaling)
    return plan->widths[matrix->number];
  return is_rounded_to_4_bits(plan) && !is_named(matrix, sensitive) ? LEAST_BITS : 8;
}

struct weight_format rounded_format(const struct plan *plan, const struct piece *matrix,
                                    size_t bits) {
  if (bits == 8 && splits(plan, matrix->name))
    return (struct weight_format){8, 1 << HIGH_BITS, plan->group_size, .split = true};
  if (bits == 8)
    return (struct weight_format){8, .run = plan->group_size};
  size_t whole_row = round_up(matrix->parts[0].tensor->columns, plan->group_size);
  return (struct weight_format){bits, ((size_t)1 << bits) - 1, plan->group_size,
                                .block = has_size_budget(plan) ? whole_row : 0};
}

struct weight_format choose_format(const struct plan *plan, const struct piece *matrix,
                                   const struct tensor *tensor) {
  if (!plan->group_size)
    return (struct weight_format){.bits = plan->dtype == DTYPE_BFLOAT16 ? 16 : 32};
  if (can_keep(plan, kept_fold(plan, tensor->columns), tensor))
    return kept_format(plan, tensor);
  if (plan->dtype != DTYPE_ARCHIVE)
    return rounded_format(plan, matrix, rounded_bits(plan, matrix));
  /* A Needle matrix has the width of its widest part. */
  bool wide = false;
  for (size_t i = 0; i < matrix->part_count; i++)
    wide |= code_bits(matrix->parts[i].tensor->kind) > 2;
  return (struct weight_format){wide ? 4 : 2, 2 * (size_t)codebook_centre(wide),
                                .run = plan->group_size};
}

const char *format_suffix(const struct plan *plan, struct weight_format weights) {
  return format("%s%s%s%s%s%s", weights.bits < 8 ? format("_%zubit", weights.bits) : "",
                weights.uneven ? "_uneven" : "", weights.floors ? "_floors" : "",
                weights.run < plan->group_size ? format("_run%zu", weights.run) : "",
                weights.block ? format("_block%zu", weights.block) : "",
                weights.split ? "_split" : "");
}

size_t integer_row_bytes(const struct plan *plan, struct weight_format weights, size_t columns) {
  columns = round_up(columns, plan->group_size);
  return columns * weights.bits / 8 + columns / weights.run * run_scale_bytes(weights) +
         (weights.block ? columns / weights.block * block_scale_bytes(weights) : 0);
}
