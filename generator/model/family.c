/* The table of families. A layer has the steps that it has tensors for, so most of a family is the
 * names of its tensors. */
#include "family.h"

#include <string.h>

static const char *const attention_names[ROLE_COUNT] = {
    [ROLE_Q] = "q_proj.kernel",     [ROLE_K] = "k_proj.kernel",
    [ROLE_V] = "v_proj.kernel",     [ROLE_GATE] = "gate_proj.kernel",
    [ROLE_Q_NORM] = "q_norm.scale", [ROLE_K_NORM] = "k_norm.scale",
    [ROLE_OUT] = "out_proj.kernel",
};

#define LLAMA_NAMES                                                                                \
  [ROLE_EMBEDDING] = "embed_tokens.weight", [ROLE_FINAL_NORM] = "norm.weight",                     \
  [ROLE_HEAD] = "lm_head.weight", [ROLE_ATTENTION_NORM] = "layers.#.input_layernorm.weight",       \
  [ROLE_Q] = "layers.#.self_attn.q_proj.weight", [ROLE_K] = "layers.#.self_attn.k_proj.weight",    \
  [ROLE_V] = "layers.#.self_attn.v_proj.weight", [ROLE_OUT] = "layers.#.self_attn.o_proj.weight",  \
  [ROLE_MLP_GATE] = "layers.#.mlp.gate_proj.weight",                                               \
  [ROLE_MLP_UP] = "layers.#.mlp.up_proj.weight", [ROLE_MLP_DOWN] = "layers.#.mlp.down_proj.weight"
#define QK_NORM_NAMES                                                                              \
  [ROLE_Q_NORM] = "layers.#.self_attn.q_norm.weight", [ROLE_K_NORM] =                              \
                                                          "layers.#.self_attn.k_norm.weight"
/* sentence-transformers saves each Dense module in a folder that is named for its place. */
#define DENSE_NAMES [ROLE_DENSE] = "2_Dense/linear.weight", "3_Dense/linear.weight"
#define AFTER_ATTENTION "layers.#.post_attention_layernorm.weight"

static const char *const llama_names[ROLE_COUNT] = {LLAMA_NAMES, [ROLE_MLP_NORM] = AFTER_ATTENTION};

static const char *const qwen2_names[ROLE_COUNT] = {
    LLAMA_NAMES, [ROLE_MLP_NORM] = AFTER_ATTENTION, [ROLE_BIAS] = "layers.#.self_attn.q_proj.bias",
    "layers.#.self_attn.k_proj.bias", "layers.#.self_attn.v_proj.bias"};

static const char *const qwen3_names[ROLE_COUNT] = {LLAMA_NAMES, QK_NORM_NAMES,
                                                    DENSE_NAMES, [ROLE_MLP_NORM] = AFTER_ATTENTION};

static const char *const qwen3_5_names[ROLE_COUNT] = {
    LLAMA_NAMES,
    QK_NORM_NAMES,
    [ROLE_MLP_NORM] = AFTER_ATTENTION,
    [ROLE_DELTA_QKV] = "layers.#.linear_attn.in_proj_qkv.weight",
    [ROLE_DELTA_GATE] = "layers.#.linear_attn.in_proj_z.weight",
    [ROLE_DELTA_BETA] = "layers.#.linear_attn.in_proj_b.weight",
    [ROLE_DELTA_STEP] = "layers.#.linear_attn.in_proj_a.weight",
    [ROLE_DELTA_STEP_BIAS] = "layers.#.linear_attn.dt_bias",
    [ROLE_DELTA_DECAY_RATE] = "layers.#.linear_attn.A_log",
    [ROLE_DELTA_TAPS] = "layers.#.linear_attn.conv1d.weight",
    [ROLE_DELTA_NORM] = "layers.#.linear_attn.norm.weight",
    [ROLE_DELTA_OUT] = "layers.#.linear_attn.out_proj.weight",
    [ROLE_DRAFT_EMBEDDING_NORM] = "pre_fc_norm_embedding.weight",
    [ROLE_DRAFT_HIDDEN_NORM] = "pre_fc_norm_hidden.weight",
    [ROLE_DRAFT_PROJECTION] = "fc.weight",
};

#define GEMMA_NAMES                                                                                \
  LLAMA_NAMES, QK_NORM_NAMES, [ROLE_POST_NORM] = AFTER_ATTENTION,                                  \
                              [ROLE_MLP_NORM] = "layers.#.pre_feedforward_layernorm.weight",       \
                              [ROLE_MLP_POST_NORM] = "layers.#.post_feedforward_layernorm.weight"

static const char *const gemma3_names[ROLE_COUNT] = {GEMMA_NAMES, DENSE_NAMES};

static const char *const gemma4_names[ROLE_COUNT] = {
    GEMMA_NAMES,
    [ROLE_PER_LAYER_EMBEDDING] = "embed_tokens_per_layer.weight",
    [ROLE_PER_LAYER_PROJECTION] = "per_layer_model_projection.weight",
    [ROLE_PER_LAYER_NORM] = "per_layer_projection_norm.weight",
    [ROLE_PER_LAYER_GATE] = "layers.#.per_layer_input_gate.weight",
    [ROLE_PER_LAYER_OUT] = "layers.#.per_layer_projection.weight",
    [ROLE_PER_LAYER_POST_NORM] = "layers.#.post_per_layer_input_norm.weight",
    [ROLE_LAYER_SCALE] = "layers.#.layer_scalar",
};

#define LFM_NAMES                                                                                  \
  [ROLE_EMBEDDING] = "embed_tokens.weight", [ROLE_FINAL_NORM] = "embedding_norm.weight",           \
  [ROLE_HEAD] = "lm_head.weight", [ROLE_ATTENTION_NORM] = "layers.#.operator_norm.weight",         \
  [ROLE_Q] = "layers.#.self_attn.q_proj.weight", [ROLE_K] = "layers.#.self_attn.k_proj.weight",    \
  [ROLE_V] = "layers.#.self_attn.v_proj.weight", [ROLE_CONV_IN] = "layers.#.conv.in_proj.weight",  \
  [ROLE_CONV_TAPS] = "layers.#.conv.conv.weight",                                                  \
  [ROLE_CONV_OUT] = "layers.#.conv.out_proj.weight", [ROLE_MLP_NORM] = "layers.#.ffn_norm.weight", \
  [ROLE_MLP_GATE] = "layers.#.feed_forward.w1.weight",                                             \
  [ROLE_MLP_UP] = "layers.#.feed_forward.w3.weight",                                               \
  [ROLE_MLP_DOWN] = "layers.#.feed_forward.w2.weight"

static const char *const lfm2_names[ROLE_COUNT] = {
    LFM_NAMES,
    [ROLE_Q_NORM] = "layers.#.self_attn.q_layernorm.weight",
    [ROLE_K_NORM] = "layers.#.self_attn.k_layernorm.weight",
    [ROLE_OUT] = "layers.#.self_attn.out_proj.weight",
};

static const char *const lfm3_names[ROLE_COUNT] = {
    LFM_NAMES,
    QK_NORM_NAMES,
    [ROLE_GATE] = "layers.#.self_attn.g_proj.weight",
    [ROLE_OUT] = "layers.#.self_attn.o_proj.weight",
    [ROLE_POST_NORM] = "layers.#.post_operator_norm.weight",
    [ROLE_MLP_POST_NORM] = "layers.#.post_ffn_norm.weight",
};

/* A Needle archive stores no names, so these appear only in messages and seed random weights. A
 * tensor that Needle 2 lacks has an empty shape there. */
static const char *const needle_names[ROLE_COUNT] = {
    [ROLE_EMBEDDING] = "embedding",
    [ROLE_FINAL_NORM] = "final_norm",
    [ROLE_PERMUTATION] = "hada_p1",
    "hada_p2",
    [ROLE_PROBE_HEADS] = "embedding_head.probes",
    "embedding_head.gain",
    "embedding_head.query",
    "embedding_head.row_bias",
    "embedding_head.proj",
    "embedding_head.bias",
    "confidence_head.probes",
    "confidence_head.gain",
    "confidence_head.query",
    "confidence_head.row_bias",
    "confidence_head.proj",
    "confidence_head.bias",
    [ROLE_ATTENTION_NORM] = "layer#.norm_in",
    [ROLE_Q] = "layer#.q_proj",
    [ROLE_K] = "layer#.k_proj",
    [ROLE_V] = "layer#.v_proj",
    [ROLE_GATE] = "layer#.gate_proj",
    [ROLE_Q_NORM] = "layer#.q_norm",
    [ROLE_K_NORM] = "layer#.k_norm",
    [ROLE_OUT] = "layer#.out_proj",
    [ROLE_POST_NORM] = "layer#.post_norm",
    [ROLE_ATTENTION_SHARE] = "layer#.attn_gate",
    [ROLE_MLP_NORM] = "layer#.pre_hada",
    [ROLE_D1] = "layer#.d1",
    [ROLE_D2] = "layer#.d2",
    [ROLE_B2] = "layer#.b2",
    [ROLE_D3] = "layer#.d3",
    [ROLE_D4] = "layer#.d4",
    [ROLE_FACTORS] = "layer#.w1a",
    "layer#.w1b",
    "layer#.w2a",
    "layer#.w2b",
    "layer#.w3a",
    "layer#.w3b",
    [ROLE_CONDITION_IN] = "layer#.cond_v",
    [ROLE_CONDITION_OUT] = "layer#.cond_u",
    [ROLE_TAPS] = "layer#.q_taps",
    "layer#.k_taps",
    "layer#.v_taps",
    [ROLE_STREAM_SCALE] = "mhc_a_pre",
    [ROLE_STREAM_SCALE + 1] = "mhc_a_post",
    [ROLE_STREAM_SCALE + 2] = "mhc_a_res",
    [ROLE_STREAM_BIAS] = "mhc_b_pre",
    [ROLE_STREAM_BIAS + 1] = "mhc_b_post",
    [ROLE_STREAM_BIAS + 2] = "mhc_b_res",
    [ROLE_STREAM_MATRIX] = "mhc_phi_pre",
    [ROLE_STREAM_MATRIX + 1] = "mhc_phi_post",
    [ROLE_STREAM_MATRIX + 2] = "mhc_phi_res",
    [ROLE_ENGRAM_ROWS] = "layer#.engram.tables",
    [ROLE_ENGRAM_KEY] = "layer#.engram.key_proj",
    [ROLE_ENGRAM_VALUE] = "layer#.engram.value_proj",
    [ROLE_ENGRAM_FILTER] = "layer#.engram.taps",
};

#define BIT(key) (UINT64_C(1) << (key))
#define SLIDING_KEYS (BIT(KEY_SLIDING_WINDOW) | BIT(KEY_GLOBAL_LAYERS))
#define HYBRID_KEYS (BIT(KEY_VOCAB_SIZE) | BIT(KEY_INTERMEDIATE_SIZE) | BIT(KEY_GLOBAL_LAYERS))
#define CHAT_KEYS (HYBRID_KEYS | SLIDING_KEYS)
#define NEEDLE2_KEYS                                                                               \
  (BIT(KEY_VOCAB_SIZE) | BIT(KEY_MHC_LANES) | BIT(KEY_ENGRAM_LAYERS) | BIT(KEY_ENGRAM_SLOTS) |     \
   BIT(KEY_KV_WINDOW) | BIT(KEY_MAX_PREFIX))
#define NEEDLE3_KEYS                                                                               \
  (NEEDLE2_KEYS | SLIDING_KEYS | BIT(KEY_QK_HEAD_DIM) | BIT(KEY_V_HEAD_DIM) |                      \
   BIT(KEY_QKV_CONV_TAPS))

/* transformers' defaults for Gemma 3. The released multimodal configs leave out any size that
 * equals its default. */
#define GEMMA3_SIZES                                                                               \
  {                                                                                                \
    [KEY_D_MODEL] = 2304, [KEY_NUM_HEADS] = 8, [KEY_NUM_LAYERS] = 26,                              \
    [KEY_INTERMEDIATE_SIZE] = 9216, [KEY_VOCAB_SIZE] = 262208                                      \
  }

#define CHAT_MODEL_WITH(own_keys)                                                                  \
  .kind = FAMILY_CHAT, .keys = (own_keys), .random_theta = 1e4, .prefix = "model."
#define CHAT_MODEL CHAT_MODEL_WITH(CHAT_KEYS), .trains = true
#define NEEDLE_MODEL                                                                               \
  .kind = FAMILY_NEEDLE, .calls_tools = true, .scales_embedding = true, .random_theta = 1e5,       \
  .random_vocabulary = 8192, .names = needle_names, .prefix = "", .norm_offset = 1

const struct family families[ARCHITECTURE_COUNT] = {
    [ARCHITECTURE_ATTENTION] = {.kind = FAMILY_LONE_LAYER,
                                .names = attention_names,
                                .prefix = "",
                                .transposed = true,
                                .norm_offset = 1},
    [ARCHITECTURE_LLAMA] = {CHAT_MODEL, .mlp = MLP_SWIGLU, .names = llama_names,
                            .config = {"llama", "hidden_act", .context = 2048, .theta = 1e4}},
    [ARCHITECTURE_QWEN2] = {CHAT_MODEL, .mlp = MLP_SWIGLU, .names = qwen2_names,
                            .config = {"qwen2", "hidden_act", .kv_heads = 32, .context = 32768,
                                       .theta = 1e4, .sliding = SLIDING_UPPER_LAYERS,
                                       .sliding_window = 4096}},
    [ARCHITECTURE_QWEN3] = {CHAT_MODEL, .mlp = MLP_SWIGLU, .names = qwen3_names, .embeds = true,
                            .config = {"qwen3", "hidden_act", .kv_heads = 32, .head_dim = 128,
                                       .context = 32768, .theta = 1e4,
                                       .sliding = SLIDING_UPPER_LAYERS, .sliding_window = 4096}},
    [ARCHITECTURE_GEMMA3] =
        {CHAT_MODEL, .mlp = MLP_GEGLU, .scales_embedding = true, .names = gemma3_names,
         .norm_offset = 1, .embeds = true,
         .config = {"gemma3_text", "hidden_activation", "gemma3", .tied = true, .kv_heads = 4,
                    .head_dim = 256, .sizes = GEMMA3_SIZES, .context = 131072, .theta = 1e6,
                    .sliding = SLIDING_PATTERN, .sliding_window = 4096, .sliding_theta = 1e4,
                    .query_scalar = 256, .own_keys = " use_bidirectional_attention "}},
    [ARCHITECTURE_MISTRAL] = {CHAT_MODEL, .mlp = MLP_SWIGLU, .names = llama_names,
                              .config = {"mistral", "hidden_act", "ministral", .kv_heads = 8,
                                         .context = 131072, .theta = 1e4, .sliding = SLIDING_ALL,
                                         .sliding_window = 4096}},
    [ARCHITECTURE_SMOLLM3] = {CHAT_MODEL, .mlp = MLP_SWIGLU, .names = llama_names,
                              .unrotated_period = 4,
                              .config = {"smollm3", "hidden_act", .tied = true, .kv_heads = 4,
                                         .context = 32768, .theta = 2e6,
                                         .sliding = SLIDING_UNROTATED}},
    [ARCHITECTURE_GRANITE] = {CHAT_MODEL, .mlp = MLP_SWIGLU, .names = llama_names,
                              .multipliers = {12, 0.22F, 0.125F},
                              .config = {"granite", "hidden_act", .context = 2048, .theta = 1e4}},
    [ARCHITECTURE_LFM2] = {CHAT_MODEL_WITH(HYBRID_KEYS), .mlp = MLP_SWIGLU, .names = lfm2_names,
                           .other_mixer = MIXER_CONVOLUTION, .conv_taps = 3,
                           .config = {"lfm2", "hidden_act", .tied = true, .kv_heads = 8,
                                      .context = 128000, .theta = 1e6}},
    /* LFM3 was released with code of its own, which auto_map names. */
    [ARCHITECTURE_LFM3] = {CHAT_MODEL_WITH(CHAT_KEYS), .mlp = MLP_SWIGLU, .names = lfm3_names,
                           .other_mixer = MIXER_CONVOLUTION, .conv_taps = 7, .gate = GATE_BY_HEAD,
                           .partial_rope = {0.5, true}, .copies_rings = true,
                           .config = {"lfm3", "hidden_act", .tied = true, .kv_heads = 4,
                                      .head_dim = 128, .context = 128000, .theta = 1e6,
                                      .sliding = SLIDING_ALL, .sliding_window = 256,
                                      .sliding_theta = 1e4, .own_keys = " auto_map "}},
    [ARCHITECTURE_QWEN3_5] = {CHAT_MODEL_WITH(HYBRID_KEYS), .mlp = MLP_SWIGLU,
                              .names = qwen3_5_names, .norm_offset = 1,
                              .other_mixer = MIXER_DELTA_NET, .conv_taps = 4, .gate = GATE_IN_QUERY,
                              .partial_rope = {0.25, false}, .copies_rings = true,
                              .config = {"qwen3_5_text", "hidden_act", "qwen3_5", .kv_heads = 4,
                                         .head_dim = 256, .context = 32768, .theta = 1e4}},
    [ARCHITECTURE_GEMMA4] =
        {CHAT_MODEL_WITH(CHAT_KEYS), .mlp = MLP_GEGLU, .scales_embedding = true,
         .names = gemma4_names, .partial_rope = {0.25, true}, .unscaled_scores = true,
         .norms_values = true, .copies_rings = true,
         .config = {"gemma4_text", "hidden_activation", "gemma4", .tied = true, .kv_heads = 4,
                    .head_dim = 256, .context = 131072, .theta = 1e6, .sliding = SLIDING_PATTERN,
                    .sliding_window = 512, .sliding_theta = 1e4,
                    .own_keys = " final_logit_softcapping use_bidirectional_attention "}},
    [ARCHITECTURE_NEEDLE2] = {NEEDLE_MODEL, .generation = 2, .mlp = MLP_HADAMARD,
                              .keys = NEEDLE2_KEYS},
    [ARCHITECTURE_NEEDLE3] = {NEEDLE_MODEL, .generation = 3, .mlp = MLP_KRONECKER,
                              .keys = NEEDLE3_KEYS},
};

const char *family_name(const struct family *family) {
  return key_rules[KEY_ARCHITECTURE].choices[family - families];
}

const char *advice_on_type(const char *type) {
  return strstr(type, "bert") || strstr(type, "mpnet")
             ? ". For embeddings, use hf:Qwen/Qwen3-Embedding-0.6B or hf:google/embeddinggemma-300m"
             : "";
}

bool takes_key(const struct family *family, enum key key) {
  return family->keys & BIT(key);
}
