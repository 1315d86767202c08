/* A role is what a tensor does in the model, such as "the query projection". Each family and file
 * format has its own names for the roles that it fills, and all later code uses only the role. */
#ifndef ROLE_H
#define ROLE_H

#include "../../runtime/model/interface.h"

/* The tensors of Needle's embedding head or confidence head, in an archive's order. Needle 2's have
 * no gain, query or row bias. */
enum head_tensor {
  HEAD_PROBES,
  HEAD_GAIN,
  HEAD_QUERY,
  HEAD_ROW_BIAS,
  HEAD_PROJECTION,
  HEAD_BIAS,
  HEAD_TENSORS
};

enum { KRONECKER_STAGES = 3, MAX_DENSE = 2 };

enum role {
  ROLE_NONE,
  /* The tensors that belong to no layer. */
  ROLE_EMBEDDING,
  ROLE_FINAL_NORM,
  ROLE_HEAD,        /* the LM head; absent when it is tied to the embedding */
  ROLE_PERMUTATION, /* two, between the stages of a Kronecker MLP */
  /* Gemma 4's per-layer inputs: a table, and a normed projection of the token's embedding. */
  ROLE_PER_LAYER_EMBEDDING = ROLE_PERMUTATION + 2,
  ROLE_PER_LAYER_PROJECTION,
  ROLE_PER_LAYER_NORM,
  /* How a draft layer joins a token's embedding to the final hidden row before it: a norm of each,
   * and a projection of the two side by side. */
  ROLE_DRAFT_EMBEDDING_NORM,
  ROLE_DRAFT_HIDDEN_NORM,
  ROLE_DRAFT_PROJECTION,
  ROLE_DENSE, /* an embedding model's projections of its pooled vector, in order */
  ROLE_PROBE_HEADS = ROLE_DENSE + MAX_DENSE, /* see head_role */
  /* The tensors of each layer. */
  ROLE_ATTENTION_NORM = ROLE_PROBE_HEADS + 2 * HEAD_TENSORS,
  /* A layer has those of attention, or those of a convolution, or those of Gated DeltaNet. */
  ROLE_Q,
  ROLE_K,
  ROLE_V,
  ROLE_GATE,
  ROLE_BIAS,                 /* three: of q, k and v */
  ROLE_TAPS = ROLE_BIAS + 3, /* three: the convolutions of q, k and v */
  ROLE_Q_NORM = ROLE_TAPS + 3,
  ROLE_K_NORM,
  ROLE_OUT,
  ROLE_CONV_IN,
  ROLE_CONV_TAPS,
  ROLE_CONV_OUT,
  ROLE_DELTA_QKV,
  ROLE_DELTA_GATE,       /* z */
  ROLE_DELTA_BETA,       /* b, the logit of how much of a token is written */
  ROLE_DELTA_STEP,       /* a, from which the state's decay follows */
  ROLE_DELTA_STEP_BIAS,  /* dt_bias */
  ROLE_DELTA_DECAY_RATE, /* A_log */
  ROLE_DELTA_TAPS,
  ROLE_DELTA_NORM,
  ROLE_DELTA_OUT,
  ROLE_MLP_NORM,
  ROLE_MLP_GATE,
  ROLE_MLP_UP,
  ROLE_MLP_DOWN,
  ROLE_POST_NORM,
  ROLE_MLP_POST_NORM,
  /* How a layer's own input enters the residual stream, after the MLP. */
  ROLE_PER_LAYER_GATE,
  ROLE_PER_LAYER_OUT,
  ROLE_PER_LAYER_POST_NORM,
  ROLE_LAYER_SCALE, /* one factor for all that leaves the layer */
  /* Needle's gate on attention's output, which is one logit. */
  ROLE_ATTENTION_SHARE,
  /* The diagonals (D) and the bias (B) of Needle's structured MLP. */
  ROLE_D1,
  ROLE_D2,
  ROLE_B2,
  ROLE_D3,
  ROLE_D4,
  ROLE_FACTORS, /* two for each stage */
  ROLE_CONDITION_IN = ROLE_FACTORS + 2 * KRONECKER_STAGES,
  ROLE_CONDITION_OUT,
  /* Needle's hyper-connections. There are three of each: for reading the residual streams, for
   * writing to them, and for mixing them. */
  ROLE_STREAM_SCALE,
  ROLE_STREAM_BIAS = ROLE_STREAM_SCALE + 3,
  ROLE_STREAM_MATRIX = ROLE_STREAM_BIAS + 3,
  /* only in a layer with an engram */
  ROLE_ENGRAM_ROWS = ROLE_STREAM_MATRIX + 3,
  ROLE_ENGRAM_KEY,
  ROLE_ENGRAM_VALUE,
  ROLE_ENGRAM_FILTER,
  ROLE_COUNT,
  ROLE_FIRST_OF_LAYER = ROLE_ATTENTION_NORM
};

/* Whether a layer that reads another's keys and values has no use for this role. */
static inline bool makes_kv_cache(enum role role) {
  return role == ROLE_K || role == ROLE_V || role == ROLE_K_NORM;
}

/* Returns the role of one tensor of the embedding head or the confidence head. */
static inline enum role head_role(enum ng_head head, enum head_tensor which) {
  return (enum role)(ROLE_PROBE_HEADS + (head - 1) * HEAD_TENSORS + which);
}

#endif
