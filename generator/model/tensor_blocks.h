/* Decodes GGUF's quantised types. A row consists of whole blocks of 32 to 256 columns, and each
 * block has its own scales. */
#ifndef TENSOR_BLOCKS_H
#define TENSOR_BLOCKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum block_kind {
  BLOCK_NONE,
  BLOCK_Q2_0,
  BLOCK_PQ2_0,
  BLOCK_Q8_0,
  BLOCK_Q5_0,
  BLOCK_Q4_0,
  BLOCK_IQ4_NL,
  BLOCK_Q4_1,
  BLOCK_Q5_1,
  BLOCK_Q2_K,
  BLOCK_Q3_K,
  BLOCK_Q4_K,
  BLOCK_Q5_K,
  BLOCK_Q6_K,
  BLOCK_IQ4_XS,
  BLOCK_IQ1_S,
  BLOCK_IQ1_M,
  BLOCK_IQ2_XXS,
  BLOCK_IQ2_XS,
  BLOCK_IQ2_S,
  BLOCK_IQ3_XXS,
  BLOCK_IQ3_S,
  BLOCK_TQ1_0,
  BLOCK_TQ2_0,
  BLOCK_MXFP4,
  BLOCK_KINDS
};

enum { SHORTEST_RUN = 16, SMALL_BLOCK = 32, LARGE_BLOCK = 256 }; /* columns */

/* The 16 levels of IQ4_NL and IQ4_XS, in ascending order. */
extern const int8_t iq4_levels[16];

size_t block_columns(enum block_kind kind);

/* Returns the bytes that hold `columns` weights, which must be a whole number of blocks. */
size_t block_bytes(enum block_kind kind, size_t columns);

/* Writes `columns` weights as floats, with the same bits as llama.cpp gives. */
void decode_blocks(enum block_kind kind, const uint8_t *blocks, size_t columns, float *out);

/* In most kinds a weight is its run's scale times an integer, less its run's floor. */
struct integer_form {
  size_t bits; /* of an integer; or 0 for a kind that split_blocks does not take */
  size_t zero; /* the integers count up from minus this */
  size_t run;  /* the columns that share a scale and a floor */
  bool floors; /* without these, every floor is 0 */
  bool uneven; /* the integers are iq4_levels, and their bits are indices */
};

struct integer_form integer_form(enum block_kind kind);

enum { SCALE, FLOOR };

/* A run's scale and its floor. Each is a 16-bit float that its whole block shares, called a unit,
 * times a small integer of its own. That factor is 1 unless the block is a LARGE_BLOCK. */
struct run_scales {
  uint16_t units[2];
  int16_t factors[2];
};

/* Writes each column's integer, and for every SHORTEST_RUN columns their scales, in halves. */
void split_blocks(enum block_kind kind, const uint8_t *blocks, size_t columns, int8_t *integers,
                  struct run_scales *scales);

/* tensor_grids.c has the codebooks of GGUF's IQ1, IQ2 and IQ3 types, which llama.cpp calls grids. A
 * block stores the index of a point of its grid for every 8 weights, or in IQ3 for every 4. */

/* IQ1_M has the grid of IQ1_S. */
enum grid { GRID_IQ1_S, GRID_IQ2_XXS, GRID_IQ2_XS, GRID_IQ2_S, GRID_IQ3_XXS, GRID_IQ3_S, GRIDS };

/* Returns the coordinates of the grid's points, one point after another. */
const int8_t *grid_points(enum grid grid);

#endif
