/* The in-memory description of a model, whatever file it came from: its sizes, one `struct layer`
 * for each layer, its tensors and its tokenizer. import/ fills it in, and the later stages only
 * read it.
 *
 * A layer runs these steps in order, and skips any for which it has no tensor: a norm; the q, k and
 * v projections, with their biases or convolution; norms of q and k; RoPE; attention over all
 * positions or over a sliding window; an output gate; the output projection; a norm; and an MLP.
 * The results of attention and of the MLP are each added to the residual stream. In place of
 * attention, a layer may have a gated convolution over the last few tokens, as in LFM2, or Gated
 * DeltaNet, as in Qwen3.5. In Gemma 4, each layer ends by adding an input of its own, and the last
 * layers read the keys and values of earlier ones. Needle has several
 * residual streams, and engrams (hashed n-gram embeddings) in some layers. A family of models is
 * one choice among all of those. */
#ifndef MODEL_H
#define MODEL_H

#include "../../runtime/model/interface.h"
#include "../../runtime/model/language.h"
#include "../fetch/source.h"
#include "family.h"
#include "tensor.h"

/* The geometry of one layer's attention, which also fixes the layout of its KV cache. Layers may
 * differ in any of it. `heads` query heads share `kv_heads` KV heads in equal groups. Queries and
 * keys have `head_dim` elements, and values have `value_dim`. */
struct attention {
  size_t heads, kv_heads, head_dim, value_dim;
  float score_scale; /* multiplies the dot product of a query and a key */
  /* RoPE rotates `rotated` elements of a head, and pairs element i with i + `span` / 2. Both are
   * `head_dim`, unless it is partial. */
  size_t rotated, span;
};

/* The geometry of Gated DeltaNet. Its state is a matrix of `key_dim` by `value_dim` for each value
 * head. Consecutive value heads share a query and a key, in equal groups. */
struct delta_net {
  size_t key_heads, value_heads, key_dim, value_dim;
};

enum { DELTA_MULTIPLE = 16 }; /* its two dimensions are whole vectors, on every target */

/* One set of RoPE frequencies: the first `size` / 2 of those for heads of `span` elements. */
struct rope {
  size_t size, span;
  float gain; /* multiplies the cosines and sines; 1 except with YaRN */
  float *frequencies;
};

struct layer {
  enum mixer mixer;
  /* A layer without attention has this too, but does not use it. */
  struct attention attention;
  /* If not 0, it has no keys or values, and reads those of the layer that is so many before it. */
  size_t reads_back;
  size_t mlp_width;      /* 0 without a gated MLP */
  size_t sliding_window; /* how many recent positions it attends to; 0 for all */
  bool rotates;          /* whether its queries and keys get RoPE, if the model has any */
  size_t rope;           /* an index into the model's `ropes` */
  const struct tensor *of[ROLE_COUNT]; /* by role; NULL where it has none */
};

/* A set of layers is a 64-bit mask, so it can name only the first 64. */
enum { MASKED_LAYERS = 64 };

enum { MAX_ORDERS = 4, CONDITION_RANK = 8 };

/* Needle's engrams, which all have the same sizes. Each has `tables` hash tables of `slots`
 * rows. */
struct engram {
  uint64_t layers;             /* a bit for each layer that has an engram */
  size_t slots, tables, width; /* `width` is that of one row */
  /* The n-gram lengths that are hashed. Each has an equal share of the tables. */
  size_t orders[MAX_ORDERS], order_count;
  size_t seed_stride; /* between the hash seeds of two orders */
  /* The causal convolution over the engram's value. */
  size_t taps, dilation;
};

/* The sizes of Needle's embedding head or confidence head; all zero if the model lacks it. See
 * templates/needle/probes.c.in. */
struct head {
  size_t probes, outputs;
  /* If not 0, every layer has its own probes, and this many queries pool them (Needle 3). */
  size_t queries;
};

/* The sampling settings that generation_config.json recommends; all zero for greedy decoding. */
struct sampling {
  float temperature, top_p, min_p, repeat_penalty;
  size_t top_k;
};

enum pooling { POOLING_NONE, POOLING_MEAN, POOLING_LAST_TOKEN };

/* What an embedding model has in place of the LM head. It pools the final hidden rows of a text,
 * and projects the result. All of it is zero for other models. */
struct embedder {
  enum pooling pooling;
  size_t dense[MAX_DENSE]; /* the outputs of each projection; 0 after the last */
  bool normalises;
  /* The texts that may go before the one to embed, and a name for each. */
  struct names prompts, prompt_names;
  const char *default_prompt; /* or NULL */
};

struct model {
  const struct family *family;
  /* `width` is d_model, the size of the residual stream. */
  size_t width, layers;
  size_t vocabulary; /* 0 for a lone layer */
  size_t context;
  /* Needle's `kv_window` and `max_prefix`: the recent positions that it attends to, and the longest
   * attention sink. They are 0 for other models. */
  size_t window, max_prefix;
  size_t streams;   /* Needle's residual streams; 0 for one plain stream */
  size_t transform; /* the size of a Hadamard or Kronecker MLP; 0 for none */
  size_t factor;    /* the size of a Kronecker stage's first factor; 0 for none */
  size_t taps;      /* the taps of the convolution on q, k and v; 0 for none */
  size_t conv_taps; /* the taps of the convolution in its layers without attention */
  struct delta_net delta;
  size_t per_layer_width; /* of the input that each layer has of its own; 0 for none */
  float logit_cap;        /* logits become cap * tanh(logit / cap); 0 for no cap */
  /* The roles that its family has and that its config turns off. */
  bool omits[ROLE_COUNT];
  struct engram engram;
  /* Indexed by enum ng_head. */
  struct head head[3];
  struct embedder embedder;
  const struct codes *codes; /* the codebooks of a Needle archive; else NULL */
  size_t kv_bits;            /* the KV cache's bits in training; 0 if they do not matter */
  struct multipliers multipliers;
  /* If not, a token also sees later ones, and a sliding window has half its size on each side. */
  bool causal;
  /* Whether the LM head is the embedding matrix. */
  bool tied;
  float norm_epsilon;
  double rope_theta; /* 0 for no RoPE */
  struct rope *ropes;
  size_t rope_count;
  /* The tensors that belong to no layer, indexed by role; NULL where the model has none. */
  const struct tensor *own[ROLE_COUNT];
  struct layer *layer;

  const struct ng_tokenizer *tokenizer; /* NULL for none */
  const struct ng_chat_format *chat;    /* the chat format; NULL for none */
  struct sampling sampling;
  /* The ids that end an answer. */
  int32_t *stops;
  size_t stop_count;
  int32_t sink_end; /* the special token that ends the attention sink, or -1 */

  /* A hash of a Needle archive's bytes; else 0. */
  uint64_t archive_hash;
  const char *tools, *system, *sample; /* the texts of the spec's files, or NULL */
  float min_confidence;                /* the confidence that a tool call needs by default */
  bool has_adapter;
  /* If the adapter is from `needlegen train`, its file of the tools that the model has learnt,
   * which the prompt therefore leaves out. Otherwise NULL. */
  const struct file *learnt_tools;
  uint64_t *learnt_signatures; /* the ng_tool_signature of each */
  size_t learnt_count;

  /* It is another model's own draft layer, as Qwen3.5 has: one layer that reads that model's final
   * hidden rows, and shares its embedding and its LM head. */
  bool is_draft_layer;
  const struct model *draft;   /* the draft model of speculative decoding, or NULL */
  const struct source *source; /* NULL for random weights */
};

static inline bool embeds(const struct model *model) {
  return model->embedder.pooling != POOLING_NONE;
}

/* Returns the size of an embedding model's vector after at most `count` of its projections. */
static inline size_t pooled_size(const struct model *model, size_t count) {
  while (count && !model->embedder.dense[count - 1])
    count--;
  return count ? model->embedder.dense[count - 1] : model->width;
}

static inline bool has_layer(uint64_t mask, size_t layer) {
  return layer < MASKED_LAYERS && mask >> layer & 1;
}

static inline bool is_same_attention(const struct attention *a, const struct attention *b) {
  return a->heads == b->heads && a->kv_heads == b->kv_heads && a->head_dim == b->head_dim &&
         a->value_dim == b->value_dim && a->score_scale == b->score_scale &&
         a->rotated == b->rotated && a->span == b->span;
}

static inline bool attends(const struct model *model, size_t layer) {
  return model->layer[layer].mixer <= MIXER_SLIDING_ATTENTION;
}

static inline bool has_kv_cache(const struct model *model, size_t layer) {
  return attends(model, layer) && !model->layer[layer].reads_back;
}

static inline size_t count_layers(const struct model *model, enum mixer mixer) {
  size_t count = 0;
  for (size_t layer = 0; layer < model->layers; layer++)
    count += model->layer[layer].mixer == mixer;
  return count;
}

/* Whether a later layer reads this one's keys and values. */
static inline bool lends_cache(const struct model *model, size_t layer) {
  for (size_t later = layer + 1; later < model->layers; later++)
    if (model->layer[later].reads_back == later - layer)
      return true;
  return false;
}

/* Returns how many layers have a state of their own. Those that only read another's come last. */
static inline size_t count_stateful(const struct model *model) {
  size_t count = model->layers;
  while (model->layer[count - 1].reads_back)
    count--;
  return count;
}

/* Returns the distance between two query heads in the output of their projection. */
static inline size_t query_stride(const struct model *model, const struct attention *heads) {
  return heads->head_dim + (model->family->gate == GATE_IN_QUERY ? heads->value_dim : 0);
}

/* Returns the channels of DeltaNet's convolution: all of its queries, keys and values. */
static inline size_t delta_channels(const struct delta_net *delta) {
  return 2 * delta->key_heads * delta->key_dim + delta->value_heads * delta->value_dim;
}

/* Returns the shortest sliding window of any layer, or 0 if none has one. Subtracting 1 wraps a
 * window of 0 to the largest size, so the minimum passes over it. */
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
