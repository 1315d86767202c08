/* Every decision between a model and its C: tiles, the layout of the weights blob, the matrix
 * kernels, and the buffers. The templates only print these. */
#ifndef PLAN_H
#define PLAN_H

#include "model.h"
#include "target.h"

/* These change rounding, so they depend on neither the target nor the tiles. */
enum {
  BLOCK = 64,  /* positions that one step of the softmax takes */
  QUANTUM = 64 /* weights or activations that share a scale */
};

enum {
  BATCH = 64,      /* the most tokens that pass over a matrix together */
  BATCHES = 32,    /* the most that are under way at once, each on a thread, */
  ROUND = 256,     /* and the most tokens in them all */
  LOGIT_BATCH = 8, /* rows of logits computed at once */
  MAX_PARTS = 4
};

/* One for each distinct shape of matrix. */
struct kernel {
  const char *name;
  size_t rows; /* a whole number of tiles */
  size_t columns;
  size_t stride; /* operands for one token */
  size_t tile_bytes;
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
  float addend; /* to a vector's values */
  const void *table;
};

struct pieces {
  struct piece **items;
  size_t count;
};

/* An array in the generated struct work. */
struct buffer {
  const char *type, *name, *note;
  size_t columns; /* for each token */
};

struct plan {
  const char *name;
  const struct model *model;
  const struct isa *isa;
  enum dtype dtype;
  size_t kv_bits;
  bool flash;
  unsigned outputs; /* a bit for each enum output */
  size_t tile_rows, tile_tokens, tile_keys;
  size_t value_slice; /* dimensions of V whose sums fit the registers at once */

  struct pieces all; /* in the blob's order, which is the order of reading */
  struct pieces own, *layer;
  struct kernel **kernels;
  size_t kernel_count;
  struct buffer *buffers;
  size_t buffer_count;

  size_t blob_bytes, weight_bytes, parameters;
  size_t blocks, block_bytes, state_bytes; /* of the cache */
};

struct plan *make_plan(const struct spec *spec, const struct model *model, const struct isa *isa);

/* layout.c: the blob's pieces and their kernels. */
void lay_out_weights(struct plan *plan);
const struct piece *find_piece(const struct pieces *pieces, const char *name);

/* pack.c: writes the blob. */
void pack_weights(const struct plan *plan, const char *path);

/* inspect.c: the plan's figures, as one line of JSON and as a table. */
const char *plan_json(const struct plan *plan);
void print_plan(const struct plan *plan);

#endif
