/* What a tensor is for. Each family has its own names for the roles that it fills. */
#ifndef ROLE_H
#define ROLE_H

#include "../../runtime/model/interface.h"

/* The tensors of a probe head, in an archive's order. Needle 2's have no gain, query or row bias.
 */
enum head_tensor {
  HEAD_PROBES,
  HEAD_GAIN,
  HEAD_QUERY,
  HEAD_ROW_BIAS,
  HEAD_PROJECTION,
  HEAD_BIAS,
  HEAD_TENSORS
};

enum { KRONECKER_STAGES = 3 };

enum role {
  ROLE_NONE,
  /* of the model */
  ROLE_EMBEDDING,
  ROLE_FINAL_NORM,
  ROLE_HEAD,                               /* absent when it is the embedding */
  ROLE_PERMUTATION,                        /* two, between the stages of a Kronecker MLP */
  ROLE_PROBE_HEADS = ROLE_PERMUTATION + 2, /* see head_role */
  /* of each layer */
  ROLE_ATTENTION_NORM = ROLE_PROBE_HEADS + 2 * HEAD_TENSORS,
  ROLE_Q,
  ROLE_K,
  ROLE_V,
  ROLE_GATE,
  ROLE_BIAS,                 /* three: of q, k and v */
  ROLE_TAPS = ROLE_BIAS + 3, /* likewise */
  ROLE_Q_NORM = ROLE_TAPS + 3,
  ROLE_K_NORM,
  ROLE_OUT,
  ROLE_CONV_IN, /* a layer has either these three or those from ROLE_Q on */
  ROLE_CONV_TAPS,
  ROLE_CONV_OUT,
  ROLE_MLP_NORM,
  ROLE_MLP_GATE,
  ROLE_MLP_UP,
  ROLE_MLP_DOWN,
  ROLE_POST_NORM,
  ROLE_MLP_POST_NORM,
  ROLE_ATTENTION_SHARE,
  ROLE_D1,
  ROLE_D2,
  ROLE_B2,
  ROLE_D3,
  ROLE_D4,
  ROLE_FACTORS, /* two for each stage */
  ROLE_CONDITION_IN = ROLE_FACTORS + 2 * KRONECKER_STAGES,
  ROLE_CONDITION_OUT,
  /* lane mixing: three of each, for reading the lanes, writing to them, and mixing them */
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

static inline enum role head_role(enum ng_head head, enum head_tensor which) {
  return (enum role)(ROLE_PROBE_HEADS + (head - 1) * HEAD_TENSORS + which);
}

#endif
