/* What a draft model adds to interface.h. The generated draft/model.c defines it. The draft model
 * has the vocabulary and the context of ng_model, and its kernels keep one row. */
#ifndef NG_MODEL_DRAFT_H
#define NG_MODEL_DRAFT_H

#include "interface.h"

extern const struct ng_model ng_draft_model;

const struct ng_kernels *ng_draft_model_kernels(const char **problem);

#endif
