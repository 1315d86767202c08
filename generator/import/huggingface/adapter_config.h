/* A PEFT adapter's adapter_config.json. */
#ifndef ADAPTER_CONFIG_H
#define ADAPTER_CONFIG_H

#include "../../support/json_file.h"

/* A value that regular expressions may set for some modules. */
struct patterned {
  struct node usual;
  struct module_pattern *patterns; /* the first that matches holds */
  size_t count;
};

struct adapter_config {
  struct node root;
  struct patterned rank, alpha;
  bool rslora, dora;
  /* From target_modules and exclude_modules, if they are regular expressions that we can match. */
  const struct ng_dfa *targets, *exclusions;
};

/* Fails on a setting that changes the mathematics and is not supported, or that is not known. */
struct adapter_config read_adapter_config(const struct file *file);

/* A module is named as in the base model: model.layers.0.self_attn.q_proj. */
size_t lora_rank(const struct adapter_config *config, const char *module);
float lora_scale(const struct adapter_config *config, const char *module);

/* The key by which PEFT would give this module no LoRA layer, and so ignore its factors. It is NULL
 * if PEFT would give it one, and also wherever that is not certain. */
const char *excluding_key(const struct adapter_config *config, const char *module);

/* Whether the adapter trains a copy of it. */
bool saves_module(const struct adapter_config *config, const char *module);

/* The list of the rows that it trains; absent for none. */
struct node trained_tokens(const struct adapter_config *config, const char *module);

#endif
