/* A plan's figures, for `needlegen inspect` and for a program's --info. */
#include "plan/plan.h"

/* Bytes of the cache for one position, with this many KV heads. */
static size_t cached_bytes(const struct plan *plan, size_t kv_heads) {
  return plan->model->layers * kv_heads * plan->block_bytes / BLOCK;
}

double bits_per_weight(const struct plan *plan) {
  return 8 * (double)plan->weight_bytes / (double)plan->parameters;
}

static const char *choice(enum key key, size_t index) {
  return key_rules[key].choices[index];
}

static const char *kernel_names(const struct plan *plan) {
  const char *names = plan->choice.isas[0]->name;
  for (size_t i = 1; i < plan->choice.count; i++)
    names = format("%s %s", names, plan->choice.isas[i]->name);
  return names;
}

const char *plan_json(const struct plan *plan) {
  const struct model *model = plan->model;
  const struct {
    const char *name;
    size_t value;
  } figures[] = {{"d_model", model->width},
                 {"num_layers", model->layers},
                 {"num_heads", model->heads},
                 {"num_kv_heads", model->kv_heads},
                 {"head_dim", model->head_dim},
                 {"attn_dim", model->heads * model->head_dim},
                 {"kv_dim", model->kv_heads * model->head_dim},
                 {"bandwidth_reduction", model->heads / model->kv_heads},
                 {"vocab_size", model->vocabulary},
                 {"max_seq_len", model->context},
                 {"kv_window", model->window},
                 {"max_prefix", model->max_prefix},
                 {"kv_bits", plan->kv_bits},
                 {"kv_bytes_per_token", cached_bytes(plan, model->kv_heads)},
                 {"state_bytes", plan->state_bytes},
                 {"ram_bytes", plan->ram_bytes},
                 {"parameters", plan->parameters},
                 {"weight_bytes", plan->weight_bytes}};
  struct ng_buffer json = {0};
  append(&json, format("{\"name\":\"%s\",\"target\":\"%s\",\"architecture\":\"%s\",", plan->name,
                       plan->choice.target->name, choice(KEY_ARCHITECTURE, model->architecture)));
  for (size_t i = 0; i < COUNT(figures); i++)
    append(&json, format("\"%s\":%zu,", figures[i].name, figures[i].value));
  append(&json,
         format("\"bits_per_weight\":%.3f,\"dtype\":\"%s\",\"flash\":%s,\"kernels\":\"%s\","
                "\"tiles\":{\"rows\":%zu,\"tokens\":%zu,\"keys\":%zu}}",
                bits_per_weight(plan), dtype_name(plan), plan->flash ? "true" : "false",
                kernel_names(plan), plan->tile_rows, plan->tilings->tokens, plan->tilings->keys));
  return finish(&json);
}

static void print_row(const char *label, size_t grouped, size_t full) {
  printf("  %-24s %14zu %14zu\n", label, grouped, full);
}

void print_plan(const struct plan *plan) {
  const struct model *model = plan->model;
  size_t group = model->heads / model->kv_heads;
  printf("%s: %s, %zu layer%s, d_model %zu, context %zu\n\n", plan->name,
         choice(KEY_ARCHITECTURE, model->architecture), model->layers,
         model->layers == 1 ? "" : "s", model->width, model->context);
  printf("  %-24s %14s %14s\n", "", "this model", "multi-head");
  print_row("query heads", model->heads, model->heads);
  print_row("KV heads", model->kv_heads, model->heads);
  print_row("head size", model->head_dim, model->head_dim);
  print_row("KV dimension", model->kv_heads * model->head_dim, model->heads * model->head_dim);
  print_row("cache bytes per token", cached_bytes(plan, model->kv_heads),
            cached_bytes(plan, model->heads));
  print_row("state bytes when full", plan->state_bytes,
            plan->state_bytes + (group - 1) * plan->cache_bytes);
  printf("\n  %zux reduction in the cache and the bandwidth to read it (%zu-bit keys and values)\n",
         group, plan->kv_bits);
  printf("  weights: %zu in %zu bytes, %s, %.2f bits each\n", plan->parameters, plan->weight_bytes,
         dtype_name(plan), bits_per_weight(plan));
  printf("  kernels: %s, flash: %s, tiles: {rows: %zu, tokens: %zu, keys: %zu}\n",
         kernel_names(plan), plan->flash ? "true" : "false", plan->tile_rows, plan->tilings->tokens,
         plan->tilings->keys);
}
