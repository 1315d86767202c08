/* What the later stages ask of a plan. */
#include "plan.h"

/* Without a mask, all keys and values come before any query; at 4 bits, k and v keep 8. */
bool splits_projections(const struct plan *plan) {
  return !plan->model->causal || plan->dtype == DTYPE_INT4;
}

/* Relaxed SIMD has nothing exact to offer signed 8-bit weights, or float32 ones. */
bool has_relaxed_module(const struct plan *plan) {
  return plan->choice.isas[0]->relaxed_flags && plan->outputs & 1 << OUTPUT_EXECUTABLE &&
         plan->dtype != DTYPE_INT8 && plan->dtype != DTYPE_FLOAT32;
}

const char *dtype_name(const struct plan *plan) {
  return plan->dtype == DTYPE_ARCHIVE ? "cact" : key_rules[KEY_DTYPE].choices[plan->dtype];
}

const char *system_name(const struct plan *plan) {
  return plan->choice.target->system->name;
}
