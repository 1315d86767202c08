/* A tensor as it is stored, and its rows as float32. */
#ifndef TENSOR_H
#define TENSOR_H

#include "file.h"

enum element { ELEMENT_FLOAT32, ELEMENT_FLOAT16, ELEMENT_BFLOAT16, ELEMENT_RANDOM };

/* A matrix has a row for each output; a vector is one row. */
struct tensor {
  const char *name;
  size_t rows, columns;
  enum element element;
  const struct file *file;
  const uint8_t *data;
  bool transposed;    /* stored as [columns][rows] */
  uint64_t seed;      /* of random values, which are near normal with this */
  float mean, spread; /* mean and standard deviation */
};

/* Fails on a value that is not finite. */
void read_row(const struct tensor *tensor, size_t row, float *out);

/* Whether two tensors of one shape hold the same values. */
bool same_values(const struct tensor *a, const struct tensor *b);

/* Mixes a name into a seed, so that each tensor has its own values. */
uint64_t seed_for(uint64_t seed, const char *name);

uint32_t float_bits(float value);
float bits_float(uint32_t bits);

#endif
