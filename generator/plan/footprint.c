/* Counts the bytes of a session. A bare target allocates from a block of just this size, so the
 * sums follow what the templates and the runtime lay out. */
#include "footprint.h"

#include "layout.h"

#include <string.h>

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

void choose_buffers(struct plan *plan) {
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
  size_t reach = model->layer[layer].sliding_window;
  if (!reach || (model->window && model->window < reach))
    reach = model->window;
  size_t ring = reach ? round_up(reach + plan->round - 2, BLOCK) / BLOCK + 1 : 0;
  return model->window ? ring : smaller(ring, round_up(model->context, BLOCK) / BLOCK);
}

size_t cache_blocks(const struct plan *plan, size_t layer) {
  size_t ring = ring_blocks(plan, layer);
  return ring + round_up(ring ? plan->model->max_prefix : plan->model->context, BLOCK) / BLOCK;
}

size_t convolved_columns(const struct plan *plan) {
  return plan->model->taps ? find_in_layers(plan, "TAPS")->stride : 0;
}

/* As model.h.in lays it out, which asserts this sum. */
void measure_state(struct plan *plan) {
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

/* Besides the state and the buffers, a session has rows of logits, copies of the state for the
 * heads, and lists that grow with its tools and its context. */
void measure_memory(struct plan *plan, size_t threads) {
  const struct model *model = plan->model;
  size_t text = (model->tools ? strlen(model->tools) : 0) +
                (model->system ? strlen(model->system) : 0),
         row = 0;
  for (size_t i = 0; i < plan->buffer_count; i++)
    row += plan->buffers[i].columns *
           (*plan->buffers[i].type == 'o' && plan->group_size ? plan->group_size + 8 : 4);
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
