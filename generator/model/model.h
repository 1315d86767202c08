/* A model, whatever file it came from: shapes, the optional parts of a layer, and tensors.
 *
 * A layer is norm, projections, their biases or convolution, q and k norms, RoPE, attention over
 * all positions or a band of them, output gate, output projection, norm and MLP, each added to a
 * residual stream that may have several lanes and an engram. An architecture is a choice among
 * those. */
#ifndef MODEL_H
#define MODEL_H

#include "../../runtime/model/interface.h"
#include "../../runtime/model/language.h"
#include "../fetch/source.h"
#include "tensor.h"

/* The tensors of a probe head, in an archive's order. Needle 2's have no gain, query or row bias.
 */
enum head_part {
  HEAD_PROBES,
  HEAD_GAIN,
  HEAD_QUERY,
  HEAD_ROW_BIAS,
  HEAD_PROJECTION,
  HEAD_BIAS,
  HEAD_PARTS
};

enum role {
  ROLE_NONE,
  /* of the model */
  ROLE_EMBEDDING,
  ROLE_FINAL_NORM,
  ROLE_HEAD,                               /* absent when it is the embedding */
  ROLE_PERMUTATION,                        /* two, between the stages of a Kronecker MLP */
  ROLE_PROBE_HEADS = ROLE_PERMUTATION + 2, /* see head_role */
  /* of each layer */
  ROLE_ATTENTION_NORM = ROLE_PROBE_HEADS + 2 * HEAD_PARTS,
  ROLE_Q,
  ROLE_K,
  ROLE_V,
  ROLE_GATE,
  ROLE_BIAS,                 /* three: of q, k and v */
  ROLE_TAPS = ROLE_BIAS + 3, /* likewise */
  ROLE_Q_NORM = ROLE_TAPS + 3,
  ROLE_K_NORM,
  ROLE_OUT,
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
  ROLE_FACTORS, /* two for each of three stages */
  ROLE_CONDITION_IN = ROLE_FACTORS + 6,
  ROLE_CONDITION_OUT,
  /* lane mixing: three of each, for reading the lanes, writing to them, and mixing them */
  ROLE_LANE_SCALE,
  ROLE_LANE_BIAS = ROLE_LANE_SCALE + 3,
  ROLE_LANE_MATRIX = ROLE_LANE_BIAS + 3,
  /* only in a layer with an engram */
  ROLE_ENGRAM_ROWS = ROLE_LANE_MATRIX + 3,
  ROLE_ENGRAM_KEY,
  ROLE_ENGRAM_VALUE,
  ROLE_ENGRAM_FILTER,
  ROLE_COUNT,
  ROLE_FIRST_OF_LAYER = ROLE_ATTENTION_NORM
};

/* By role; NULL where the architecture has none. */
struct tensors {
  const struct tensor *of[ROLE_COUNT];
  bool local; /* of a layer: it sees only the model's band */
};

static inline enum role head_role(enum ng_head head, enum head_part part) {
  return (enum role)(ROLE_PROBE_HEADS + (head - 1) * HEAD_PARTS + part);
}

enum { MAX_ORDERS = 4, CONDITION_RANK = 8 };

struct engram {
  uint64_t layers;                        /* a bit for each that has one */
  size_t slots, tables, width;            /* of one row */
  size_t orders[MAX_ORDERS], order_count; /* tokens hashed; each has an equal share of the tables */
  size_t seed_stride;                     /* between the hash seeds of two orders */
  size_t taps, dilation;
};

/* By enum ng_head. */
struct head {
  size_t probes, outputs;
  size_t queries; /* if not 0, each cell has probes of its own, and these pool them */
};

struct model {
  enum architecture architecture;
  size_t width, heads, kv_heads, head_dim, value_dim, layers;
  size_t hidden;     /* of the MLP; 0 for none */
  size_t vocabulary; /* 0 for a lone layer */
  size_t context;
  size_t window, max_prefix; /* 0 without a sink and a ring */
  size_t streams;            /* lanes of the residual stream; 0 for a plain one */
  size_t transform;          /* the size of a Hadamard or Kronecker MLP; 0 for none */
  size_t factor;             /* the size of a Kronecker stage's first factor; 0 for none */
  size_t taps;               /* of the convolution on q, k and v; 0 for none */
  size_t band;               /* the positions that a local layer sees; 0 if there is none */
  bool gelu;                 /* else SiLU */
  float score_scale;
  struct engram engram;
  struct head head[3];
  const struct codes *codes; /* of a .cact; else NULL */
  size_t kv_bits;            /* that it was trained for; 0 for no matter */
  float embedding_scale;     /* 0 for none */
  bool causal;
  bool tied;
  float norm_epsilon;
  double rope_theta;        /* 0 for no RoPE */
  const float *frequencies; /* [ropes][head_dim / 2] */
  size_t ropes;             /* 2 if local layers have their own */
  struct tensors own, *layer;

  const struct ng_tokenizer *tokenizer; /* NULL for none */
  const struct ng_chat_form *chat;      /* likewise */
  int32_t *stops;
  size_t stop_count;
  int32_t sink_end; /* the marker that ends the sink, or -1 */

  int generation; /* of Needle; else 0 */
  uint64_t archive_hash;
  const char *tools, *system; /* the texts of the spec's files, or NULL */

  const struct source *source; /* NULL for random weights */
};

static inline bool has_engram(const struct model *model, size_t layer) {
  return layer < 64 && model->engram.layers >> layer & 1;
}

struct model *import_model(const struct spec *spec);

#endif
