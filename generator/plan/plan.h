/* The plan holds every decision between a model and its C: number formats, batch sizes, the layout
 * of the weights blob (weights.bin), the matrix kernels, and the buffers. planner.c makes it, and
 * tiling.h derives from it the loop shapes for each instruction set. pack/ and emit/ only carry it
 * out. */
#ifndef PLAN_H
#define PLAN_H

#include "../model/model.h"
#include "../target/target.h"

/* The positions in one block of the KV cache, which is also one step of the softmax. It affects
 * rounding, so like the plan's `group_size` it depends on neither the target nor the tiles. */
enum { BLOCK = 64 };

/* The floats in the widest vector. Every row is padded to a multiple of this, so that one layout
 * serves the kernels of all instruction sets. */
enum { MAX_LANES = 16 };

enum { CACHE_LINE = 64 };

/* DeltaNet's state takes in this many positions at once, which affects rounding as BLOCK does. A
 * ring buffer keeps the last DELTA_RING such chunks, each with the state that it started from. */
enum { DELTA_CHUNK = 16, DELTA_RING = 3 };

enum { GROUP_SIZE = 64 }; /* the weights that share a scale, in `int4` and `int8` */

/* An octet is two neighbouring columns from each of four consecutive steps, which are the eight
 * whose products meet in one 16-bit lane. In an `int8` matrix with per-channel scales, the
 * Euclidean norm of an octet's levels is at most WEIGHT_NORM for weights and ACTIVATION_NORM for
 * activations. By the Cauchy-Schwarz inequality their products then add up in 16 bits, even if AVX2
 * has moved each weight by one. */
enum { WEIGHT_NORM = 184, ACTIVATION_NORM = 175 };
_Static_assert((WEIGHT_NORM + 3) * ACTIVATION_NORM <= INT16_MAX, "3 is over the root of 8");

/* A split LM head stores the high bits of each 8-bit weight apart from the low ones. The high bits
 * alone give an upper bound on every logit, so greedy decoding can skip most of the rest. With 4
 * high bits, over a tenth of SmolLM2's tokens could still be the best; with 5, under a
 * hundredth. */
enum { HIGH_BITS = 5, LOW_BITS = 8 - HIGH_BITS };

/* How the weights of a matrix are stored. An integer weight stands for its distance from the zero
 * point times the scale of its run of columns, less that run's floor. */
struct weight_format {
  size_t bits; /* of a weight: 2 to 6 or 8 for integers, 16 for bfloat16, 32 for float32 */
  /* Twice the zero point, which is the stored level that stands for 0. For example `int4` has 15,
   * since its levels are centred on 7.5. Signed weights have 0, as have those with floors. For a
   * split LM head it is that of the high bits. */
  size_t twice_zero;
  size_t run; /* the columns that share a scale: a group, or SHORTEST_RUN */
  /* If not 0, a scale is a byte times a 16-bit unit that this many columns share, as in GGUF's
   * K-quants. Otherwise it has 16 bits of its own. */
  size_t block;
  bool floors; /* each run has a floor, which is stored as its scale is */
  bool uneven; /* the bits are indices into iq4_levels */
  bool split;  /* the matrix is a split LM head: see HIGH_BITS */
};

static inline bool is_signed(struct weight_format weights) {
  return weights.uneven || (weights.bits == 8 && !weights.split);
}

/* The bytes that one row of a tile has for each run of its columns, and for each block. */
static inline size_t run_scale_bytes(struct weight_format weights) {
  return (size_t)(weights.floors ? 2 : 1) * (weights.block ? 1 : 2);
}

static inline size_t block_scale_bytes(struct weight_format weights) {
  return (size_t)(weights.floors ? 2 : 1) * (weights.block ? 2 : 0);
}

/* A matrix kernel, and the layout of the matrices that it reads. Matrices of the same shape and
 * format share one. A tile is `tile_rows` consecutive rows; pack/pack.c describes their bytes. */
struct kernel {
  const char *name;
  size_t rows; /* padded to a whole number of tiles */
  size_t columns;
  /* The plan's `tile_rows`; or 1 for a large table that is only looked up, so that a row lies in as
   * few pages as possible. */
  size_t tile_rows;
  size_t outputs; /* for each token: `rows`, or those of the stack that this is a section of */
  struct weight_format weights;
  bool bounded;  /* its octets keep to WEIGHT_NORM */
  size_t stride; /* one token's input, in quantised groups or in padded floats */
  /* The bytes before the first tile, which give each tile's codebook, and the bytes of one tile
   * with its scales. */
  size_t header_bytes, tile_bytes;
  /* The weights are dealt into `planes` separate regions, which a core fetches at once. Each tile
   * has `share_bytes` in each of them. */
  size_t planes, share_bytes;
  /* The rotation that the matrix's rows have in the blob, and that its inputs get; or NULL. */
  const struct fold *fold;
  /* Whether the model multiplies by such a matrix, and whether it looks up single rows of one. */
  bool multiplies, looks_up;
  /* A stack is the kernel of a matrix whose parts differ in format, as the keys and values of a
   * Q4_K_M file do. It has no weights of its own, and calls another kernel for each part. */
  struct section {
    const struct kernel *kernel;
    size_t offset, first_row; /* within the matrix */
  } sections[MAX_PARTS];
  size_t section_count;
};

/* Whether the kernel's weights are bit fields that may span two bytes. There is then one plane for
 * each bit of a weight. */
static inline bool has_fields(const struct kernel *kernel) {
  return kernel->weights.split || (kernel->weights.bits < 8 && 8 % kernel->weights.bits);
}

/* Per-channel scaling. Each column of the matrices that share an input is divided by
 * its typical magnitude before it is rounded, and at run time the input is multiplied by the same
 * scales. The product is unchanged, but the columns round with more even errors. */
struct scaling {
  const struct tensor *tensors[MAX_PARTS];
  size_t count;
  const float *scales; /* NULL until calibration or channel_scale_values() sets them */
};

/* Calibration rounds each matrix that has per-channel scales to 4 bits, to 5 and to 6. */
enum { LEAST_BITS = 4, CALIBRATED_WIDTHS = 3 };

/* What calibration found for one matrix. */
struct calibrated {
  const struct file *file; /* the mapped file that `scales` and `rounded` point into */
  const float *scales;
  /* The weights as GPTQ rounded them, at each width from LEAST_BITS up. */
  const uint8_t *rounded[CALIBRATED_WIDTHS];
  float sensitivity; /* the KL divergence that rounding this matrix to 4 bits adds */
};

/* A centred LM head. Before it is quantised, each row has its projection on the mean row
 * subtracted. The multiple of the mean that a row lost is its share, and the kernels add it back in
 * floats. */
struct centre {
  const struct tensor *tensor;
  size_t shares_at;   /* where the shares start in `table`, after the mean row */
  const float *table; /* NULL until centre_table() computes it */
};

/* A contiguous piece of the blob. It is a matrix if it has a kernel, a vector of plain values if it
 * has parts but no kernel, and otherwise a table. */
struct piece {
  /* In capitals; a generated layer's pointer to the piece has it in lower case. */
  const char *name;
  size_t offset, bytes;
  const struct kernel *kernel;
  struct part {
    const struct tensor *tensor;
    /* The template variable that gets `first_row`, or NULL. */
    const char *name;
    /* Where the tensor starts: a row of a matrix, or an element of a vector. */
    size_t first_row;
  } parts[MAX_PARTS]; /* stacked, so that one kernel call multiplies them all */
  size_t part_count;
  size_t stride; /* the values in one row of a vector, with its padding */
  /* A matrix's per-channel scales, or those that this table holds; otherwise NULL. */
  struct scaling *scaling;
  /* A centred LM head's mean and shares, or those that this table holds; otherwise NULL. */
  struct centre *centre;
  /* The bytes of any other table. */
  const void *table;
  const struct piece *transposed; /* for training, a matrix's transpose; otherwise NULL */
  size_t number;                  /* its index among the matrices that have per-channel scales */
};

static inline bool has_channel_scales(const struct piece *piece) {
  return piece->kernel && piece->scaling;
}

struct pieces {
  struct piece **items;
  size_t count;
};

/* An array in the generated `struct work`, with one row for each token of a batch. A matrix kernel
 * has the length of those rows built in, so layers of different widths need different buffers. */
struct buffer {
  /* The C type, the purpose (such as "hidden"), and a comment for the generated code. */
  const char *type, *kind, *note;
  size_t width, columns; /* for each token, without and with padding */
  size_t column_bytes;
  /* The field's name. It is the kind, with a layer's number after it for a second width. */
  const char *name;
  /* Which layers use this buffer. */
  bool used[MAX_LAYERS];
};

struct plan {
  const char *name;
  const struct model *model;
  const struct spec *spec;
  /* The target and its instruction sets. */
  struct choice choice;
  enum dtype dtype;
  /* The bits of an element of the KV cache: 8, 16 or 32. */
  size_t kv_bits;
  bool flash, serve;
  unsigned outputs;   /* a bit for each enum output */
  size_t group_size;  /* weights or activations that share a scale; 0 with float arithmetic */
  size_t batch;       /* the most tokens that are multiplied by a matrix together */
  size_t batches;     /* the most batches that run at once, each on its own thread */
  size_t round;       /* the most tokens in all of those batches together */
  size_t kept;        /* final hidden rows that can be kept for the LM head */
  size_t logit_batch; /* rows of logits computed at once */
  size_t tile_rows;

  /* A GGUF file's own integers and half-precision scales are packed as they are. There is then no
   * rotation but the file's own, no per-channel scaling and no centring. */
  bool keeps_integers;
  bool calibrates; /* the weights are to be calibrated, or have been */
  bool observed;   /* this is the instrumented library that calibration runs */
  bool trains;     /* this is the library that `needlegen train` runs */
  /* For each matrix with per-channel scales, by its `number`: the bits that it gets, and what
   * calibration found. Each array is NULL until it is known. */
  const size_t *widths;
  const struct calibrated *calibrated;

  /* The plan of the draft model, or NULL. Its pieces follow this plan's in the same blob, and this
   * plan's `blob_bytes` and `ram_bytes` include it. In that plan, `drafts` is set. */
  const struct plan *draft;
  bool drafts;
  /* In the plan of a draft layer, that of its model, whose embedding and LM head it reads. */
  const struct plan *lender;

  /* A copy of this plan from before the fields below were filled in, so that it can be laid out
   * again. */
  const struct plan *outline;
  /* The number of matrices that have per-channel scales. */
  size_t scaled_count;
  struct pieces all; /* in the blob's order, which is the order of reading */
  /* The pieces that belong to no layer, and those of each layer. */
  struct pieces own, *layer;
  struct kernel **kernels, **stacks;
  size_t kernel_count, stack_count;
  struct buffer *buffers;
  size_t buffer_count;

  /* `weight_bytes` is the part of the blob that is weights, and not tables such as the
   * tokenizer's. */
  size_t blob_bytes, weight_bytes, parameters;
  /* The sizes of the KV cache and of what the layers without attention keep, of the whole
   * `struct state` that includes them, and an upper bound on `struct scratch`. */
  size_t cache_bytes, history_bytes, state_bytes, work_bytes;
  size_t ram_bytes; /* the RAM of one session with a full context */
  size_t trie_nodes;
};

/* Returns the spec's word for the dtype, "cact" for a Needle archive's own widths, or "int2". */
const char *dtype_name(const struct plan *plan);

/* Whether the program is a WebAssembly module. It then has a variant with threads, which is only
 * code, and takes its weights from the program's file. */
bool has_web_modules(const struct plan *plan);

/* Whether there is a second such variant, for engines with relaxed SIMD. */
bool has_relaxed_module(const struct plan *plan);

/* Whether needlegen itself rounds the weights to `int4`. */
bool is_rounded_to_4_bits(const struct plan *plan);

/* Whether the spec sets `bits`, and so asks for the best quality in a size. The LM head may then
 * have fewer than 8 bits, and the scales of narrow weights take a byte each. */
bool has_size_budget(const struct plan *plan);

/* Whether the layers' matrices and their inputs keep to WEIGHT_NORM and ACTIVATION_NORM. */
bool bounds_octets(const struct plan *plan);

/* Whether the layers' matrices have per-channel scales. */
bool scales_channels(const struct plan *plan);

/* The encoding in which a kernel wants its activations for a batch. Each but ENCODING_PLAIN belongs
 * to one AVX2 algorithm, in templates/matrix/turns_*.c.in. */
enum encoding { ENCODING_PLAIN, ENCODING_BIASED, ENCODING_FLIPPED, ENCODING_WINOGRAD };
enum encoding encoding_for(const struct plan *plan, const struct isa *isa,
                           const struct kernel *kernel);

/* Whether any kernel, on any of the plan's instruction sets, reads this encoding. A split LM head
 * counts only if `with_split_head` is set. */
bool uses_encoding(const struct plan *plan, enum encoding encoding, bool with_split_head);

/* Whether an operand holds the further sums of activations that floors and short runs need. */
bool holds_sums(const struct plan *plan);

/* Returns the size of the Hadamard rotation that a head of `size` gets before it enters an 8-bit KV
 * cache: the largest power of two that divides it, or 1 for no rotation. */
size_t kv_rotation_size(const struct plan *plan, size_t size);

/* An assembler holds what it includes twice over in memory, and code can address data only within 2
 * GB. So a large blob is assembled in slices, which a linker script puts after everything else.
 * That needs a 64-bit ELF target, and a product that needlegen links itself. */
enum { SLICE_BYTES = 128 << 20 };
#define SLICES_SCRIPT "weights.ld"
bool can_slice_blob(const struct plan *plan);

/* Returns the number of slices, which is 1 for a blob in one piece. */
size_t count_slices(const struct plan *plan);

/* Whether the model's draft model is its own draft layer, for which it records its final hidden
 * rows. */
bool has_draft_layer(const struct plan *plan);

/* Whether a session takes snapshots of its ring buffers; see runtime/session/sequence.h. */
bool copies_rings(const struct plan *plan);

/* Whether the key and value projections are a separate matrix from the query projection. */
bool splits_projections(const struct plan *plan);

#endif
