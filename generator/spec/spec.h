/* The spec: the settings that the user asks for, usually in a YAML file. docs/spec.md describes
 * each key.
 *
 * reader.c checks each value by itself, against `key_rules`. Whether a value suits the weights or
 * the target is for later stages to decide, and they report a conflict with fail_on_key. */
#ifndef SPEC_H
#define SPEC_H

#include "../support/file.h"

enum key {
  KEY_NAME,
  KEY_WEIGHTS,
  KEY_ADAPTER,
  KEY_DRAFT,
  KEY_SEED,
  KEY_SHA256,
  KEY_ARCHITECTURE,
  KEY_D_MODEL,
  KEY_NUM_HEADS,
  KEY_NUM_KV_HEADS,
  KEY_NUM_LAYERS,
  KEY_ATTN_DIM,
  KEY_HEAD_DIM,
  KEY_INTERMEDIATE_SIZE,
  KEY_VOCAB_SIZE,
  KEY_ROPE_THETA,
  KEY_CAUSAL,
  KEY_SLIDING_WINDOW,
  KEY_GLOBAL_LAYERS,
  KEY_QK_HEAD_DIM, /* this key and the next two are only for Needle 3 */
  KEY_V_HEAD_DIM,
  KEY_QKV_CONV_TAPS,
  KEY_MHC_LANES, /* this key and the next four are for Needle 2 and 3 */
  KEY_ENGRAM_LAYERS,
  KEY_ENGRAM_SLOTS,
  KEY_KV_WINDOW,
  KEY_MAX_PREFIX,
  KEY_MAX_SEQ_LEN,
  KEY_DTYPE,
  KEY_CALIBRATION,
  KEY_BITS,
  KEY_KV_BITS,
  KEY_FLASH,
  KEY_TILES,
  KEY_TILE_ROWS,
  KEY_TILE_TOKENS,
  KEY_TILE_KEYS,
  KEY_TARGET,
  KEY_KERNELS,
  KEY_OUTPUTS,
  KEY_TOOLS,
  KEY_SYSTEM,
  KEY_MIN_CONFIDENCE,
  KEY_SERVE,
  KEY_FLASH_LIMIT,
  KEY_RAM_LIMIT,
  KEY_CHAT,
  KEY_CHAT_STRINGS, /* the first of the keys that import/chat/from_spec.c reads */
  KEY_COUNT = KEY_CHAT_STRINGS + 8
};

enum { MAX_LAYERS = 512 };

/* The next three enums are the values of the keys `architecture`, `dtype` and `outputs`. Each must
 * be in the order of its key's choices in keys.c. */
enum architecture {
  ARCHITECTURE_ATTENTION,
  ARCHITECTURE_LLAMA,
  ARCHITECTURE_QWEN2,
  ARCHITECTURE_QWEN3,
  ARCHITECTURE_GEMMA3,
  ARCHITECTURE_MISTRAL,
  ARCHITECTURE_SMOLLM3,
  ARCHITECTURE_GRANITE,
  ARCHITECTURE_LFM2,
  ARCHITECTURE_LFM3,
  ARCHITECTURE_QWEN3_5,
  ARCHITECTURE_GEMMA4,
  ARCHITECTURE_NEEDLE2,
  ARCHITECTURE_NEEDLE3,
  ARCHITECTURE_COUNT
};
enum dtype {
  DTYPE_INT4,
  DTYPE_INT8,
  DTYPE_BFLOAT16,
  DTYPE_FLOAT32,
  /* A spec cannot ask for the last two. */
  DTYPE_ARCHIVE, /* the quantisation that a .cact archive has */
  DTYPE_INT2     /* a GGUF file's own Q2_0 or PQ2_0 */
};
enum output {
  OUTPUT_EXECUTABLE,
  OUTPUT_STATIC,
  OUTPUT_SHARED,
  OUTPUT_NEEDLE_ABI,
  OUTPUT_PYTHON,
  OUTPUT_JNI
};

/* The types of value. KIND_BYTES is a size such as "16 MiB", KIND_CHOICE is one word of a fixed
 * set, KIND_LIST is a list of such words, and KIND_LAYERS is a list of layer numbers. */
enum key_kind {
  KIND_TEXT,
  KIND_WHOLE,
  KIND_BYTES,
  KIND_REAL,
  KIND_BOOLEAN,
  KIND_CHOICE,
  KIND_LIST,
  KIND_LAYERS,
  KIND_MAP
};

/* What each key accepts. A nested key's name includes its parent's, as in "tiles.rows". */
extern const struct key_rule {
  const char *name;
  enum key_kind kind;
  uint64_t least, most;       /* the inclusive range of a number */
  const char *const *choices; /* ends with NULL */
} key_rules[KEY_COUNT];

/* The value of one key. All fields are zero if the spec does not give the key. */
struct setting {
  bool given;
  size_t offset;    /* where the value is in the spec's file, for errors */
  const char *text; /* as written */
  /* A whole number, a size in bytes, a boolean, the index of a choice, or for a list a mask with a
   * bit for each item. */
  uint64_t number;
  double real;
};

struct spec {
  const char *argument; /* the SPEC on the command line, with any ~ expanded */
  struct file *file;    /* NULL if the argument names weights and not a YAML file */
  const char *name;     /* the model's name, which its products and C symbols take */
  const char *weights;  /* an hf: name, a path from the working folder, or NULL for random */
  struct setting settings[KEY_COUNT];
  const struct spec *draft; /* the draft model's own spec, if `draft` names weights; or NULL */
};

/* Returns the path that a key gives, in a form that can be opened. A relative path in a spec starts
 * from the spec's own folder. */
const char *spec_path(const struct spec *spec, enum key key);

/* Returns the key's `number`, or `absent` if the spec does not give the key. */
uint64_t spec_number(const struct spec *spec, enum key key, uint64_t absent);

/* Whether the spec gives a text key the value `word`, in any letter case. */
bool spec_says(const struct spec *spec, enum key key, const char *word);

/* Makes this the spec of a build that has no draft model. */
void decline_draft(struct spec *spec);

/* Fails with a message that quotes the key's line in the spec. If the spec does not give the key,
 * the message just names the spec. */
_Noreturn void fail_on_key(const struct spec *spec, enum key key, const char *pattern, ...)
    PRINTF(3);

#endif
