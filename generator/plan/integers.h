/* Decides whether a GGUF file's own integers can be packed as they are, with no second rounding. */
#ifndef INTEGERS_H
#define INTEGERS_H

#include "plan.h"

/* Returns the bits of the narrowest kernel that can take the tensor's own integers, or 0 if none
 * can. */
size_t stored_bits(const struct tensor *tensor);

/* Returns DTYPE_INT4 if most of the layers' weights are such integers of 4 bits, DTYPE_INT8 if most
 * are such integers of any width, and otherwise DTYPE_FLOAT32. */
enum dtype stored_dtype(const struct model *model);

#endif
