/* Formats a plan's figures. The JSON is part of the public interface: programs print it. A build's
 * stamp also hashes it, to tell whether an output folder is up to date. */
#include "planner.h"

#include "tiling.h"

size_t cached_bytes(const struct plan *plan, bool ungrouped) {
  size_t bytes = 0;
  for (size_t i = 0; i < plan->model->layers; i++) {
    const struct attention *heads = &plan->model->layer[i].attention;
    if (has_kv_cache(plan->model, i))
      bytes += (ungrouped ? heads->heads : heads->kv_heads) * position_bytes(plan, heads);
  }
  return bytes;
}

double bits_per_weight(const struct plan *plan) {
  return 8 * (double)plan->weight_bytes / (double)plan->parameters;
}

const char *kernel_names(const struct plan *plan) {
  const char *names = plan->choice.isas[0]->name;
  for (size_t i = 1; i < plan->choice.count; i++)
    names = format("%s %s", names, plan->choice.isas[i]->name);
  return names;
}

const char *plan_json(const struct plan *plan) {
  const struct model *model = plan->model;
  const struct attention *first = &model->layer->attention;
  const struct {
    const char *name;
    size_t value;
  } figures[] = {{"d_model", model->width},
                 {"num_layers", model->layers},
                 {"num_heads", first->heads},
                 {"num_kv_heads", first->kv_heads},
                 {"head_dim", first->head_dim},
                 {"attn_dim", first->heads * first->head_dim},
                 {"kv_dim", first->kv_heads * first->head_dim},
                 {"bandwidth_reduction", first->heads / first->kv_heads},
                 {"vocab_size", model->vocabulary},
                 {"max_seq_len", model->context},
                 {"kv_window", model->window},
                 {"max_prefix", model->max_prefix},
                 {"kv_bits", plan->kv_bits},
                 {"kv_bytes_per_token", cached_bytes(plan, false)},
                 {"state_bytes", plan->state_bytes},
                 {"ram_bytes", plan->ram_bytes},
                 {"parameters", plan->parameters},
                 {"weight_bytes", plan->weight_bytes}};
  struct ng_buffer json = {0};
  append(&json, format("{\"name\":\"%s\",\"target\":\"%s\",\"architecture\":\"%s\",", plan->name,
                       plan->choice.target->name, family_name(model->family)));
  for (size_t i = 0; i < COUNT(figures); i++)
    append(&json, format("\"%s\":%zu,", figures[i].name, figures[i].value));
  if (plan->draft)
    append(&json, format("\"draft\":%s,", plan_json(plan->draft)));
  append(&json, format("\"bits_per_weight\":%.3f,\"dtype\":\"%s\",\"flash\":%s,\"kernels\":\"%s\","
                       "\"tiles\":{\"rows\":%zu,\"tokens\":%zu,\"keys\":%zu}}",
                       bits_per_weight(plan), dtype_name(plan), plan->flash ? "true" : "false",
                       kernel_names(plan), plan->tile_rows, tile_tokens(plan, plan->choice.isas[0]),
                       tile_attention(plan, plan->choice.isas[0], 0).keys));
  return finish(&json);
}
