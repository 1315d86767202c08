/* `needlegen inspect` shows a model's shapes, and how much of the KV cache its grouped-query
 * attention saves over multi-head attention. It builds nothing, and of weights on the hub it
 * downloads only the headers. */
#include "commands.h"
#include "import/import.h"
#include "plan/planner.h"
#include "plan/tiling.h"
#include "spec/reader.h"
#include "target/compiler.h"

static void print_row(const char *label, size_t grouped, size_t full) {
  printf("  %-24s %14zu %14zu\n", label, grouped, full);
}

static void print_embedder(const struct model *model) {
  const struct embedder *embedder = &model->embedder;
  printf("  embeddings: %zu dimensions, from the %s; prompts: %s\n", pooled_size(model, MAX_DENSE),
         embedder->pooling == POOLING_MEAN ? "mean of the tokens" : "last token",
         embedder->prompt_names.count
             ? join_words(embedder->prompt_names.items, embedder->prompt_names.count, ", ")
             : "none");
}

static void print_plan(const struct plan *plan) {
  const struct model *model = plan->model;
  const struct attention *first = &model->layer->attention;
  size_t group = first->heads / first->kv_heads;
  printf("%s: %s, %zu layer%s, d_model %zu, context %zu\n\n", plan->name,
         family_name(model->family), model->layers, model->layers == 1 ? "" : "s", model->width,
         model->context);
  printf("  %-24s %14s %14s\n", "", "this model", "multi-head");
  print_row("query heads", first->heads, first->heads);
  print_row("KV heads", first->kv_heads, first->heads);
  print_row("head size", first->head_dim, first->head_dim);
  print_row("KV dimension", first->kv_heads * first->head_dim, first->heads * first->head_dim);
  print_row("cache bytes per token", cached_bytes(plan, false), cached_bytes(plan, true));
  print_row("state bytes when full", plan->state_bytes,
            plan->state_bytes + (group - 1) * plan->cache_bytes);
  printf("\n  %zux reduction in the cache and the bandwidth to read it (%zu-bit keys and values)\n",
         group, plan->kv_bits);
  printf("  weights: %zu in %zu bytes, %s, %.2f bits each%s%s\n", plan->parameters,
         plan->weight_bytes, dtype_name(plan), bits_per_weight(plan),
         plan->keeps_integers ? ", the file's own" : "", plan->calibrates ? ", calibrated" : "");
  if (plan->draft)
    printf("  draft model: %s, %zu layer%s, %zu weights in %zu bytes, %s\n",
           has_draft_layer(plan) ? "its own" : family_name(plan->draft->model->family),
           plan->draft->model->layers, plan->draft->model->layers == 1 ? "" : "s",
           plan->draft->parameters, plan->draft->weight_bytes, dtype_name(plan->draft));
  printf("  kernels: %s, flash: %s, tiles: {rows: %zu, tokens: %zu, keys: %zu}\n",
         kernel_names(plan), plan->flash ? "true" : "false", plan->tile_rows,
         tile_tokens(plan, plan->choice.isas[0]),
         tile_attention(plan, plan->choice.isas[0], 0).keys);
  if (embeds(model))
    print_embedder(model);
}

void run_inspect(const struct options *options) {
  const struct spec *spec = read_spec(options->spec);
  struct choice choice = choose_target(spec, options->target);
  name_toolchain(choice.target, options->compiler, options->jobs); /* refuses a wrong --cc */
  headers_only = true;
  const struct plan *plan = make_plan(spec, import_model(spec), choice);
  if (options->json)
    puts(plan_json(plan));
  else
    print_plan(plan);
}
