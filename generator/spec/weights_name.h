/* Recognises the ways of naming weights, in a spec's `weights` key or directly as the SPEC of a
 * command. */
#ifndef WEIGHTS_NAME_H
#define WEIGHTS_NAME_H

#include "spec.h"

#define ADAPTER_CONFIG "adapter_config.json"
#define ADAPTER_WEIGHTS "adapter_model.safetensors"
#define ADAPTER_TOOLS "learnt_tools.json" /* only in an adapter from `needlegen train` */

/* Converts a reference to the Hugging Face hub to an hf: name. For example,
 * https://huggingface.co/OWNER/NAME/tree/v2 gives hf:OWNER/NAME@v2. An hf: name is returned as it
 * is, and any other text gives NULL. */
const char *on_hub(const char *text);

/* Decides whether the text that the user has `written` means the hub or the disk, and returns an
 * hf: name or `path`. `path` is where that text leads on disk. A text such as hf.co/OWNER/NAME
 * could be either, and means the disk if the path exists. */
const char *locate(const char *written, const char *path);

/* Whether `text` looks like OWNER/NAME[:TAG][@REVISION], an hf: name without its prefix. */
bool lacks_hub_prefix(const char *text);

/* Whether the path has the extension of a format of weights. That includes formats that needlegen
 * only recognises in order to give advice, such as .onnx. */
bool is_weights_file(const char *path);

/* Whether this is a GGUF file. A file on the hub is judged by its extension, and a file on disk by
 * its first bytes too. */
bool is_gguf(const char *path);

/* Whether the path names a checkpoint's config, index or shard, or a file of an adapter. None of
 * those is a model by itself, so such a path is taken to mean its folder. */
bool stands_for_folder(const char *path);

/* Fails with advice if the spec's weights are in a format or at an address that needlegen cannot
 * read. `written` is the name as the user wrote it. */
void check_weights(const struct spec *spec, const char *written);

#endif
