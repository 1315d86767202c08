/* A model, whatever file it came from: shapes, the optional parts of a layer, and tensors.
 *
 * A layer is norm, projections, q and k norms, RoPE, attention, output gate, output projection,
 * norm and MLP, each added to the residual stream. An architecture is a choice among those. */
#ifndef MODEL_H
#define MODEL_H

#include "../runtime/language.h"
#include "source.h"
#include "tensor.h"

enum role {
  ROLE_NONE,
  /* of the model */
  ROLE_EMBEDDING,
  ROLE_FINAL_NORM,
  ROLE_HEAD, /* absent when it is the embedding */
  /* of each layer */
  ROLE_ATTENTION_NORM,
  ROLE_Q,
  ROLE_K,
  ROLE_V,
  ROLE_GATE,
  ROLE_Q_NORM,
  ROLE_K_NORM,
  ROLE_OUT,
  ROLE_MLP_NORM,
  ROLE_MLP_GATE,
  ROLE_MLP_UP,
  ROLE_MLP_DOWN,
  ROLE_COUNT,
  ROLE_FIRST_OF_LAYER = ROLE_ATTENTION_NORM
};

/* By role; NULL where the architecture has none. */
struct tensors {
  const struct tensor *of[ROLE_COUNT];
};

struct model {
  enum architecture architecture;
  size_t width, heads, kv_heads, head_dim, value_dim, layers;
  size_t hidden;     /* of the MLP; 0 for none */
  size_t vocabulary; /* 0 for a lone layer */
  size_t context;
  bool causal;
  bool tied;
  float norm_epsilon;
  float norm_offset;        /* added to each stored gain */
  double rope_theta;        /* 0 for no RoPE */
  const float *frequencies; /* [head_dim / 2] */
  struct tensors own, *layer;

  const struct ng_tokenizer *tokenizer; /* NULL for none */
  const char **chat;                    /* [NG_CHAT_STRINGS]; NULL for none */
  int32_t *stops;
  size_t stop_count;

  const struct source *source; /* NULL for random weights */
};

struct model *import_model(const struct spec *spec);

#endif
