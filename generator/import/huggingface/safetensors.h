/* The tensors of a safetensors file, or of the shards that an index names. */
#ifndef SAFETENSORS_H
#define SAFETENSORS_H

#include "../../fetch/source.h"
#include "../../model/tensor_source.h"

/* Reads the headers of the source's safetensors files, and returns their tensors by name. It fails
 * unless each file's tensors fill it exactly. */
struct tensor_source *open_safetensors(const struct spec *spec, struct source *source);

#endif
