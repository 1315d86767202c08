/* What the later stages ask of a plan. */
#include "plan.h"

/* Without a mask, all keys and values come before any query; at 4 bits, k and v keep 8. */
bool splits_projections(const struct plan *plan) {
  return !plan->model->causal || plan->dtype == DTYPE_INT4;
}

const char *dtype_name(const struct plan *plan) {
  return plan->dtype == DTYPE_ARCHIVE ? "cact" : key_rules[KEY_DTYPE].choices[plan->dtype];
}

const char *system_name(const struct plan *plan) {
  return plan->choice.target->system->name;
}
