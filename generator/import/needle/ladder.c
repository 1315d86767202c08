/* Selects a rung's layers as upstream does: the first, the last, and then repeatedly the layer that
 * halves the widest gap, the leftmost gap first. */
#include "needle.h"

#include <assert.h>
#include <string.h>

static bool *choose_layers(size_t layers, size_t depth) {
  bool *kept = allocate(layers, sizeof *kept);
  kept[0] = kept[layers - 1] = true;
  for (size_t count = 2; count < depth; count++) {
    size_t widest = 0, middle = 0;
    for (size_t left = 0, right = 1; right < layers; right++) {
      if (!kept[right])
        continue;
      if (right - left > widest) {
        widest = right - left;
        middle = (left + right) / 2;
      }
      left = right;
    }
    kept[middle] = true;
  }
  return kept;
}

/* Drops the removed layers from a tensor of the embedding head or the confidence head. The tensor
 * has `run` values for each cell, and that pattern may repeat. Cell 0 is the embedding, and cell i
 * + 1 is layer i. */
static const struct tensor *keep_cells(const struct tensor *tensor, const bool *kept, size_t layers,
                                       size_t run, bool by_rows) {
  assert(tensor->rows && tensor->columns);
  size_t total = tensor->rows * tensor->columns, size = 0;
  float *values = all_values(tensor);
  for (size_t at = 0; at < total; at += run) {
    size_t cell = at / run % (layers + 1);
    if (!cell || kept[cell - 1]) {
      memmove(values + size, values + at, run * sizeof *values);
      size += run;
    }
  }
  return by_rows ? with_values(tensor, size / tensor->columns, tensor->columns, values)
                 : with_values(tensor, tensor->rows, size / tensor->rows, values);
}

void take_rung(struct model *model, size_t depth) {
  const bool *kept = choose_layers(model->layers, depth);
  for (enum ng_head head = NG_HEAD_EMBEDDING; head <= NG_HEAD_CONFIDENCE; head++) {
    const struct tensor **of = &model->own[head_role(head, HEAD_PROBES)];
    size_t probes = model->head[head].probes;
    if (!probes)
      continue;
    of[HEAD_PROBES] = keep_cells(of[HEAD_PROBES], kept, model->layers, probes * model->width, true);
    of[HEAD_GAIN] = keep_cells(of[HEAD_GAIN], kept, model->layers, probes, false);
    of[HEAD_ROW_BIAS] = keep_cells(of[HEAD_ROW_BIAS], kept, model->layers, probes, false);
  }
  uint64_t engrams = 0;
  for (size_t layer = 0, place = 0; layer < model->layers; layer++)
    if (kept[layer]) {
      engrams |= has_engram(model, layer) ? UINT64_C(1) << place : 0;
      model->layer[place++] = model->layer[layer];
    }
  model->engram.layers = engrams;
  model->layers = depth;
}
