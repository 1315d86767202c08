/* Builds and loads the training library, and lays out the adapter that it trains. Every projection
 * of every layer gets a pair of factors. */
#include "network.h"

#include "../plan/planner.h"
#include "../support/process.h"
#include "../toolchain/toolchain.h"
#include "random.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

void check_trainable(const struct spec *spec, const struct model *model) {
  const char *family = family_name(model->family);
  if (model->family->kind == FAMILY_NEEDLE)
    fail("%s: needlegen cannot train a %s model. Fine-tune it with Cactus's own trainer, in the "
         "Python package cactus-needle, and give the .cact archive that it exports as 'weights'",
         spec->argument, family);
  if (embeds(model))
    fail("%s: needlegen cannot train an embedding model; sentence-transformers can",
         spec->argument);
  if (!model->family->trains)
    fail("%s: needlegen cannot train a %s model, since some of its kernels have no adjoint. Train "
         "a LoRA adapter with PEFT, and give its folder as 'adapter'",
         spec->argument, family);
  if (model->has_adapter)
    fail_on_key(spec, spec->settings[KEY_ADAPTER].given ? KEY_ADAPTER : KEY_WEIGHTS,
                "this model has an adapter already; train from its base, on all of the examples");
  if (!model->chat)
    fail("%s: training needs a chat template, and this model has none; use its instruct version, "
         "or give 'chat' in the spec",
         spec->argument);
}

static size_t kernel_index(const struct plan *plan, const struct piece *piece) {
  size_t index = 0;
  while (plan->kernels[index] != piece->kernel)
    index++;
  return index;
}

static struct ng_frozen frozen_matrix(const struct plan *plan, const struct piece *piece) {
  return (struct ng_frozen){piece->offset, kernel_index(plan, piece), piece->transposed->offset,
                            kernel_index(plan, piece->transposed),
                            .columns = piece->kernel->columns};
}

static const char *module_of(const struct model *model, size_t layer, const struct tensor *tensor) {
  enum role role = ROLE_FIRST_OF_LAYER;
  while (model->layer[layer].of[role] != tensor)
    role++;
  const char *name = replace_all(model->family->names[role], "#", format("%zu", layer));
  return format("model.%s", replace_all(name, ".weight", ""));
}

static struct ng_frozen add_factors(struct network *network, size_t layer,
                                    const struct piece *piece) {
  struct ng_frozen matrix = frozen_matrix(network->plan, piece);
  size_t rank = network->adapter.rank;
  matrix.start = network->size;
  network->size += piece->part_count * rank * matrix.columns;
  for (; matrix.count < piece->part_count; matrix.count++) {
    const struct part *part = &piece->parts[matrix.count];
    size_t rows = part->tensor->rows;
    matrix.projections[matrix.count] = (struct ng_projection){part->first_row, rows, network->size};
    PUSH(network->factors, network->factor_count) =
        (struct factors){module_of(network->plan->model, layer, part->tensor), rows, matrix.columns,
                         matrix.start + matrix.count * rank * matrix.columns, network->size};
    network->size += rank * rows;
  }
  matrix.size = network->size - matrix.start;
  return matrix;
}

static void lay_out_adapter(struct network *network) {
  const struct plan *plan = network->plan;
  struct ng_adapter *adapter = &network->adapter;
  struct ng_frozen *matrices = NULL;
  adapter->rank = round_up(network->rank, MAX_LANES);
  adapter->scale = (float)LORA_ALPHA / (float)network->rank;
  adapter->head = frozen_matrix(plan, find_head(plan));
  for (size_t layer = 0; layer < plan->model->layers; layer++)
    for (size_t i = 0; i < plan->layer[layer].count; i++)
      if (plan->layer[layer].items[i]->kernel)
        PUSH(matrices, adapter->count) = add_factors(network, layer, plan->layer[layer].items[i]);
  adapter->matrices = matrices;
  adapter->values = allocate_temporary(4 * network->size, sizeof(float));
  adapter->momenta = adapter->values + network->size;
  adapter->gradients = adapter->values + 2 * network->size;
  adapter->transposes = adapter->values + 3 * network->size;
}

/* The library's buffers, which close_network frees. Several of its threads may resize theirs at
 * once. */
static struct blocks {
  pthread_mutex_t lock;
  void **items;
  size_t count;
} blocks = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void *resize(void *block, size_t bytes) {
  pthread_mutex_lock(&blocks.lock);
  size_t index = 0;
  while (index < blocks.count && blocks.items[index] != block)
    index++;
  if (!block)
    PUSH(blocks.items, blocks.count) = NULL;
  void *resized = blocks.items[index] = block ? realloc(block, bytes) : calloc(bytes, 1);
  if (!resized)
    fail("out of memory; shorter examples, or a smaller model, need less");
  pthread_mutex_unlock(&blocks.lock);
  return resized;
}

struct network *open_network(const struct plan *plan, const struct toolchain *toolchain,
                             const char *folder, size_t rank, size_t threads) {
  struct network *network = allocate(1, sizeof *network);
  const struct project *project = start_project(plan, toolchain, folder);
  build_project(project, plan->spec);
  progress(NULL);
  network->plan = plan;
  network->rank = rank;
  network->library = load_library(format("%s/build/%s", folder, project->products.items[0].name),
                                  plan->name, threads);
  bind_function(&network->library, "start_training", (void *)&network->start_training);
  bind_function(&network->library, "run_examples", (void *)&network->run_examples);
  bind_function(&network->library, "update_adapter", (void *)&network->update_adapter);
  bind_function(&network->library, "encode_example", (void *)&network->encode_example);
  remove_tree(folder);
  lay_out_adapter(network);
  reload_adapter(network);
  return network;
}

void close_network(struct network *network) {
  close_library(&network->library);
  free(network->adapter.values);
  for (size_t i = 0; i < blocks.count; i++)
    free(blocks.items[i]);
  blocks.items = NULL;
  blocks.count = 0;
}

void reload_adapter(struct network *network) {
  network->start_training(network->library.session, &network->adapter, resize);
}

void seed_adapter(struct network *network, uint64_t seed) {
  enum { BITS = 24 }; /* as many as a float holds exactly */
  for (size_t i = 0; i < network->factor_count; i++) {
    const struct factors *factors = &network->factors[i];
    float *a = network->adapter.values + factors->a_start;
    float bound = 1 / sqrtf((float)factors->columns);
    uint64_t key = seed_for(seed, factors->module);
    for (size_t k = 0; k < network->rank * factors->columns; k++)
      a[k] = ((float)(random_at(key, k) >> (64 - BITS)) / (1 << (BITS - 1)) - 1) * bound;
  }
  reload_adapter(network);
}
