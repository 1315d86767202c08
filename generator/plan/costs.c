/* Adds up, for each stage that --profile times, the bytes and multiply-adds of its pieces in every
 * layer. Attention's are for one position. */
#include "planner.h"

/* Each stage's public name, and the pieces of the blob that it reads. The first word is also its
 * key, and need not be a piece. */
static const struct {
  const char *name, *pieces;
} stages[] = {{"norms and lanes", "ROWS"},
              {"lane mixing", "STREAM_PROJ"},
              {"engram", "ENGRAM_PROJ"},
              {"q, k, v", "QKV_PROJ Q_PROJ KV_PROJ"},
              {"attention", "ATTENTION"},
              {"local attention", "LOCAL"},
              {"output", "O_PROJ"},
              {"gate, up", "GATE_UP_PROJ"},
              {"down", "DOWN_PROJ"},
              {"structured MLP", "FIRST_STAGE SECOND_STAGE THIRD_STAGE CONDITION_IN CONDITION_OUT"},
              {"logits", "HEAD"},
              {"convolution", "CONV_IN_PROJ CONV_TAPS CONV_OUT_PROJ"},
              {"DeltaNet projections", "DELTA_IN_PROJ DELTA_RATES_PROJ DELTA_OUT_PROJ"},
              {"DeltaNet state", "DELTA_TAPS"},
              {"per-layer inputs", "PER_LAYER_PROJ PER_LAYER_GATE PER_LAYER_OUT"}};

static const char *const mixer_keys[] = {
    [MIXER_FULL_ATTENTION] = "ATTENTION", [MIXER_SLIDING_ATTENTION] = "LOCAL"};

static void add_piece(struct cost *cost, const struct piece *piece) {
  if (!piece)
    return;
  cost->bytes += piece->bytes;
  for (size_t i = 0; i < piece->part_count; i++)
    cost->multiply_adds += piece->parts[i].tensor->rows * piece->parts[i].tensor->columns;
}

static void add_layer(const struct plan *plan, size_t index, struct cost *cost) {
  const struct model *model = plan->model;
  const struct layer *layer = &model->layer[index];
  if (attends(model, index) && equal(cost->key, mixer_keys[layer->mixer])) {
    cost->bytes += layer->attention.kv_heads * position_bytes(plan, &layer->attention);
    cost->multiply_adds +=
        layer->attention.heads * (layer->attention.head_dim + layer->attention.value_dim);
    cost->reach = smaller(layer->sliding_window ? layer->sliding_window : model->context,
                          model->window ? model->window : model->context);
  } else if (layer->mixer == MIXER_DELTA_NET && equal(cost->key, "DELTA_TAPS")) {
    size_t state = model->delta.value_heads * model->delta.key_dim * model->delta.value_dim;
    cost->bytes += state * sizeof(float);
    cost->multiply_adds += 3 * state; /* the key and the query read it, and the token writes it */
  } else if (equal(cost->key, "FIRST_STAGE") &&
             model->family->mlp == MLP_KRONECKER) { /* a factor's values are used many times */
    size_t a = model->factor, b = model->transform / a;
    cost->multiply_adds += KRONECKER_STAGES * (model->transform * (a + b) - a * a - b * b);
  }
}

struct cost *count_costs(const struct plan *plan, size_t *count) {
  struct cost *costs = allocate(*count = COUNT(stages), sizeof *costs);
  for (size_t stage = 0; stage < COUNT(stages); stage++) {
    struct names names = split_text(stages[stage].pieces, " ");
    costs[stage] = (struct cost){stages[stage].name, .key = names.items[0]};
    for (size_t layer = 0; layer < plan->model->layers; layer++) {
      add_layer(plan, layer, &costs[stage]);
      for (size_t i = 0; i < names.count; i++)
        add_piece(&costs[stage], find_piece(&plan->layer[layer], names.items[i]));
    }
    add_piece(&costs[stage], equal(names.items[0], "HEAD")
                                 ? find_head(plan)
                                 : find_piece(&plan->own, names.items[0]));
  }
  return costs;
}
