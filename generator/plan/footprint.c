/* Chooses the work buffers and counts the bytes of a session. A microcontroller allocates from one
 * block of exactly this size, so the sums must follow what templates/model/model.h.in and the
 * runtime lay out. The generated model.c asserts the sizes of the two structs. */
#include "planner.h"

#include <string.h>

enum { OPERAND_HEADER = 16 }; /* bytes of a group of activations, besides its levels */
enum { LOCATION_BYTES = 16 }; /* of a token's state and position, at the most */

/* Allowances, in bytes, for what the runtime allocates. */
enum {
  PER_TOKEN = 16,
  PER_POSITION = 16,
  PER_PREFIX_BYTE = 64,
  TEXT_COPIES = 3,
  WORK_SLACK = 256,
  SESSION_SLACK = 64 << 10
};

/* Gives a layer a buffer. Layers that need the same kind and width share one. */
static void add_once(struct plan *plan, size_t layer, struct buffer buffer) {
  size_t i = 0;
  for (buffer.name = buffer.kind; i < plan->buffer_count; i++) {
    if (equal(plan->buffers[i].kind, buffer.kind) && plan->buffers[i].width == buffer.width)
      break;
    if (equal(plan->buffers[i].kind, buffer.kind))
      buffer.name = format("%s_%02zu", buffer.kind, layer);
  }
  if (i == plan->buffer_count)
    PUSH(plan->buffers, plan->buffer_count) = buffer;
  plan->buffers[i].used[layer] = true;
}

static void add_buffer(struct plan *plan, size_t layer, const char *kind, size_t width,
                       const char *note) {
  if (width)
    add_once(plan, layer,
             (struct buffer){"float", kind, note, width, round_up(width, MAX_LANES),
                             .column_bytes = sizeof(float)});
}

static size_t operand_bytes(const struct plan *plan) {
  size_t copies = 1 + uses_encoding(plan, ENCODING_BIASED, true) +
                  2 * uses_encoding(plan, ENCODING_FLIPPED, true);
  size_t headers =
      copies > 1 || uses_encoding(plan, ENCODING_WINOGRAD, true) || holds_sums(plan) ? 2 : 1;
  return plan->group_size ? copies * plan->group_size + headers * OPERAND_HEADER : sizeof(float);
}

/* Adds the buffers that the named matrix reads and writes, in each layer that has it. `input` or
 * `output` is NULL where another call adds that buffer. */
static void add_matrix_buffers(struct plan *plan, const char *matrix, const char *input,
                               const char *output, const char *note) {
  for (size_t layer = 0; layer < plan->model->layers; layer++) {
    const struct piece *piece = find_piece(&plan->layer[layer], matrix);
    size_t stride = piece ? piece->kernel->stride : 0;
    if (piece && input && equal(input, "heads_input"))
      add_buffer(plan, layer, "heads", piece->kernel->columns, "attention's result");
    if (piece && input)
      add_once(plan, layer,
               (struct buffer){"operand", input, "a matrix's input", stride, stride,
                               .column_bytes = operand_bytes(plan)});
    if (piece && output)
      add_buffer(plan, layer, output, piece->kernel->rows, note);
  }
}

size_t rope_offset(const struct model *model, size_t rope) {
  return rope ? rope_offset(model, rope - 1) + model->ropes[rope - 1].size : 0;
}

void choose_buffers(struct plan *plan) {
  const struct model *model = plan->model;
  plan->buffers = NULL; /* those of another target */
  plan->buffer_count = 0;
  add_buffer(plan, 0, "x", model->width, "the residual stream");
  add_buffer(plan, 0, "streams", model->streams * round_up(model->width, MAX_LANES),
             "Needle's residual streams, which x is read from");
  add_buffer(plan, 0, "entered", model->streams ? model->width : 0, "x as it entered the layer");
  add_buffer(plan, 0, "rotation", rope_offset(model, model->rope_count),
             "RoPE's cosines and sines");
  add_matrix_buffers(plan, "STREAM_PROJ", "streams_input", "mixing",
                     "the weights that mix the streams");
  add_matrix_buffers(plan, "ENGRAM_PROJ", "engram_input", "engram", "the engram's key and value");
  add_matrix_buffers(plan, "QKV_PROJ", "input", "projected", "every head's projections");
  add_matrix_buffers(plan, "Q_PROJ", "input", "projected", "the query heads' projections");
  add_matrix_buffers(plan, "KV_PROJ", NULL, "keys_values",
                     "before they are stored in the KV cache");
  add_matrix_buffers(plan, "O_PROJ", "heads_input", "update",
                     "what attention or the MLP adds to x");
  add_matrix_buffers(plan, "CONV_IN_PROJ", "input", "gated",
                     "a convolution's two gates and its values");
  add_matrix_buffers(plan, "CONV_OUT_PROJ", "input", "update",
                     "what attention or the MLP adds to x");
  add_matrix_buffers(plan, "DELTA_IN_PROJ", "input", "delta",
                     "DeltaNet's queries, keys, values and gates");
  add_matrix_buffers(plan, "DELTA_RATES_PROJ", NULL, "rates", "each value head's beta and decay");
  add_matrix_buffers(plan, "DELTA_OUT_PROJ", "heads_input", "update",
                     "what attention or the MLP adds to x");
  add_matrix_buffers(plan, "GATE_UP_PROJ", NULL, "hidden", "the MLP's gate and up");
  add_matrix_buffers(plan, "DOWN_PROJ", "hidden_input", NULL, NULL);
  add_matrix_buffers(plan, "PER_LAYER_GATE", NULL, "per_layer_gate",
                     "the gate on a layer's own input");
  add_matrix_buffers(plan, "PER_LAYER_OUT", "per_layer_input", NULL, NULL);
  if (model->per_layer_width)
    add_buffer(plan, 0, "per_layer", find_piece(&plan->own, "PER_LAYER_PROJ")->kernel->rows,
               "every layer's own input");
  if (model->is_draft_layer) {
    size_t stride = find_piece(&plan->own, "DRAFT_PROJ")->kernel->stride;
    add_buffer(plan, 0, "joined", 2 * model->width + MAX_LANES, "the embedding and the row before");
    add_once(plan, 0,
             (struct buffer){"operand", "joined_input", "a matrix's input", stride, stride,
                             .column_bytes = operand_bytes(plan)});
  }
}

size_t reach_of(const struct model *model, size_t layer) {
  size_t own = model->causal ? model->layer[layer].sliding_window : 0;
  return own && model->window ? smaller(own, model->window) : own + model->window;
}

/* All the keys of a round are stored before its first query runs, and must not overwrite that
 * query's window. So the ring buffer holds a round besides the window. Calibration runs a whole
 * text through one layer before the next, and so needs all the keys that a later layer reads. */
size_t ring_blocks(const struct plan *plan, size_t layer) {
  const struct model *model = plan->model;
  size_t reach = reach_of(model, layer);
  size_t ring = reach ? round_up(reach + plan->round - 2, BLOCK) / BLOCK + 1 : 0;
  size_t all = round_up(model->context, BLOCK) / BLOCK;
  if (ring && plan->observed && count_stateful(model) < model->layers)
    return all;
  return model->window ? ring : smaller(ring, all);
}

size_t cache_blocks(const struct plan *plan, size_t layer) {
  if (!attends(plan->model, layer))
    return 0;
  size_t ring = ring_blocks(plan, layer);
  return ring + round_up(ring ? plan->model->max_prefix : plan->model->context, BLOCK) / BLOCK;
}

/* All the rows of a round are stored before the first is convolved with those before it. */
size_t recent_rows(const struct plan *plan) {
  return plan->round + plan->model->conv_taps - 1;
}

/* The rows in one `struct conv_cache`. */
static size_t conv_rows(const struct plan *plan) {
  size_t blocks = round_up(plan->model->context, BLOCK) / BLOCK;
  return recent_rows(plan) + (1 + blocks) * (plan->model->conv_taps - 1);
}

size_t delta_chunk_bytes(const struct model *model) {
  const struct delta_net *delta = &model->delta;
  if (!delta->key_heads)
    return 0;
  size_t group = delta->value_heads / delta->key_heads, values = group * delta->value_dim;
  size_t inputs = (model->conv_taps - 1 + DELTA_CHUNK) * (2 * delta->key_dim + values);
  return (delta->key_dim * values + DELTA_CHUNK * (delta->key_dim + values + group) + inputs) *
         sizeof(float);
}

size_t kv_cache_bytes(const struct plan *plan, size_t layer) {
  const struct attention *heads = &plan->model->layer[layer].attention;
  return has_kv_cache(plan->model, layer)
             ? heads->kv_heads * cache_blocks(plan, layer) * BLOCK * position_bytes(plan, heads)
             : 0;
}

size_t lent_bytes(const struct plan *plan, size_t end) {
  size_t bytes = 0;
  for (size_t layer = 0; layer < end; layer++)
    bytes += lends_cache(plan->model, layer) ? kv_cache_bytes(plan, layer) : 0;
  return bytes;
}

size_t convolved_columns(const struct plan *plan) {
  return plan->model->taps ? find_piece(plan->layer, "QKV_CONV")->stride : 0;
}

/* At 8 bits, keys and values are padded, and each has a float scale. */
size_t position_bytes(const struct plan *plan, const struct attention *heads) {
  if (plan->kv_bits == 8)
    return round_up(heads->head_dim, MAX_LANES) + round_up(heads->value_dim, MAX_LANES) +
           2 * sizeof(float);
  return (heads->head_dim + heads->value_dim) * plan->kv_bits / 8;
}

size_t dense_operands(const struct plan *plan) {
  size_t most = 0;
  for (size_t i = 0; i < MAX_DENSE && plan->model->embedder.dense[i]; i++)
    most = larger(most, find_piece(&plan->own, format("DENSE_%zu", i))->kernel->stride);
  return most;
}

size_t count_operand_pairs(const struct plan *plan) {
  size_t most = 0;
  for (size_t i = 0; i < plan->kernel_count; i++)
    if (plan->kernels[i]->multiplies)
      most = larger(most, plan->kernels[i]->stride);
  return plan->group_size && plan->choice.isas[0]->pairs_tokens ? plan->batch / 2 * most : 0;
}

size_t pooled_floats(const struct plan *plan) {
  size_t most = 0;
  for (size_t count = 0; embeds(plan->model) && count <= MAX_DENSE; count++)
    most = larger(most, round_up(pooled_size(plan->model, count), plan->tile_rows));
  return most;
}

/* Adds up `struct state`. Its cursor takes one cache line, and so do each probe's two scalars. */
void measure_state(struct plan *plan) {
  const struct model *model = plan->model;
  const struct engram *engram = &model->engram;
  size_t row = round_up(model->width, MAX_LANES) * sizeof(float);
  size_t probes =
      larger(model->head[NG_HEAD_EMBEDDING].probes, model->head[NG_HEAD_CONFIDENCE].probes);
  plan->state_bytes = CACHE_LINE + (model->layers + 1) * probes * (row + CACHE_LINE);
  plan->state_bytes += pooled_floats(plan) * sizeof(float);
  for (size_t layer = 0; layer < model->layers; layer++) {
    plan->cache_bytes += kv_cache_bytes(plan, layer);
    plan->state_bytes += has_engram(model, layer) ? (engram->taps - 1) * engram->dilation * row : 0;
  }
  plan->state_bytes += model->layers * (model->taps - 1) * convolved_columns(plan) * sizeof(float);
  plan->history_bytes = count_layers(model, MIXER_CONVOLUTION) * conv_rows(plan) * row +
                        count_layers(model, MIXER_DELTA_NET) * model->delta.key_heads * DELTA_RING *
                            delta_chunk_bytes(model);
  plan->history_bytes += has_draft_layer(plan) ? (model->context + 1) * row : 0;
  plan->state_bytes += plan->cache_bytes + plan->history_bytes;
}

/* The buffers of one batch, with the earlier rows that its convolutions read. */
static size_t batch_bytes(const struct plan *plan) {
  const struct model *model = plan->model;
  size_t bytes = round_up(plan->batch * LOCATION_BYTES, CACHE_LINE);
  for (size_t i = 0; i < plan->buffer_count; i++)
    bytes += plan->batch * plan->buffers[i].columns * plan->buffers[i].column_bytes + CACHE_LINE;
  bytes += count_operand_pairs(plan) * (2 * operand_bytes(plan) + OPERAND_HEADER);
  size_t earlier = model->taps * convolved_columns(plan) +
                   model->engram.taps * model->engram.dilation * round_up(model->width, MAX_LANES);
  const struct tensor *table = model->own[ROLE_PER_LAYER_EMBEDDING];
  return bytes + (earlier + (table ? round_up(table->columns, MAX_LANES) : 0)) * sizeof(float);
}

/* The most that one snapshot holds: of each ring buffer, what the next token reads. */
static size_t snapshot_bytes(const struct plan *plan) {
  const struct model *model = plan->model;
  size_t row = round_up(model->width, MAX_LANES) * sizeof(float);
  size_t bytes =
      CACHE_LINE + count_layers(model, MIXER_CONVOLUTION) * (model->conv_taps - 1) * row +
      count_layers(model, MIXER_DELTA_NET) * model->delta.key_heads * delta_chunk_bytes(model);
  for (size_t layer = 0; layer < model->layers; layer++)
    bytes += ring_blocks(plan, layer) ? kv_cache_bytes(plan, layer) : 0;
  return bytes;
}

/* Lists that grow with the vocabulary, the prefix and, in a chat, the context. */
static size_t list_bytes(const struct model *model) {
  size_t bytes = SESSION_SLACK + PER_TOKEN * model->vocabulary;
  if (model->tools)
    bytes += PER_PREFIX_BYTE * strlen(model->tools);
  if (model->system)
    bytes += PER_PREFIX_BYTE * strlen(model->system);
  if (model->family->kind == FAMILY_NEEDLE)
    return bytes;
  size_t longest = model->tokenizer ? model->tokenizer->longest : 0;
  return bytes + model->context * (PER_POSITION + TEXT_COPIES * longest);
}

/* Besides its state and buffers, a session has rows of logits and a snapshot of the state without
 * its caches. With Needle's embedding head it also has a whole second state. */
void measure_memory(struct plan *plan, size_t threads) {
  const struct model *model = plan->model;
  size_t logits =
      embeds(model) ? 0 : plan->logit_batch * round_up(model->vocabulary, plan->tile_rows);
  size_t once = logits * sizeof(float) + plan->round * sizeof(int32_t) + WORK_SLACK;
  once += dense_operands(plan) * operand_bytes(plan);
  if (embeds(model) && !model->causal)
    once += model->context * sizeof(float) *
            (round_up(model->width, MAX_LANES) +
             round_up(rope_offset(model, model->rope_count), MAX_LANES));
  if (find_head(plan))
    once += plan->kept * (find_head(plan)->kernel->stride * operand_bytes(plan) + sizeof(float));
  size_t scores = 0;
  if (!plan->flash)
    scores = (model->context + model->window + plan->round + 4 * BLOCK) * sizeof(float);
  plan->work_bytes = plan->batches * batch_bytes(plan) + once + threads * scores;
  size_t states = 2 * plan->state_bytes - plan->cache_bytes - plan->history_bytes;
  if (copies_rings(plan))
    states += NG_MAX_SNAPSHOTS * snapshot_bytes(plan);
  if (model->head[NG_HEAD_EMBEDDING].outputs)
    states += plan->state_bytes;
  plan->ram_bytes = states + batch_bytes(plan) + once + scores +
                    (plan->drafts ? model->context * sizeof(int32_t) : list_bytes(model));
}
