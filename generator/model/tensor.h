/* A tensor as it is stored, and its rows as float32. */
#ifndef TENSOR_H
#define TENSOR_H

#include "../support/file.h"
#include "../support/floats.h"
#include "tensor_blocks.h"

enum element {
  ELEMENT_FLOAT32,
  ELEMENT_FLOAT16,
  ELEMENT_BFLOAT16,
  ELEMENT_E4M3, /* these three are floats of one byte, named for their bits of exponent and fraction
                 */
  ELEMENT_E5M2,
  ELEMENT_E8M0,
  ELEMENT_RANDOM,
  ELEMENT_CODE,
  ELEMENT_BLOCKS,
  ELEMENT_MERGED
};

/* Needle's quantisation. Each group of a row is rotated by a Walsh-Hadamard transform and stored as
 * a half-precision norm and an index into a codebook for each weight. */
enum { CODE_KINDS = 6, TERNARY = 5 }; /* the other kinds are their number of bits */

enum { MAX_GROUP_SIZE = 256 };

struct codes {
  size_t group;
  float values[CODE_KINDS][16];
};

/* How the program holds it: packed for a kernel, or as plain rows of floats, halves or 16-bit
 * indices. */
enum use { USE_MATRIX, USE_GAIN, USE_VALUES, USE_HALVES, USE_INDICES };

/* A matrix as an adapter changes it, in this order. All but `base` may be NULL. */
struct merge {
  const struct tensor *base;
  const struct tensor *new_rows;  /* stand in for some of the base's rows, or follow its last */
  const uint32_t *places;         /* by row: which of those it is, from 1; or 0 */
  const struct tensor *up, *down; /* their product, times `scale`, is added; both are plain */
  float scale;
  const float *row_lengths; /* that each row is then stretched to */
  const float *column_factors;
};

/* The factors of an FP8 matrix. There is one for each block of so many rows and columns. */
struct scales {
  const struct tensor *factors;
  size_t rows, columns;
};

/* A matrix has a row for each output; a vector is one row. */
struct tensor {
  const char *name;
  size_t rows, columns;
  enum use use;
  enum element element;
  float addend; /* to each value, once it is rounded to the dtype */
  const struct file *file;
  const uint8_t *data;
  bool transposed;           /* stored as [columns][rows] */
  uint64_t seed;             /* of random values, which are near normal with this */
  float mean, deviation;     /* mean and standard deviation */
  const struct codes *codes; /* of a coded tensor, which is random if it has no `data` */
  unsigned kind;
  const uint8_t *norms;
  size_t segment; /* if not 0, a row is so many values at a time, each run padded as a row is */
  enum block_kind blocks;
  size_t interleaved; /* if not 0, the halves of every so many rows are stored turn about */
  const struct merge *merge;
  const struct scales *scales; /* or NULL */
};

/* Of one of the plain kinds of float. */
size_t element_bytes(enum element element);

/* Fails on a value that is not finite. */
void read_row(const struct tensor *tensor, size_t row, float *out);

/* BLOCK_Q8_0, BLOCK_Q5_0, BLOCK_Q4_0 or BLOCK_IQ4_NL if each value is exactly a signed integer
 * times the scale of its SMALL_BLOCK columns; else BLOCK_NONE. */
enum block_kind integer_kind(const struct tensor *tensor);

/* Of such a tensor: the row's integers, and its scales, which are halves and may be negative or 0.
 * Fails on one that is not finite. */
void read_integers(const struct tensor *tensor, size_t row, int8_t *integers, uint16_t *scales);

/* All its rows, which is for small tensors. */
float *all_values(const struct tensor *tensor);

/* Of weights that stay on the hub, fetches the first thousand values. The rest read as zeros. */
void need_start(const struct tensor *tensor);

struct tensor *merged(struct merge merge, size_t rows);

/* What stretches a vector with this sum of squares to `length`; 0 for a vector of zeros. */
float factor_to_length(float length, double squares);

/* A tensor like this one that holds these values instead, which it keeps. */
struct tensor *with_values(const struct tensor *like, size_t rows, size_t columns,
                           const float *values);

/* Whether two tensors of one shape hold the same values. On the hub, the first few decide. */
bool same_values(const struct tensor *a, const struct tensor *b);

/* Mixes a name into a seed, so that each tensor has its own values. */
uint64_t seed_for(uint64_t seed, const char *name);

/* Of a coded tensor. A row has whole groups, so `column` may be past the last. */
unsigned code_bits(unsigned kind);
unsigned code_at(const struct tensor *tensor, size_t row, size_t column);
uint16_t norm_at(const struct tensor *tensor, size_t row, size_t group);

/* Not normalised: doing it twice multiplies by the size. */
void hadamard(float *values, size_t size);

#endif
