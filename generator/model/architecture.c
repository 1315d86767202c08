/* Gives the shape of each role's tensor, from the sizes of the model and of the layer. This one
 * table drives the importers, their checks of stored shapes, and random weights. */
#include "shape.h"

#include <math.h>

struct shape {
  enum use use;
  size_t rows, columns; /* either is 0 if the model has no such tensor */
};

static struct shape shape_in_head(const struct model *model, const struct head *head,
                                  enum head_tensor which) {
  size_t width = model->width, pooled = head->queries ? (model->layers + 1) * head->probes : 0;
  const struct shape shapes[HEAD_TENSORS] = {
      [HEAD_PROBES] = {USE_VALUES, pooled ? pooled : head->probes, width},
      [HEAD_GAIN] = {USE_VALUES, 1, pooled},
      [HEAD_QUERY] = {USE_VALUES, head->queries, width},
      [HEAD_ROW_BIAS] = {USE_VALUES, head->queries, pooled},
      [HEAD_PROJECTION] = {pooled ? USE_VALUES : USE_HALVES, head->outputs,
                           (pooled ? head->queries : head->probes) * width},
      [HEAD_BIAS] = {USE_VALUES, 1, head->outputs}};
  return shapes[which];
}

static struct shape shape_of(const struct model *model, const struct layer *layer, enum role role) {
  if (role >= ROLE_PROBE_HEADS && role < ROLE_FIRST_OF_LAYER)
    return shape_in_head(model, &model->head[1 + (role - ROLE_PROBE_HEADS) / HEAD_TENSORS],
                         (role - ROLE_PROBE_HEADS) % HEAD_TENSORS);
  size_t stages = model->factor ? model->transform : 0;
  if (role >= ROLE_FACTORS && role < ROLE_CONDITION_IN) {
    size_t side = (role - ROLE_FACTORS) % 2 && stages ? stages / model->factor : model->factor;
    return (struct shape){USE_VALUES, 1, side * side};
  }
  const struct attention *attention = &layer->attention;
  size_t q = attention->heads * query_stride(model, attention),
         k = attention->kv_heads * attention->head_dim,
         v = attention->kv_heads * attention->value_dim;
  const struct engram *engram = &model->engram;
  size_t width = model->width, heads_out = attention->heads * attention->value_dim,
         streams = model->streams;
  size_t delta_heads = model->delta.value_heads, delta_out = delta_heads * model->delta.value_dim;
  size_t per_layer = model->per_layer_width, joined = model->is_draft_layer ? width : 0;
  const struct shape shapes[ROLE_COUNT] = {
      [ROLE_EMBEDDING] = {USE_MATRIX, model->vocabulary, width},
      [ROLE_FINAL_NORM] = {USE_GAIN, 1, width},
      [ROLE_HEAD] = {USE_MATRIX, model->vocabulary, width},
      [ROLE_PERMUTATION] = {USE_INDICES, 1, stages},
      [ROLE_PERMUTATION + 1] = {USE_INDICES, 1, stages},
      [ROLE_PER_LAYER_EMBEDDING] = {USE_MATRIX, model->vocabulary, model->layers * per_layer},
      [ROLE_PER_LAYER_PROJECTION] = {USE_MATRIX, model->layers * per_layer, width},
      [ROLE_PER_LAYER_NORM] = {USE_GAIN, 1, per_layer},
      [ROLE_DRAFT_EMBEDDING_NORM] = {USE_GAIN, 1, joined},
      [ROLE_DRAFT_HIDDEN_NORM] = {USE_GAIN, 1, joined},
      [ROLE_DRAFT_PROJECTION] = {USE_MATRIX, width, 2 * joined},
      [ROLE_DENSE] = {USE_MATRIX, model->embedder.dense[0], width},
      [ROLE_DENSE + 1] = {USE_MATRIX, model->embedder.dense[1], model->embedder.dense[0]},
      [ROLE_ATTENTION_NORM] = {USE_GAIN, 1, width},
      [ROLE_Q] = {USE_MATRIX, q, width},
      [ROLE_K] = {USE_MATRIX, k, width},
      [ROLE_V] = {USE_MATRIX, v, width},
      [ROLE_BIAS] = {USE_VALUES, 1, q},
      [ROLE_BIAS + 1] = {USE_VALUES, 1, k},
      [ROLE_BIAS + 2] = {USE_VALUES, 1, v},
      [ROLE_TAPS] = {USE_VALUES, model->taps, q},
      [ROLE_TAPS + 1] = {USE_VALUES, model->taps, k},
      [ROLE_TAPS + 2] = {USE_VALUES, model->taps, v},
      [ROLE_GATE] = {USE_MATRIX, model->family->gate == GATE_BY_HEAD ? attention->heads : heads_out,
                     width},
      [ROLE_Q_NORM] = {USE_GAIN, 1, attention->head_dim},
      [ROLE_K_NORM] = {USE_GAIN, 1, attention->head_dim},
      [ROLE_OUT] = {USE_MATRIX, width, heads_out},
      [ROLE_CONV_IN] = {USE_MATRIX, 3 * width, width},
      [ROLE_CONV_TAPS] = {USE_VALUES, model->conv_taps, width},
      [ROLE_CONV_OUT] = {USE_MATRIX, width, width},
      [ROLE_DELTA_QKV] = {USE_MATRIX, delta_channels(&model->delta), width},
      [ROLE_DELTA_GATE] = {USE_MATRIX, delta_out, width},
      [ROLE_DELTA_BETA] = {USE_MATRIX, delta_heads, width},
      [ROLE_DELTA_STEP] = {USE_MATRIX, delta_heads, width},
      [ROLE_DELTA_STEP_BIAS] = {USE_VALUES, 1, delta_heads},
      [ROLE_DELTA_DECAY_RATE] = {USE_VALUES, 1, delta_heads},
      [ROLE_DELTA_TAPS] = {USE_VALUES, model->conv_taps, delta_channels(&model->delta)},
      [ROLE_DELTA_NORM] = {USE_GAIN, 1, model->delta.value_dim},
      [ROLE_DELTA_OUT] = {USE_MATRIX, width, delta_out},
      [ROLE_POST_NORM] = {USE_GAIN, 1, width},
      [ROLE_ATTENTION_SHARE] = {USE_VALUES, 1, 1},
      [ROLE_MLP_NORM] = {USE_GAIN, 1, width},
      [ROLE_MLP_GATE] = {USE_MATRIX, layer->mlp_width, width},
      [ROLE_MLP_UP] = {USE_MATRIX, layer->mlp_width, width},
      [ROLE_MLP_DOWN] = {USE_MATRIX, width, layer->mlp_width},
      [ROLE_D1] = {USE_VALUES, 1, model->transform},
      [ROLE_D2] = {USE_VALUES, 1, model->transform},
      [ROLE_B2] = {USE_VALUES, 1, stages},
      [ROLE_D3] = {USE_VALUES, 1, model->transform},
      [ROLE_D4] = {USE_VALUES, 1, stages},
      [ROLE_CONDITION_IN] = {USE_HALVES, CONDITION_RANK, stages ? width : 0},
      [ROLE_CONDITION_OUT] = {USE_HALVES, CONDITION_RANK, stages},
      [ROLE_MLP_POST_NORM] = {USE_GAIN, 1, width},
      [ROLE_PER_LAYER_GATE] = {USE_MATRIX, per_layer, width},
      [ROLE_PER_LAYER_OUT] = {USE_MATRIX, width, per_layer},
      [ROLE_PER_LAYER_POST_NORM] = {USE_GAIN, 1, per_layer ? width : 0},
      [ROLE_LAYER_SCALE] = {USE_GAIN, 1, 1},
      [ROLE_STREAM_SCALE] = {USE_VALUES, 1, 1},
      [ROLE_STREAM_SCALE + 1] = {USE_VALUES, 1, 1},
      [ROLE_STREAM_SCALE + 2] = {USE_VALUES, 1, 1},
      [ROLE_STREAM_BIAS] = {USE_VALUES, 1, streams},
      [ROLE_STREAM_BIAS + 1] = {USE_VALUES, 1, streams},
      [ROLE_STREAM_BIAS + 2] = {USE_VALUES, 1, streams * streams},
      [ROLE_STREAM_MATRIX] = {USE_MATRIX, streams, streams * width},
      [ROLE_STREAM_MATRIX + 1] = {USE_MATRIX, streams, streams * width},
      [ROLE_STREAM_MATRIX + 2] = {USE_MATRIX, streams * streams, streams * width},
      [ROLE_ENGRAM_ROWS] = {USE_MATRIX, engram->tables * engram->slots, engram->width},
      [ROLE_ENGRAM_KEY] = {USE_MATRIX, width, engram->tables * engram->width},
      [ROLE_ENGRAM_VALUE] = {USE_MATRIX, width, engram->tables * engram->width},
      [ROLE_ENGRAM_FILTER] = {USE_VALUES, engram->taps, width},
  };
  return shapes[role];
}

static bool suits_layer(const struct model *model, enum role role, size_t layer) {
  if (model->omits[role] || (role == ROLE_HEAD && embeds(model)))
    return false;
  if (makes_kv_cache(role))
    return has_kv_cache(model, layer);
  if (role >= ROLE_Q && role <= ROLE_OUT)
    return attends(model, layer);
  if (role >= ROLE_CONV_IN && role <= ROLE_DELTA_OUT)
    return model->layer[layer].mixer ==
           (role <= ROLE_CONV_OUT ? MIXER_CONVOLUTION : MIXER_DELTA_NET);
  return role < ROLE_ENGRAM_ROWS || has_engram(model, layer);
}

struct tensor *describe_tensor(const struct model *model, enum role role, size_t layer) {
  const struct family *family = model->family;
  struct shape shape = shape_of(model, &model->layer[layer], role);
  if (!family->names[role] || !shape.rows || !shape.columns || !suits_layer(model, role, layer))
    return NULL;
  struct tensor *tensor =
      KEEP((struct tensor){replace_all(family->names[role], "#", format("%zu", layer)), shape.rows,
                           shape.columns, shape.use, ELEMENT_RANDOM, .deviation = 0.5F});
  tensor->transposed =
      role == ROLE_CONDITION_IN || role == ROLE_CONV_TAPS || role == ROLE_DELTA_TAPS;
  if (role == head_role(NG_HEAD_EMBEDDING, HEAD_PROJECTION) ||
      role == head_role(NG_HEAD_CONFIDENCE, HEAD_PROJECTION))
    tensor->segment = model->width;
  if (role >= ROLE_FACTORS && role < ROLE_CONDITION_IN) {
    tensor->deviation = 1 / sqrtf(sqrtf((float)shape.columns));
  } else if (shape.use == USE_GAIN) {
    tensor->addend = role == ROLE_DELTA_NORM ? 0 : family->norm_offset;
    tensor->mean = 1 - tensor->addend;
    tensor->deviation = 0.1F;
  } else if (shape.use == USE_MATRIX) {
    tensor->deviation = 1 / sqrtf((float)shape.columns);
    if ((tensor->codes = model->codes)) { /* in the widths of the released Needle */
      tensor->element = ELEMENT_CODE;
      bool wide = role == ROLE_EMBEDDING || (role >= ROLE_STREAM_MATRIX && role < ROLE_ENGRAM_ROWS);
      tensor->kind = wide ? 4 : 2;
    }
  }
  return tensor;
}
