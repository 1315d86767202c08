/* The limits on a plan. They are checked before anything is packed or compiled, and each error
 * points at the key of the spec that would bring the plan within its limit. */
#include "planner.h"

#include "tiling.h"

/* The most multiply-adds that attention may unroll, in the model and in one layer. Each is a vector
 * instruction or two. Compile time grows in proportion to the total, and faster than that with one
 * layer's count. */
enum { MAX_UNROLLED = 600000, MAX_UNROLLED_IN_LAYER = 16384 };

/* The largest blob that is not sliced. Code and data must lie within the reach of 32-bit
 * relocations. */
enum { MAX_WHOLE_BLOB_BYTES = 2000000000 };

/* Models that are called 8B have up to this many weights. */
static const size_t max_parameters = 9000000000;

/* The largest module that Node and the browsers compile: a limit of WebAssembly's JavaScript API.
 */
enum { MAX_MODULE_BYTES = 1 << 30 };

static const size_t max_state_bytes = (size_t)16 << 30;

/* Ends the message about a limit that the draft model counts towards. */
static const char *draft_advice(const struct plan *plan) {
  return plan->draft ? format("; 'draft: none' saves %zu bytes of weights and %zu of RAM",
                              plan->draft->weight_bytes, plan->draft->ram_bytes)
                     : "";
}

void check_flash(const struct plan *plan, const struct spec *spec, size_t bytes) {
  if (bytes > spec_number(spec, KEY_FLASH_LIMIT, SIZE_MAX))
    fail_on_key(spec, KEY_FLASH_LIMIT,
                "the model takes %s%zu bytes of flash, past the flash_limit of %zu; its weights "
                "and tables are %zu of them%s",
                bytes == plan->blob_bytes ? "more than " : "", bytes,
                (size_t)spec->settings[KEY_FLASH_LIMIT].number, plan->blob_bytes,
                draft_advice(plan));
}

void check_module(const struct plan *plan, const struct spec *spec, size_t bytes) {
  if (plan->choice.target->system->web && plan->outputs & 1 << OUTPUT_EXECUTABLE &&
      bytes > MAX_MODULE_BYTES)
    fail_on_key(spec, KEY_DTYPE,
                "the module would take %s%zu bytes, and Node and browsers load none past 1 GiB; "
                "its weights and tables are %zu of them, which a smaller dtype lowers%s",
                bytes == plan->blob_bytes ? "more than " : "", bytes, plan->blob_bytes,
                draft_advice(plan));
}

/* The key that sets the size of the cache. */
static enum key length_key(const struct plan *plan) {
  return takes_key(plan->model->family, KEY_MAX_PREFIX) ? KEY_MAX_PREFIX : KEY_MAX_SEQ_LEN;
}

/* With 32-bit addresses no object may pass 2 GiB, and a session is allocated as one. */
static void check_addresses(const struct plan *plan, const struct spec *spec) {
  const struct target *target = plan->choice.target;
  size_t bytes = plan->state_bytes + plan->work_bytes;
  if (target->address_bits == 32 && bytes > INT32_MAX)
    fail_on_key(spec, length_key(plan),
                "a session would take %zu bytes, past the 2 GiB that %s can allocate; lower %s",
                bytes, target->name, key_rules[length_key(plan)].name);
}

static void check_outputs(const struct plan *plan, const struct spec *spec) {
  const struct target *target = plan->choice.target;
  unsigned allowed = target->system->outputs;
  if (plan->outputs & ~allowed)
    fail_on_key(spec, KEY_OUTPUTS, "%s has no output '%s'", target->name,
                key_rules[KEY_OUTPUTS].choices[__builtin_ctz(plan->outputs & ~allowed)]);
  if (plan->outputs & 1 << OUTPUT_NEEDLE_ABI && plan->model->family->kind != FAMILY_NEEDLE)
    fail_on_key(spec, KEY_OUTPUTS, "needle-abi is for a Needle model");
  if (plan->outputs & 1 << OUTPUT_NEEDLE_ABI && equal(plan->name, "needle"))
    fail_on_key(spec, KEY_NAME,
                "the name 'needle' gives symbols that clash with needle-abi's; choose another");
  if (target->system->web && equal(lower_case(plan->name), "run"))
    fail_on_key(spec, KEY_NAME, "the name 'run' is that of the script beside the program");
  if (plan->outputs & (1 << OUTPUT_PYTHON | 1 << OUTPUT_JNI) && !plan->model->tokenizer)
    fail_on_key(spec, KEY_OUTPUTS, "python and jni are for a model with a tokenizer");
  bool can_serve = is_native(target) || equal(target->system->name, "linux");
  if (plan->serve &&
      (!can_serve || !plan->model->tokenizer || !(plan->outputs & 1 << OUTPUT_EXECUTABLE)))
    fail_on_key(spec, KEY_SERVE,
                "serve is for the native or Linux executable of a model with a tokenizer");
}

static void check_blob(const struct plan *plan, const struct spec *spec) {
  if (plan->parameters > max_parameters)
    fail_on_key(spec, KEY_WEIGHTS, "the model has %zu weights, past the limit of %zu",
                plan->parameters, max_parameters);
  if (plan->blob_bytes > MAX_WHOLE_BLOB_BYTES && !can_slice_blob(plan))
    fail_on_key(spec, KEY_DTYPE,
                "the weights would take %zu bytes, past the limit of %d; only programs and shared "
                "libraries for 64-bit Linux and Android can have more%s",
                plan->blob_bytes, MAX_WHOLE_BLOB_BYTES, draft_advice(plan));
}

/* Counts the unrolled multiply-adds of all layers and of the largest, and returns whether both are
 * within their limits. With `keys` 0, each layer has its planned tile. */
static bool count_unrolled(const struct plan *plan, size_t keys, size_t *all, size_t *in_layer) {
  const struct isa *isa = plan->choice.isas[0];
  for (size_t i = 0; i < plan->model->layers; i++) {
    const struct attention *heads = &plan->model->layer[i].attention;
    if (plan->model->layer[i].mixer == MIXER_DELTA_NET)
      continue;
    size_t vectors = (keys ? keys : tile_attention(plan, isa, i).keys) / isa->lanes;
    size_t products = heads->head_dim * vectors * heads->heads / heads->kv_heads;
    *all += products;
    *in_layer = larger(*in_layer, products);
  }
  return *in_layer <= MAX_UNROLLED_IN_LAYER && *all <= MAX_UNROLLED;
}

bool fits_unrolled(const struct plan *plan, size_t keys) {
  return count_unrolled(plan, keys, &(size_t){0}, &(size_t){0});
}

void check_limits(const struct plan *plan, const struct spec *spec) {
  size_t all = 0, in_layer = 0;
  if (!count_unrolled(plan, 0, &all, &in_layer))
    fail_on_key(spec, KEY_TILE_KEYS,
                "too much unrolled code: %zu multiply-adds, and %zu for one layer, where the "
                "limits are %d and %d. They grow with layers, the query heads of a KV head, "
                "head_dim and tiles.keys",
                all, in_layer, MAX_UNROLLED, MAX_UNROLLED_IN_LAYER);
  if (plan->draft && !fits_unrolled(plan->draft, 0))
    fail_on_key(spec, KEY_DRAFT, "the draft model would take too much unrolled code");
  check_blob(plan, spec);
  if (plan->state_bytes > max_state_bytes)
    fail_on_key(spec, KEY_MAX_SEQ_LEN,
                "the cache would take %zu bytes, past the limit of 16 GiB; lower max_seq_len",
                plan->state_bytes);
  if (plan->ram_bytes > spec_number(spec, KEY_RAM_LIMIT, SIZE_MAX))
    fail_on_key(spec, KEY_RAM_LIMIT,
                "the model takes %zu bytes of RAM, past the ram_limit of %zu; its state is %zu of "
                "them, which %s lowers%s",
                plan->ram_bytes, (size_t)spec->settings[KEY_RAM_LIMIT].number, plan->state_bytes,
                key_rules[length_key(plan)].name, draft_advice(plan));
  check_flash(plan, spec, plan->blob_bytes);
  check_module(plan, spec, plan->blob_bytes);
  check_addresses(plan, spec);
  check_outputs(plan, spec);
}
