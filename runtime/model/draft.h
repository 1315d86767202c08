/* What a draft model adds to interface.h. The generated draft/model.c defines it. The draft model
 * has the vocabulary and the context of ng_model, and its kernels keep one row. */
#ifndef NG_MODEL_DRAFT_H
#define NG_MODEL_DRAFT_H

#include "interface.h"

extern const struct ng_model ng_draft_model;

const struct ng_kernels *ng_draft_model_kernels(const char **problem);

/* 0, unless the draft model is the model's own draft layer. Then it is the offset in the model's
 * state of a final hidden row for each position: that of the token before, and zeros for the first.
 * The draft layer reads a token's row beside its embedding. For a token whose logits it computes,
 * it writes its own final hidden row where the model will later write the true one.
 *
 * The rows are no part of a saved state. A wrong one makes the drafts worse, and nothing else. */
extern const size_t ng_final_rows_at;

#endif
