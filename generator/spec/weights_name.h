/* What a spec's `weights`, or a SPEC that is no YAML file, may be written as. */
#ifndef WEIGHTS_NAME_H
#define WEIGHTS_NAME_H

#include "spec.h"

#define ADAPTER_CONFIG "adapter_config.json"
#define ADAPTER_WEIGHTS "adapter_model.safetensors"

/* The hf: name for such a name or for an address on the hub; NULL for anything else. */
const char *on_hub(const char *text);

/* The hf: name that was `written`, unless `path`, which it would be on disk, is there. */
const char *locate(const char *written, const char *path);

/* Whether `text` has the form of OWNER/NAME[:TAG][@REVISION]. */
bool lacks_hub_prefix(const char *text);

/* By its extension, which may be that of a format that is not read. */
bool is_weights_file(const char *path);

/* By its extension, or on disk by its first bytes. */
bool is_gguf(const char *path);

/* Whether this is a checkpoint's config, index or shard, or a file of an adapter. None of those is
 * a model by itself. */
bool stands_for_folder(const char *path);

/* Fails with advice if the spec's weights, written as `written`, are of a kind that is not read. */
void check_weights(const struct spec *spec, const char *written);

#endif
