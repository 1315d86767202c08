/* The plan stage: tiles, buffers and limits. */
#include "plan.h"

/* Multiply-adds that attention writes out, each a vector instruction or two. Compile time grows
 * with the first, and faster than that with the second. */
enum { MAX_UNROLLED = 600000, MAX_UNROLLED_IN_GROUP = 16384 };

/* The code and its data must lie within the reach of 32-bit relocations. */
enum { MAX_BLOB_BYTES = 2000000000 };

static const size_t max_state_bytes = (size_t)16 << 30;

static void choose_tiles(struct plan *plan, const struct spec *spec) {
  const struct model *model = plan->model;
  size_t lanes = plan->isa->lanes, registers = plan->isa->registers;
  plan->tile_rows = round_up(spec_number(spec, KEY_TILE_ROWS, 32), 16);
  /* A strip of quantised weights takes four registers for each vector, and signed ones on AVX2
   * eight; sums get half of the rest. */
  plan->tile_strip = registers >= 32 || !plan->quantum ? 2 : 1;
  size_t tokens = registers >= 32 ? 8 : lanes < 8 ? 2 : plan->dtype == DTYPE_ARCHIVE ? 8 : 4;
  plan->tile_tokens = spec_number(spec, KEY_TILE_TOKENS, tokens);

  /* Four independent sums hide the latency of an addition; so does portable code's slower load. */
  size_t heads = plan->flash ? model->heads / model->kv_heads : 1;
  size_t keys = spec_number(spec, KEY_TILE_KEYS, heads < 4 && lanes > 4 ? 2 * lanes : lanes);
  for (plan->tile_keys = lanes; plan->tile_keys < keys;)
    plan->tile_keys *= 2;

  size_t vectors = round_up(model->value_dim, lanes) / lanes;
  size_t fitting = larger((plan->kv_bits == 8 ? registers / 4 : registers * 3 / 4) / heads, 1);
  size_t passes = round_up(vectors, fitting) / fitting;
  plan->value_slice = round_up(vectors, passes) / passes * lanes;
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
    add_buffer(plan, "rotation", model->head_dim, "RoPE's cosines and sines");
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
  (void)layer;
  size_t reach = plan->model->window;
  return reach ? round_up(reach + plan->round - 2, BLOCK) / BLOCK + 1 : 0;
}

size_t cache_blocks(const struct plan *plan, size_t layer) {
  size_t ring = ring_blocks(plan, layer);
  return ring + round_up(ring ? plan->model->max_prefix : plan->model->context, BLOCK) / BLOCK;
}

/* As model.h.in lays it out, which asserts this sum. */
static void measure_state(struct plan *plan) {
  const struct model *model = plan->model;
  const struct engram *engram = &model->engram;
  size_t row = round_up(model->width, 16) * sizeof(float);
  size_t probes =
      larger(model->head[NG_HEAD_EMBEDDING].probes, model->head[NG_HEAD_CONFIDENCE].probes);
  plan->block_bytes = BLOCK * (plan->kv_bits == 8 ? round_up(model->head_dim, 16) + round_up(model->value_dim, 16) + 2 * sizeof(float)
   : (model->head_dim + model->value_dim) * plan->kv_bits / 8);
  plan->state_bytes = 64 + (model->layers + 1) * probes * (row + 64);
  for (size_t layer = 0; layer < model->layers; layer++) {
    plan->cache_bytes += model->kv_heads * cache_blocks(plan, layer) * plan->block_bytes;
    plan->state_bytes += has_engram(model, layer) ? (engram->taps - 1) * engram->dilation * row : 0;
  }
  plan->state_bytes += plan->cache_bytes;
}

static void choose_numbers(struct plan *plan, const struct spec *spec) {
  const struct model *model = plan->model;
  plan->dtype = spec_number(spec, KEY_DTYPE, model->codes ? DTYPE_ARCHIVE : DTYPE_INT8);
  if (model->codes && plan->dtype != DTYPE_ARCHIVE && plan->dtype != DTYPE_FLOAT32)
    fail_on_key(spec, KEY_DTYPE,
                "Needle's weights keep their own widths; the only other dtype is float32");
  plan->quantum = plan->dtype == DTYPE_ARCHIVE ? model->codes->group
                  : plan->dtype == DTYPE_INT8  ? 64
                                               : 0;
  plan->kv_bits = !plan->quantum ? 32 : model->kv_bits ? model->kv_bits : 16;
  if (spec->settings[KEY_KV_BITS].given)
    plan->kv_bits = (size_t)8 << spec->settings[KEY_KV_BITS].number;
}

const char *dtype_name(const struct plan *plan) {
  return plan->dtype == DTYPE_ARCHIVE ? "cact" : key_rules[KEY_DTYPE].choices[plan->dtype];
}

static void check_limits(const struct plan *plan, const struct spec *spec) {
  const struct model *model = plan->model;
  size_t per_head = model->head_dim * plan->tile_keys / plan->isa->lanes;
  size_t in_group = per_head * model->heads / model->kv_heads;
  size_t in_all = per_head * model->heads * model->layers;
  if (in_all > MAX_UNROLLED || in_group > MAX_UNROLLED_IN_GROUP)
    fail_on_key(spec, KEY_TILE_KEYS,
                "too much unrolled code: %zu multiply-adds, and %zu for one KV group, where the "
                "limits are %d and %d. They grow with layers, heads, head_dim and tiles.keys",
                in_all, in_group, MAX_UNROLLED, MAX_UNROLLED_IN_GROUP);
  if (plan->blob_bytes > MAX_BLOB_BYTES)
    fail_on_key(spec, KEY_DTYPE, "the weights would take %zu bytes, past the limit of %d",
                plan->blob_bytes, MAX_BLOB_BYTES);
  if (plan->state_bytes > max_state_bytes)
    fail_on_key(spec, KEY_MAX_SEQ_LEN,
                "the cache would take %zu bytes, past the limit of 16 GiB; lower max_seq_len",
                plan->state_bytes);
}

struct plan *make_plan(const struct spec *spec, const struct model *model, const struct isa *isa) {
  struct plan *plan = allocate(1, sizeof *plan);
  plan->name = spec->name;
  plan->model = model;
  plan->isa = isa;
  plan->flash = spec_number(spec, KEY_FLASH, true);
  plan->outputs = (unsigned)spec_number(spec, KEY_OUTPUTS, 1 << OUTPUT_EXECUTABLE);
  plan->batch = 64;
  plan->batches = 32;
  plan->round = model->window ? 128 : 256; /* a ring must hold a round besides its window */
  plan->logit_batch = 8;
  choose_numbers(plan, spec);
  measure_state(plan);
  choose_tiles(plan, spec);
  lay_out_weights(plan);
  choose_buffers(plan);
  check_limits(plan, spec);
  return plan;
}
