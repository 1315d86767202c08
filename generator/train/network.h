/* A model with a LoRA adapter, built as a library that can train it (runtime/model/trainer.h) and
 * loaded into needlegen. */
#ifndef TRAIN_NETWORK_H
#define TRAIN_NETWORK_H

#include "../../runtime/model/trainer.h"
#include "../emit/emit.h"
#include "../eval/library.h"

/* LoRA's alpha. It stays the same for every rank, so that the learning rate can too. */
enum { LORA_ALPHA = 32 };

/* One projection's pair of factors, by where they are among the adapter's values. */
struct factors {
  const char *module; /* its name in PyTorch, such as "model.layers.0.mlp.up_proj" */
  size_t rows, columns;
  size_t a_start, b_start; /* A is [rank][columns], and B is stored as [rank][rows] */
};

struct network {
  const struct plan *plan;
  struct library library;
  struct ng_adapter adapter;
  size_t rank; /* as the user asked for it; the adapter's may be larger */
  size_t size; /* of each of the adapter's arrays, in floats */
  struct factors *factors;
  size_t factor_count;
  /* The functions of trainer.h. */
  __typeof__(ng_start_training) *start_training;
  __typeof__(ng_run_examples) *run_examples;
  __typeof__(ng_update_adapter) *update_adapter;
  __typeof__(ng_encode_example) *encode_example;
};

/* Fails with advice unless needlegen can train this model. */
void check_trainable(const struct spec *spec, const struct model *model);

/* Builds a plan from plan_to_train in `folder`, and loads it. The adapter's values are all zero.
 * With `threads` 0, the library chooses how many to use. */
struct network *open_network(const struct plan *plan, const struct toolchain *toolchain,
                             const char *folder, size_t rank, size_t threads);

/* Frees the adapter and the library's weights. */
void close_network(struct network *network);

/* Starts the adapter as PEFT does: A is uniformly random, and B is zero. */
void seed_adapter(struct network *network, uint64_t seed);

/* Call this after writing to the adapter's values. */
void reload_adapter(struct network *network);

/* peft.c writes an adapter as the PEFT library saves one. */

/* Writes adapter_model.safetensors from an array that is laid out as the adapter's values are. */
void write_factors(const struct network *network, const float *values, const char *path);

/* Returns the text of adapter_config.json. */
const char *adapter_config(const struct network *network, const struct spec *spec);

#endif
