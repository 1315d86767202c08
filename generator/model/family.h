/* The families of models, such as Llama or Needle 3. Everything that distinguishes one family from
 * another is in its row of the table `families`. */
#ifndef FAMILY_H
#define FAMILY_H

#include "../spec/spec.h"
#include "role.h"

enum family_kind {
  FAMILY_LONE_LAYER, /* attention alone: vectors in and out */
  FAMILY_CHAT,       /* a language model that continues text, and chats if it has a template */
  /* A model with Needle's prompt, attention sink, residual streams and extra heads. */
  FAMILY_NEEDLE
};

enum mlp { MLP_NONE, MLP_SWIGLU, MLP_GEGLU, MLP_HADAMARD, MLP_KRONECKER };

/* The part of a layer that carries information between positions. */
enum mixer { MIXER_FULL_ATTENTION, MIXER_SLIDING_ATTENTION, MIXER_CONVOLUTION, MIXER_DELTA_NET };

/* Where the logits of the gate on attention's output come from. The first and the last need a
 * tensor in ROLE_GATE; without it there is no gate. */
enum gate {
  GATE_BY_ELEMENT,
  GATE_IN_QUERY, /* in the query projection, each head's rows are followed by those of its gate */
  GATE_BY_HEAD
};

/* RoPE on a `share` of each head. Normally those first elements are rotated as if they were the
 * whole head. If it is `proportional`, the pairs and the frequencies are those of the whole head,
 * and only that share of them, the fastest, rotate. */
struct partial_rope {
  double share; /* 0 if the family always rotates whole heads */
  bool proportional;
};

/* Which layers have a sliding window, where config.json has no layer_types. */
enum sliding {
  SLIDING_NEVER,
  SLIDING_ALL,
  SLIDING_UNROTATED,    /* those without RoPE, and only with use_sliding_window */
  SLIDING_UPPER_LAYERS, /* from max_window_layers on, and only with use_sliding_window */
  SLIDING_PATTERN       /* all but the last of every sliding_window_pattern */
};

/* How a family's config.json is read. The numbers are the defaults of its class in transformers. */
struct config_rules {
  const char *model_type; /* NULL for a family without a config.json */
  const char *activation_key;
  /* Another model_type for the family, or that of a multimodal model that has it as text_config. */
  const char *other_type;
  bool tied;
  size_t kv_heads, head_dim; /* 0 where they follow from the heads */
  size_t sizes[KEY_COUNT];   /* other defaults, by key; 0 where the file must give the size */
  double context, theta;
  enum sliding sliding;
  size_t sliding_window;
  double sliding_theta; /* 0 unless sliding layers have a RoPE of their own */
  double query_scalar;  /* query_pre_attn_scalar; 0 where head_dim scales the scores */
  /* Keys that the family supports although others refuse them, between spaces; or NULL. */
  const char *own_keys;
};

/* Factors for the embedding, for what attention and the MLP add to the residual stream, and for the
 * logits. 0 stands for no factor. */
struct multipliers {
  float embedding, residual, logits;
};

struct family {
  enum family_kind kind;
  bool calls_tools;
  bool trains;    /* each kernel of its layers has an adjoint in templates/train/ */
  bool embeds;    /* its weights may be those of an embedding model */
  int generation; /* 2 or 3 for Needle; else 0 */
  enum mlp mlp;
  bool scales_embedding; /* the embedding is multiplied by the square root of d_model */
  /* A bit for each spec key that this family takes, among the keys that not every family takes. */
  uint64_t keys;
  double random_theta;      /* RoPE's base with random weights; 0 for no RoPE */
  size_t random_vocabulary; /* 0 where the spec must give it */
  /* If not 0, then by default every n-th layer has no RoPE, where n is this number. */
  size_t unrotated_period;
  enum mixer other_mixer; /* that of its layers without attention; 0 if it has no such layers */
  size_t conv_taps;       /* of the convolution in those layers, by default */
  enum gate gate;
  struct partial_rope partial_rope; /* of the layers without a sliding window, by default */
  bool unscaled_scores;             /* attention's scores are not divided by sqrt(head_dim) */
  bool norms_values;                /* each value gets an RMS norm without weights */
  /* Its sessions copy their ring buffers at the positions to which they are likely to return. */
  bool copies_rings;
  /* The values for random weights. If they are not 0, a checkpoint's config.json gives its own. */
  struct multipliers multipliers;

  /* The tensors' names by role, with '#' for the layer's number; NULL for a role that it lacks. */
  const char *const *names;
  const char *prefix; /* an optional start of those names, such as "model." */
  bool transposed;    /* matrices are stored as [in, out] */
  float norm_offset;  /* added to each stored weight of a norm; 1 for Gemma's 1 + w */
  struct config_rules config;
};

/* By enum architecture. */
extern const struct family families[ARCHITECTURE_COUNT];

/* Returns the family's value of the spec's key `architecture`. */
const char *family_name(const struct family *family);

/* Returns what to add to the error for a type of model that has no family. For an encoder such as
 * BERT, which is most often wanted for its embeddings, that says what to use instead. */
const char *advice_on_type(const char *type);

/* Whether the family takes a spec key, of those that not every family takes. */
bool takes_key(const struct family *family, enum key key);

#endif
