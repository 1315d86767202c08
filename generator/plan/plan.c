/* Small facts that follow from a plan, which both the planner and the later stages need. */
#include "plan.h"

bool is_rounded_to_4_bits(const struct plan *plan) {
  return plan->dtype == DTYPE_INT4 && !plan->keeps_integers;
}

bool has_size_budget(const struct plan *plan) {
  return plan->spec->settings[KEY_BITS].given;
}

/* Training has no adjoint for per-channel scales, without which the bound would cost accuracy. */
bool bounds_octets(const struct plan *plan) {
  return plan->dtype == DTYPE_INT8 && !plan->keeps_integers && !plan->trains;
}

bool scales_channels(const struct plan *plan) {
  return is_rounded_to_4_bits(plan) || bounds_octets(plan);
}

/* Without a causal mask, all keys and values are computed before any query. And with `int4` or a
 * GGUF file's own integers, the key and value projections often have more bits than the query's. */
bool splits_projections(const struct plan *plan) {
  return !plan->model->causal || plan->dtype == DTYPE_INT4 || plan->keeps_integers;
}

bool has_draft_layer(const struct plan *plan) {
  return plan->draft && plan->draft->model->is_draft_layer;
}

bool copies_rings(const struct plan *plan) {
  return plan->model->family->copies_rings && !plan->choice.target->system->bare;
}

enum encoding encoding_for(const struct plan *plan, const struct isa *isa,
                           const struct kernel *kernel) {
  if (!isa->takes_turns || !plan->group_size || !kernel->multiplies)
    return ENCODING_PLAIN;
  if (kernel->weights.bits == 4 && is_rounded_to_4_bits(plan))
    return ENCODING_WINOGRAD;
  return is_signed(kernel->weights) ? ENCODING_FLIPPED : ENCODING_BIASED;
}

bool uses_encoding(const struct plan *plan, enum encoding encoding, bool with_split_head) {
  for (size_t i = 0; i < plan->choice.count; i++)
    for (size_t k = 0; k < plan->kernel_count; k++)
      if (encoding_for(plan, plan->choice.isas[i], plan->kernels[k]) == encoding &&
          (with_split_head || !plan->kernels[k]->weights.split))
        return true;
  return false;
}

bool holds_sums(const struct plan *plan) {
  for (size_t i = 0; i < plan->kernel_count; i++)
    if (plan->kernels[i]->weights.floors || plan->kernels[i]->weights.run < plan->group_size)
      return true;
  return false;
}

/* A model that was trained with an 8-bit KV cache gets no rotation, since it had none in
 * training. */
size_t kv_rotation_size(const struct plan *plan, size_t size) {
  return plan->kv_bits == 8 && plan->model->kv_bits != 8 && size % MAX_LANES == 0 ? size & -size
                                                                                  : 1;
}

bool can_slice_blob(const struct plan *plan) {
  const struct target *target = plan->choice.target;
  const char *suffix = target->system->shared_suffix; /* NULL where there are no shared libraries */
  return target->address_bits == 64 && suffix && equal(suffix, ".so") &&
         !(plan->outputs & 1 << OUTPUT_STATIC);
}

size_t count_slices(const struct plan *plan) {
  if (!can_slice_blob(plan) || plan->blob_bytes <= (size_t)2 * SLICE_BYTES)
    return 1;
  return round_up(plan->blob_bytes, SLICE_BYTES) / SLICE_BYTES;
}

bool has_web_modules(const struct plan *plan) {
  return plan->choice.target->system->web && plan->outputs & 1 << OUTPUT_EXECUTABLE;
}

/* Relaxed SIMD has nothing exact to offer float32 weights. */
bool has_relaxed_module(const struct plan *plan) {
  return plan->choice.isas[0]->relaxed_flags && plan->outputs & 1 << OUTPUT_EXECUTABLE &&
         plan->dtype != DTYPE_FLOAT32;
}

const char *dtype_name(const struct plan *plan) {
  if (plan->dtype == DTYPE_INT2)
    return "int2";
  return plan->dtype == DTYPE_ARCHIVE ? "cact" : key_rules[KEY_DTYPE].choices[plan->dtype];
}
