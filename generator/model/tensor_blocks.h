/* GGUF's quantised types. A row is whole blocks, each of which has its own scales. */
#ifndef TENSOR_BLOCKS_H
#define TENSOR_BLOCKS_H

#include <stddef.h>
#include <stdint.h>

enum block_kind {
  BLOCK_NONE,
  BLOCK_Q8_0,   /* these four are a half-precision scale times 32 signed integers: of 8 bits, */
  BLOCK_Q5_0,   /* from -16 to 15, */
  BLOCK_Q4_0,   /* from -8 to 7, */
  BLOCK_IQ4_NL, /* or from iq4_levels */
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

enum { SMALL_BLOCK = 32, LARGE_BLOCK = 256 }; /* columns */

/* In ascending order. */
extern const int8_t iq4_levels[16];

size_t block_columns(enum block_kind kind);

/* Of a whole number of blocks. */
size_t block_bytes(enum block_kind kind, size_t columns);

void decode_blocks(enum block_kind kind, const uint8_t *blocks, size_t columns, float *out);

/* For the first four kinds: an integer for each column, and a half for each SMALL_BLOCK. */
void split_blocks(enum block_kind kind, const uint8_t *blocks, size_t columns, int8_t *integers,
                  uint16_t *scales);

#endif
