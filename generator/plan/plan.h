/* Every decision between a model and its C: tiles, the layout of the weights blob, the matrix
 * kernels, and the buffers. The templates only print these. */
#ifndef PLAN_H
#define PLAN_H

#include "../model/model.h"
#include "../target/target.h"

/* Positions that one step of the softmax takes. It changes rounding, so it depends on neither the
 * target nor the tiles; nor does the plan's `group_size`. */
enum { BLOCK = 64 };

/* Floats in the widest vector. Every row is padded to it, so that one layout serves all kernels. */
enum { MAX_LANES = 16 };

enum { CACHE_LINE = 64 };

enum { GROUP_SIZE = 64 }; /* of int4 and int8 */

enum { MAX_PARTS = 4 }; /* a part is one tensor of a piece */

/* Of the 8 bits of a split head's weights, those that bound a logit. With 4, over a tenth of
 * SmolLM2's tokens could still be the best; with 5, under a hundredth. */
enum { HIGH_BITS = 5, LOW_BITS = 8 - HIGH_BITS };

/* One for each distinct shape of matrix. */
struct kernel {
  const char *name;
  size_t rows; /* a whole number of tiles */
  size_t columns;
  size_t bits;       /* of a weight: 2, 4, 5 or 8 for integers, 16 for bfloat16, 32 for float32 */
  bool split;        /* its weights' high bits lie apart from their low ones */
  size_t stride;     /* operands for one token */
  size_t twice_zero; /* twice the stored integer that stands for 0 */
  size_t header_bytes, tile_bytes;
  size_t planes, run_bytes;  /* pack.c's planes, and what a tile has in each */
  bool multiplies, looks_up; /* which functions it needs */
};

/* Whether its weights lie end to end across its planes, of which there is one for each bit. */
static inline bool has_fields(const struct kernel *kernel) {
  return kernel->split || kernel->bits == 5;
}

/* At 4 bits, each column of the matrices that take one input is divided by its typical size, and
 * the input is multiplied by it. */
struct scaling {
  const struct tensor *tensors[MAX_PARTS];
  size_t count;
  const float *scales; /* once they are needed */
};

/* Calibration rounds each equalised matrix to so many widths, from the least. */
enum { LEAST_BITS = 4, CALIBRATED_WIDTHS = 2 };

/* What it found for one. */
struct calibrated {
  const struct file *file; /* that holds these two */
  const float *scales;
  const uint8_t *rounded[CALIBRATED_WIDTHS];
  float sensitivity; /* the KL divergence that the least width adds */
};

/* Before it is quantised, each row of a matrix loses its share of their mean: the multiple of it
 * that leaves the row shortest. */
struct centre {
  const struct tensor *tensor;
  size_t shares_at;   /* in the table, which starts with the mean */
  const float *table; /* once it is needed */
};

/* A run of the blob. It is a matrix if it has a kernel, a vector if it has only a tensor, and
 * else a table. */
struct piece {
  const char *name; /* of its variable in the templates */
  size_t offset, bytes;
  const struct kernel *kernel;
  struct part {
    const struct tensor *tensor;
    const char *name;
    size_t first_row;
  } parts[MAX_PARTS]; /* stacked, so that one pass multiplies them all */
  size_t part_count;
  size_t stride;           /* values in a vector's row, with its padding */
  struct scaling *scaling; /* of a matrix, or the one that this table is; else NULL */
  struct centre *centre;   /* likewise */
  const void *table;
  size_t number; /* of an equalised matrix, among those */
};

static inline bool has_channel_scales(const struct piece *piece) {
  return piece->kernel && piece->scaling;
}

struct pieces {
  struct piece **items;
  size_t count;
};

/* An array in the generated struct work. */
struct buffer {
  const char *type, *kind, *note;
  size_t width, columns; /* for each token, without and with padding */
  size_t column_bytes;
  const char *name;
  bool used[MAX_LAYERS];
};

struct plan {
  const char *name;
  const struct model *model;
  const struct spec *spec;
  struct choice choice;
  enum dtype dtype;
  size_t kv_bits;
  bool flash, serve;
  unsigned outputs;   /* a bit for each enum output */
  size_t group_size;  /* weights or activations that share a scale; 0 with float arithmetic */
  size_t batch;       /* the most tokens that pass over a matrix together */
  size_t batches;     /* the most that are under way at once, each on a thread, */
  size_t round;       /* and the most tokens in them all */
  size_t kept;        /* final hidden rows that wait for the head */
  size_t logit_batch; /* rows of logits computed at once */
  size_t tile_rows;

  /* The weights' own integers and half-precision scales are packed as they are. Nothing is then
   * rotated, equalised or centred. */
  bool keeps_integers;
  bool calibrates; /* it is to be calibrated, or has been */
  bool observed;   /* it is the build that calibration watches */
  /* For each equalised matrix, or NULL: its bits, and its rounded weights. */
  const size_t *widths;
  const struct calibrated *calibrated;

  const struct plan *outline; /* this plan, before all that follows was laid out */
  size_t scaled_count;
  struct pieces all; /* in the blob's order, which is the order of reading */
  struct pieces own, *layer;
  struct kernel **kernels;
  size_t kernel_count;
  struct buffer *buffers;
  size_t buffer_count;

  size_t blob_bytes, weight_bytes, parameters;
  size_t cache_bytes, conv_bytes, state_bytes, work_bytes;
  size_t ram_bytes; /* of a session at its fullest */
  size_t trie_nodes;
};

const char *system_name(const struct plan *plan);

const char *dtype_name(const struct plan *plan);

/* Whether there is a second WebAssembly module, for engines with relaxed SIMD. */
bool has_relaxed_module(const struct plan *plan);

/* Whether the packer does that itself, and so equalises the columns. */
bool is_rounded_to_4_bits(const struct plan *plan);

/* How a kernel of matrix/turns.c.in takes its activations; ENCODING_PLAIN for any other kernel. */
enum encoding { ENCODING_PLAIN, ENCODING_BIASED, ENCODING_FLIPPED, ENCODING_WINOGRAD };
enum encoding encoding_for(const struct plan *plan, const struct isa *isa,
                           const struct kernel *kernel);

/* Whether a kernel of any of the plan's instruction sets, or any but the LM head's, takes it. */
bool uses_encoding(const struct plan *plan, enum encoding encoding, bool with_split_head);

/* Of an 8-bit cache's Hadamard transform, for a head of `size`; 1 for none. */
size_t kv_rotation_size(const struct plan *plan, size_t size);

/* An assembler holds what it includes twice over, and code reaches no further than 2 GB. So a large
 * blob is assembled in slices, which a linker script puts after all else. That takes a 64-bit ELF
 * target, and a link of our own. */
enum { SLICE_BYTES = 128 << 20 };
#define SLICES_SCRIPT "weights.ld"
bool can_slice_blob(const struct plan *plan);
size_t count_slices(const struct plan *plan);

/* Whether k and v are a matrix apart from q. */
bool splits_projections(const struct plan *plan);

#endif
