/* The plan stage: tiles, buffers and memory. */
#include "plan.h"

#include <string.h>

static struct tiling choose_tiling(const struct plan *plan, const struct isa *isa) {
  const struct model *model = plan->model;
  size_t lanes = isa->lanes, registers = isa->registers;
  struct tiling tiling = {isa, .pairs = equal(isa->name, "i8mm") && plan->quantum};
  /* A strip of quantised weights takes four registers for each vector, and signed ones on AVX2
   * eight; sums get half of the rest. */
  tiling.strip = registers >= 32 || !plan->quantum ? 2 : 1;
  size_t tokens = registers >= 32 ? (equal(isa->name, "neon") ? 4 : 8)
                  : lanes < 8     ? 2
                  : plan->quantum ? 8
                                  : 4;
  tiling.tokens = smaller(spec_number(plan->spec, KEY_TILE_TOKENS, tokens), plan->batch);
  tiling.pairs &= tiling.tokens % 2 == 0;

  /* Four independent sums hide the latency of an addition. Portable code's slower load hides it
   * too, and AVX2's sums of integers have none to hide. */
  size_t heads = plan->flash ? model->heads / model->kv_heads : 1;
  bool waits = !equal(isa->name, "portable") && !(equal(isa->name, "avx2") && plan->kv_bits == 8);
  size_t keys = spec_number(plan->spec, KEY_TILE_KEYS, heads < 4 && waits ? 2 * lanes : lanes);
  for (tiling.keys = lanes; tiling.keys < keys;)
    tiling.keys *= 2;

  size_t vectors = round_up(model->value_dim, lanes) / lanes;
  size_t fitting = larger((plan->kv_bits == 8 ? registers / 4 : registers * 3 / 4) / heads, 1);
  size_t passes = round_up(vectors, fitting) / fitting;
  tiling.value_slice = round_up(vectors, passes) / passes * lanes;
  return tiling;
}

static void add_buffer(struct plan *plan, const char *name, size_t columns, const char *note) {
  PUSH(plan->buffers, plan->buffer_count) =
      (struct buffer){"float", name, note, round_up(columns, 16)};
}

/* The buffers that a matrix of the layers reads and writes, if there is such a matrix. */
static void add_matrix_buffers(struct plan *plan, const char *matrix, const char *input,
                               const char *output, const char *note) {
  const struct piece *piece = find_in_layers(plan, matrix);
  if (piece && input)
    PUSH(plan->buffers, plan->buffer_count) =
        (struct buffer){"operand", input, "ready to multiply", piece->kernel->stride};
  if (piece && output)
    add_buffer(plan, output, piece->kernel->rows, note);
}

static void choose_buffers(struct plan *plan) {
  const struct model *model = plan->model;
  add_buffer(plan, "x", model->width, "the residual stream");
  if (model->streams) {
    add_buffer(plan, "lanes", model->streams * round_up(model->width, 16), "which x is read from");
    add_buffer(plan, "entered", model->width, "x as it entered the layer");
  }
  if (model->frequencies)
    add_buffer(plan, "rotation", model->ropes * model->head_dim, "RoPE's cosines and sines");
  add_matrix_buffers(plan, "MIXING", "lanes_input", "mixing", "the lanes' weights");
  add_matrix_buffers(plan, "ENGRAM", "engram_input", "engram", "its key and value");
  add_matrix_buffers(plan, "PROJECTIONS", "input", "projected", "every head's projections");
  add_matrix_buffers(plan, "KEYS_VALUES", NULL, "keys_values", "on their way to the cache");
  add_buffer(plan, "heads", model->heads * model->value_dim, "attention's result");
  add_matrix_buffers(plan, "OUTPUT", "heads_input", "update", "what a part adds to the stream");
  add_matrix_buffers(plan, "GATE_UP", NULL, "hidden", "the MLP's gate and up");
  add_matrix_buffers(plan, "DOWN", "hidden_input", NULL, NULL);
}

/* A round's keys are all stored before its first query, whose window must still be there. */
size_t ring_blocks(const struct plan *plan, size_t layer) {
  const struct model *model = plan->model;
  size_t reach = model->layer[layer].local
                     ? smaller(model->band, model->window ? model->window : SIZE_MAX)
                     : model->window;
  size_t ring = reach ? round_up(reach + plan->round - 2, BLOCK) / BLOCK + 1 : 0;
  return model->window ? ring : smaller(ring, round_up(model->context, BLOCK) / BLOCK);
}

size_t cache_blocks(const struct plan *plan, size_t layer) {
  size_t ring = ring_blocks(plan, layer);
  return ring + round_up(ring ? plan->model->max_prefix : plan->model->context, BLOCK) / BLOCK;
}

/* Without a mask, all keys and values come before any query; at 4 bits, k and v keep 8. */
bool splits_projections(const struct plan *plan) {
  return !plan->model->causal || plan->dtype == DTYPE_INT4;
}

size_t convolved_columns(const struct plan *plan) {
  return plan->model->taps ? find_in_layers(plan, "TAPS")->stride : 0;
}

/* As model.h.in lays it out, which asserts this sum. */
static void measure_state(struct plan *plan) {
  const struct model *model = plan->model;
  const struct engram *engram = &model->engram;
  size_t row = round_up(model->width, 16) * sizeof(float);
  size_t probes =
      larger(model->head[NG_HEAD_EMBEDDING].probes, model->head[NG_HEAD_CONFIDENCE].probes);
  plan->block_bytes =
      BLOCK * (plan->kv_bits == 8 ? round_up(model->head_dim, 16) + round_up(model->value_dim, 16) +
                                        2 * sizeof(float)
                                  : (model->head_dim + model->value_dim) * plan->kv_bits / 8);
  plan->state_bytes = 64 + (model->layers + 1) * probes * (row + 64);
  for (size_t layer = 0; layer < model->layers; layer++) {
    plan->cache_bytes += model->kv_heads * cache_blocks(plan, layer) * plan->block_bytes;
    plan->state_bytes += has_engram(model, layer) ? (engram->taps - 1) * engram->dilation * row : 0;
  }
  plan->state_bytes += model->layers * (model->taps - 1) * convolved_columns(plan) * sizeof(float);
  plan->state_bytes += plan->cache_bytes;
}

/* A cache of halves would clamp what is past their range. Random weights are far within it, and a
 * lone layer's input has no bound, so that one checks as it runs. */
static void fit_cache(struct plan *plan, const struct spec *spec) {
  const struct model *model = plan->model;
  if (plan->kv_bits != 16 || !model->source || !model->vocabulary)
    return;
  for (size_t i = 0; i < model->source->opened_count; i++)
    if (model->source->opened[i]->fill) {
      notify("only the weights' headers were read; a build checks that 16-bit keys and values fit");
      return;
    }
  for (size_t layer = 0; layer < model->layers; layer++) {
    double bound = bound_cache(model, layer);
    if (bound <= LARGEST_HALF)
      continue;
    if (spec->settings[KEY_KV_BITS].given)
      fail_on_key(spec, KEY_KV_BITS,
                  "the keys or values of layer %zu may reach %.2g, and kv_bits 16 holds at most "
                  "65504; write 32 or 8",
                  layer, bound);
    plan->kv_bits = 32;
    return;
  }
}

static void choose_numbers(struct plan *plan, const struct spec *spec) {
  const struct model *model = plan->model;
  plan->dtype = spec_number(spec, KEY_DTYPE, model->codes ? DTYPE_ARCHIVE : DTYPE_INT8);
  if (model->codes && plan->dtype != DTYPE_ARCHIVE && plan->dtype != DTYPE_FLOAT32)
    fail_on_key(spec, KEY_DTYPE,
                "Needle's weights keep their own widths; the only other dtype is float32");
  plan->quantum = model->codes && plan->dtype == DTYPE_ARCHIVE ? model->codes->group
                  : plan->dtype <= DTYPE_INT8                  ? 64
                                                               : 0;
  plan->kv_bits = !plan->quantum ? 32 : model->kv_bits ? model->kv_bits : 16;
  if (spec->settings[KEY_KV_BITS].given)
    plan->kv_bits = (size_t)8 << spec->settings[KEY_KV_BITS].number;
  fit_cache(plan, spec);
}

const char *dtype_name(const struct plan *plan) {
  return plan->dtype == DTYPE_ARCHIVE ? "cact" : key_rules[KEY_DTYPE].choices[plan->dtype];
}

const char *system_name(const struct plan *plan) {
  static const char *const names[] = {"linux", "wasi", "windows", "macos", "android", "bare"};
  return names[plan->choice.target->system];
}

/* Besides the state and the buffers, a session has rows of logits, copies of the state for the
 * heads, and lists that grow with its tools and its context. */
static void measure_memory(struct plan *plan, size_t threads) {
  const struct model *model = plan->model;
  size_t text = (model->tools ? strlen(model->tools) : 0) +
                (model->system ? strlen(model->system) : 0),
         row = 0;
  for (size_t i = 0; i < plan->buffer_count; i++)
    row += plan->buffers[i].columns *
           (*plan->buffers[i].type == 'o' && plan->quantum ? plan->quantum + 8 : 4);
  row = plan->batch * row +
        4 * (model->taps * convolved_columns(plan) +
             model->engram.taps * model->engram.dilation * round_up(model->width, 16));
  size_t batch = row + 64 * plan->buffer_count;
  size_t once =
      4 * plan->logit_batch * round_up(model->vocabulary, plan->tile_rows) + 4 * plan->round + 256;
  size_t scores = plan->flash ? 0 : 4 * (model->context + model->window + plan->round + 4 * BLOCK);
  plan->work_bytes = plan->batches * batch + once + threads * scores;
  plan->ram_bytes =
      plan->state_bytes * (model->head[NG_HEAD_EMBEDDING].outputs ? 2 : 1) + batch + once + scores;
  plan->ram_bytes +=
      plan->state_bytes - plan->cache_bytes + 16 * model->vocabulary + 64 * text + (64 << 10);
  plan->ram_bytes +=
      model->window ? 0
                    : 16 * model->context +
                          3 * model->context * (model->tokenizer ? model->tokenizer->longest : 0);
}

static void fit_to_target(struct plan *plan, struct choice choice) {
  bool threads = choice.target->system != SYSTEM_BARE && choice.target->system != SYSTEM_WASI;
  plan->choice = choice;
  plan->batches = threads ? 32 : 1;
  for (size_t i = 0; i < choice.count; i++)
    plan->tilings[i] = choose_tiling(plan, choice.isas[i]);
  measure_memory(plan, threads ? NG_MAX_THREADS : 1);
}

struct plan *plan_for_host(const struct plan *plan) {
  struct plan *host = memcpy(allocate(1, sizeof *host), plan, sizeof *host);
  host->outputs = 0;
  host->serve = false;
  fit_to_target(host, choose_host());
  return host;
}

struct plan *make_plan(const struct spec *spec, const struct model *model, struct choice choice) {
  struct plan *plan = allocate(1, sizeof *plan);
  enum system system = choice.target->system;
  bool small = system == SYSTEM_BARE;
  plan->name = spec->name;
  plan->model = model;
  plan->spec = spec;
  plan->flash = spec_number(spec, KEY_FLASH, true);
  plan->serve = spec_number(spec, KEY_SERVE, false);
  plan->outputs =
      (unsigned)spec_number(spec, KEY_OUTPUTS,
                            small                      ? 1 << OUTPUT_STATIC
                            : system == SYSTEM_ANDROID ? 1 << OUTPUT_STATIC | 1 << OUTPUT_SHARED
                                                       : 1 << OUTPUT_EXECUTABLE);
  plan->batch = small ? 2 : 64;
  plan->round = small           ? 2
                : model->window ? 128
                                : 256; /* a ring must hold a round besides its window */
  plan->logit_batch = small ? 1 : 8;
  plan->tile_rows = round_up(spec_number(spec, KEY_TILE_ROWS, small ? 16 : 32), 16);
  choose_numbers(plan, spec);
  lay_out_weights(plan);
  measure_state(plan);
  choose_buffers(plan);
  fit_to_target(plan, choice);
  check_limits(plan, spec);
  return plan;
}
