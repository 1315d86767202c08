/* A model, whatever file it came from: shapes, a description of each layer, and tensors.
 *
 * A layer is norm, projections, their biases or convolution, q and k norms, RoPE, attention over
 * all positions or a sliding window of them, output gate, output projection, norm and MLP, each
 * added to a residual stream that may have several lanes and an engram. In place of attention it
 * may have a gated convolution over the last few tokens. A family is a choice among those. */
#ifndef MODEL_H
#define MODEL_H

#include "../../runtime/model/interface.h"
#include "../../runtime/model/language.h"
#include "../fetch/source.h"
#include "family.h"
#include "tensor.h"

/* By role; NULL where the family has none. */
struct tensors {
  const struct tensor *of[ROLE_COUNT];
};

/* What carries information between positions. */
enum mixer { MIXER_FULL_ATTENTION, MIXER_SLIDING_ATTENTION, MIXER_CONVOLUTION };

struct attention {
  size_t heads, kv_heads, head_dim, value_dim;
  float score_scale; /* of q times k */
};

/* One set of RoPE's frequencies, for heads of `size`. */
struct rope {
  size_t size;
  float gain; /* by which it also lengthens q and k */
  float *frequencies;
};

struct layer {
  enum mixer mixer;
  struct attention attention;
  size_t mlp_width;                    /* 0 without a gated MLP */
  size_t sliding_window;               /* the positions that it sees; 0 for all */
  bool rotates;                        /* whether RoPE turns its q and k, if the model has it */
  size_t rope;                         /* which set of the model's frequencies */
  const struct tensor *of[ROLE_COUNT]; /* by role; NULL where it has none */
};

/* A set of layers is a 64-bit mask, so it can name only the first so many. */
enum { MASKED_LAYERS = 64 };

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

/* What generation_config.json advises; all zero for greedy decoding. */
struct sampling {
  float temperature, top_p, min_p, repeat_penalty;
  size_t top_k;
};

struct model {
  const struct family *family;
  size_t width, layers;
  size_t vocabulary; /* 0 for a lone layer */
  size_t context;
  size_t window, max_prefix; /* 0 without a sink and a ring */
  size_t streams;            /* lanes of the residual stream; 0 for a plain one */
  size_t transform;          /* the size of a Hadamard or Kronecker MLP; 0 for none */
  size_t factor;             /* the size of a Kronecker stage's first factor; 0 for none */
  size_t taps;               /* of the convolution on q, k and v; 0 for none */
  size_t conv_taps;          /* of its convolution layers */
  struct engram engram;
  struct head head[3];
  const struct codes *codes; /* of a .cact; else NULL */
  size_t kv_bits;            /* that it was trained for; 0 for no matter */
  struct multipliers multipliers;
  bool causal;
  bool tied;
  float norm_epsilon;
  double rope_theta; /* 0 for no RoPE */
  struct rope *ropes;
  size_t rope_count;
  struct tensors own;
  struct layer *layer;

  const struct ng_tokenizer *tokenizer; /* NULL for none */
  const struct ng_chat_format *chat;    /* likewise */
  struct sampling sampling;
  int32_t *stops;
  size_t stop_count;
  int32_t sink_end; /* the marker that ends the sink, or -1 */

  uint64_t archive_hash;
  const char *tools, *system, *sample; /* the texts of the spec's files, or NULL */
  float min_confidence;                /* that a call needs by default */

  const struct source *source; /* NULL for random weights */
};

static inline bool has_layer(uint64_t mask, size_t layer) {
  return layer < MASKED_LAYERS && mask >> layer & 1;
}

static inline bool convolves(const struct model *model, size_t layer) {
  return model->layer[layer].mixer == MIXER_CONVOLUTION;
}

static inline size_t count_convolving(const struct model *model) {
  size_t count = 0;
  for (size_t layer = 0; layer < model->layers; layer++)
    count += convolves(model, layer);
  return count;
}

/* The shortest sliding window of any layer; 0 for none. */
static inline size_t shortest_window(const struct model *model) {
  size_t less_one = SIZE_MAX;
  for (size_t layer = 0; layer < model->layers; layer++)
    less_one = smaller(less_one, model->layer[layer].sliding_window - 1);
  return less_one + 1;
}

static inline bool has_engram(const struct model *model, size_t layer) {
  return has_layer(model->engram.layers, layer);
}

#endif
