/* The spec: what the user asks for, checked key by key but not yet against the weights. */
#ifndef SPEC_H
#define SPEC_H

#include "../support/file.h"

enum key {
  KEY_NAME,
  KEY_WEIGHTS,
  KEY_ADAPTER,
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
  KEY_QK_HEAD_DIM, /* these three are Needle 3's */
  KEY_V_HEAD_DIM,
  KEY_QKV_CONV_TAPS,
  KEY_MHC_LANES, /* and the next five any Needle's */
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

/* The values of keys that take a choice, in the order of the spec's words for them. */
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
  ARCHITECTURE_NEEDLE2,
  ARCHITECTURE_NEEDLE3,
  ARCHITECTURE_COUNT
};
enum dtype {
  DTYPE_INT4,
  DTYPE_INT8,
  DTYPE_BFLOAT16,
  DTYPE_FLOAT32,
  DTYPE_ARCHIVE /* a .cact's own; has no word */
};
enum output {
  OUTPUT_EXECUTABLE,
  OUTPUT_STATIC,
  OUTPUT_SHARED,
  OUTPUT_NEEDLE_ABI,
  OUTPUT_PYTHON,
  OUTPUT_JNI
};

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

/* What each key takes. A nested key's name has its parent's, as in "tiles.rows". */
extern const struct key_rule {
  const char *name;
  enum key_kind kind;
  uint64_t least, most;
  const char *const *choices; /* ends with NULL */
} key_rules[KEY_COUNT];

struct setting {
  bool given;
  size_t offset;    /* of the value in the spec */
  const char *text; /* as written */
  uint64_t number;  /* a whole number, a boolean, a choice, or a bit for each item of a list */
  double real;
};

struct spec {
  const char *argument; /* as typed */
  struct file *file;    /* NULL if weights stand for the spec */
  const char *name;
  const char *weights; /* an hf: name, a path from the working folder, or NULL for random */
  struct setting settings[KEY_COUNT];
};

/* The path that a key gives, from the working folder. */
const char *spec_path(const struct spec *spec, enum key key);

/* The key's `number`, or `absent`. */
uint64_t spec_number(const struct spec *spec, enum key key, uint64_t absent);

/* Whether a key of text has this word, in any case. */
bool spec_says(const struct spec *spec, enum key key, const char *word);

/* Points at the key's value if the spec has it. */
_Noreturn void fail_on_key(const struct spec *spec, enum key key, const char *pattern, ...)
    PRINTF(3);

#endif
