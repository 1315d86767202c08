/* Finds the files of a LoRA adapter, as PEFT saves it, and of the base model that it applies to. */
#ifndef ADAPTER_H
#define ADAPTER_H

#include "../../fetch/source.h"
#include "adapter_config.h"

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

#endif
