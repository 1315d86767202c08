/* A tensor is a description of stored values: their shape, their number format and where they are.
 * read_row() decodes one row at a time to float32, so no large tensor is ever held whole. */
#ifndef TENSOR_H
#define TENSOR_H

#include "../support/file.h"
#include "../support/floats.h"
#include "tensor_blocks.h"

enum element {
  ELEMENT_FLOAT32,
  ELEMENT_FLOAT16,
  ELEMENT_BFLOAT16,
  /* This and the next two are 8-bit floats, named for their bits of exponent and of fraction. */
  ELEMENT_E4M3,
  ELEMENT_E5M2,
  ELEMENT_E8M0,
  ELEMENT_RANDOM,
  /* Needle's indices into a codebook. */
  ELEMENT_CODE,
  /* One of GGUF's quantised types. */
  ELEMENT_BLOCKS,
  /* Another tensor, with an adapter's change applied as it is read. */
  ELEMENT_MERGED,
  /* The transpose of other tensors. */
  ELEMENT_TRANSPOSE
};

/* Needle's quantisation. Each group of a row is rotated by a Walsh-Hadamard transform and stored as
 * a half-precision norm and an index into a codebook for each weight. */
enum { CODE_KINDS = 6, TERNARY = 5 }; /* the other kinds are their number of bits */

enum { MAX_GROUP_SIZE = 256 };

struct codes {
  size_t group;
  float values[CODE_KINDS][16];
};

/* How the generated program holds a tensor: packed for a matrix kernel, or as plain rows of floats,
 * of halves or of 16-bit indices. USE_GAIN is floats that are the weights of a norm. */
enum use { USE_MATRIX, USE_GAIN, USE_VALUES, USE_HALVES, USE_INDICES };

/* A matrix with a LoRA adapter's changes, which apply in the order of these fields. Every pointer
 * but `base` may be NULL. */
struct merge {
  const struct tensor *base;
  const struct tensor *new_rows; /* rows that replace some of the base's, or follow its last */
  /* For each row, its number in `new_rows` from 1; or 0 for the base's. */
  const uint32_t *row_sources;
  /* LoRA's B and A. Their product, times `scale`, is added. Both hold plain floats. */
  const struct tensor *up, *down;
  float scale;
  const float *row_lengths; /* DoRA: the length that each row is then scaled to */
  /* DoRA on an embedding: a factor for each column. */
  const float *column_factors;
};

enum { MAX_PARTS = 4 }; /* the most tensors that are stacked into one matrix */

/* The matrices of a transpose. They are stacked first, each from its own row on, with zeros in any
 * gaps. If `centred`, each row of the result then has its mean subtracted. */
struct transpose {
  const struct tensor *parts[MAX_PARTS];
  size_t first_rows[MAX_PARTS], count;
  bool centred;
};

/* The scales of an FP8 matrix. Each multiplies one block of `rows` by `columns` weights. */
struct scales {
  const struct tensor *factors;
  size_t rows, columns;
};

/* An order of rows or of columns. From index `first` on, what the checkpoint has as arrays of
 * [outer][inner][run] is stored as [inner][outer][run]. All zeros is the checkpoint's own order. */
struct shuffle {
  size_t first, outer, inner, run;
};

/* A rotation of rows of `width` values, as Ternary Bonsai 2 has. Each value gets a sign, and each
 * `block` of them then gets a normalised Walsh-Hadamard transform. A folded matrix is stored with
 * its rows rotated, so its product with an input that is rotated too is the checkpoint's. */
struct fold {
  size_t width, block;
  const float *factors; /* each value's sign, divided by the square root of `block` */
  /* Whether DeltaNet's output projection, if folded, has its columns in the checkpoint's order. */
  bool keeps_columns;
};

/* A matrix has a row for each output; a vector is one row. */
struct tensor {
  const char *name;
  size_t rows, columns;
  enum use use;
  enum element element;
  /* Added to each value after it is rounded to the dtype, as for a norm whose weight is 1 + w. */
  float addend;
  const struct file *file;
  const uint8_t *data;
  bool transposed;       /* stored as [columns][rows] */
  uint64_t seed;         /* seeds random values, which are close to normally distributed */
  float mean, deviation; /* of those random values */
  /* The codebooks of a Needle tensor. Its codes are random if it has no `data`. */
  const struct codes *codes;
  /* Which codebook: 1 to 4 bits, or TERNARY. */
  unsigned kind;
  /* The half-precision norm of each group of codes. */
  const uint8_t *norms;
  /* If not 0, a row consists of segments of this many values, and each is padded in the blob. */
  size_t segment;
  enum block_kind blocks;
  struct shuffle row_order, column_order;
  const struct fold *fold; /* the rotation with which its rows are stored, or NULL */
  const struct merge *merge;
  const struct transpose *transpose;
  const struct scales *scales; /* or NULL */
};

/* Returns the size of one value, for the elements that are plain floats. */
size_t element_bytes(enum element element);

/* Writes one row as floats, without the addend. It fails on a value that is not finite. */
void read_row(const struct tensor *tensor, size_t row, float *out);

/* Returns the form of a tensor that read_integers takes. For any other, its `bits` are 0. */
struct integer_form stored_form(const struct tensor *tensor);

/* Writes the integers of one row, and the scales of every SHORTEST_RUN of them. A folded row stays
 * rotated. A scale may be negative or 0, and one that is not finite is an error. */
void read_integers(const struct tensor *tensor, size_t row, int8_t *integers,
                   struct run_scales *scales);

/* Returns all the values in a new array. It is meant for small tensors. */
float *all_values(const struct tensor *tensor);

/* When only the headers of files on the hub are being read, this fetches the tensor's first 1,024
 * values. The rest read as zeros. */
void need_start(const struct tensor *tensor);

/* Returns a tensor of `rows` rows that applies the merge as it is read. */
struct tensor *merged(struct merge merge, size_t rows);

/* tensor_transpose.c: returns a tensor that is transposed as it is read, and reads one of its rows
 * for read_row. Only one thread may read such tensors. */
struct tensor *transpose_of(const struct transpose *transpose);
void read_transposed(const struct tensor *tensor, size_t row, float *out);

/* tensor_stored.c has the next four, with which read_row undoes shuffles and folds. */

/* Returns where a row or a column is stored. */
size_t stored_index(struct shuffle shuffle, size_t index);

/* Puts `count` items of `size` bytes, which are in the stored order, into the checkpoint's. */
void unshuffle(struct shuffle shuffle, void *items, size_t count, size_t size);

/* These rotate a row in place, and rotate it back. */
void fold_row(const struct fold *fold, float *values);
void unfold_row(const struct fold *fold, float *values);

/* Returns the factor that scales a vector with this sum of squares to `length`; 0 for a vector of
 * zeros. */
float factor_to_length(float length, double squares);

/* Returns a float32 tensor with the name, use and addend of `like`. It points at `values`, and does
 * not copy them. */
struct tensor *with_values(const struct tensor *like, size_t rows, size_t columns,
                           const float *values);

/* Whether two tensors of the same shape hold the same values. When only headers are being read from
 * the hub, the first 1,024 values decide. */
bool same_values(const struct tensor *a, const struct tensor *b);

/* Mixes a name into a seed, so that each tensor has its own values. */
uint64_t seed_for(uint64_t seed, const char *name);

/* Returns the bits that one code of this kind takes. */
unsigned code_bits(unsigned kind);

/* Returns one code of a Needle tensor. Rows are stored in whole groups, so `column` may be past the
 * last. */
unsigned code_at(const struct tensor *tensor, size_t row, size_t column);

/* Returns the norm of one group of a Needle tensor, as a half. */
uint16_t norm_at(const struct tensor *tensor, size_t row, size_t group);

/* Applies the Walsh-Hadamard transform in place; `size` is a power of two. It is not normalised, so
 * applying it twice multiplies by `size`. */
void hadamard(float *values, size_t size);

#endif
