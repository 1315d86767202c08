/* Reads the GGUF container format, whatever model it holds: the metadata, and where each tensor
 * lies. A model that is split over several files is read as one. The other files of this folder
 * interpret the contents. */
#ifndef CONTAINER_H
#define CONTAINER_H

#include "../../fetch/source.h"
#include "../../model/tensor_source.h"
#include "../../support/json_file.h"

struct gguf {
  /* The key-value pairs, as a JSON object. An error about a value gives its byte offset in the
   * file. */
  struct node metadata;
  struct tensor_source tensors; /* under their GGUF names, such as blk.0.ffn_gate.weight */
};

/* Reads the header of the source's GGUF file, and of its other parts if it is split. Ends the
 * build if a header is malformed, or if a tensor lies outside its file or overlaps another. */
struct gguf *open_gguf(const struct spec *spec, struct source *source);

#endif
