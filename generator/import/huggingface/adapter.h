/* Imports a LoRA adapter: its settings, its files and its tensors. */
#ifndef ADAPTER_H
#define ADAPTER_H

#include "../../fetch/source.h"
#include "../../model/model.h"
#include "../../support/json_file.h"

/* adapter_config.c reads a PEFT adapter's adapter_config.json. Modules are named as in the base
 * model, for example model.layers.0.self_attn.q_proj. */

/* A setting with a default, which regular expressions override for some modules. */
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

/* Returns the rank of a module's LoRA factors. */
size_t lora_rank(const struct adapter_config *config, const char *module);

/* Returns the factor of a module's product: alpha over the rank or, with rsLoRA, over its square
 * root. */
float lora_scale(const struct adapter_config *config, const char *module);

/* Returns the config's key by which PEFT would give this module no LoRA layer, and so ignore its
 * factors. It returns NULL if PEFT would give it one, and also wherever that is not certain. */
const char *excluding_key(const struct adapter_config *config, const char *module);

/* Whether modules_to_save lists the module, so that the adapter has a fully trained copy of it. */
bool saves_module(const struct adapter_config *config, const char *module);

/* Returns the list of token ids whose rows of this module the adapter trains; an absent node if
 * there are none. */
struct node trained_tokens(const struct adapter_config *config, const char *module);

/* adapter.c finds the files of a LoRA adapter, as PEFT saves it, and of the base model that it
 * applies to. */

struct adapter {
  struct source *source;
  struct adapter_config config;
};

/* Where a model's weights come from. */
struct origins {
  struct source *base;
  struct adapter *adapter; /* NULL for none */
};

/* Opens the spec's `weights` and `adapter`. If `weights` is itself an adapter, its config names the
 * base. */
struct origins open_origins(const struct spec *spec);

/* adapter_merge.c merges a LoRA adapter's tensors into a model. */

/* Changes the model's tensors so that it computes what PEFT's does with the adapter. That may
 * resize its vocabulary and untie its head. Fails if the adapter has a tensor that is not used. */
void merge_adapter(struct model *model, const struct spec *spec, const struct adapter *adapter);

#endif
