/* The linear algebra of calibration, on square tiles of floats. (They are unrelated to the tiles of
 * a matrix kernel.) A BLAS would sum in an order that depends on the machine. Here each sum has one
 * order, so a calibrated build has the same bytes on any machine. */
#ifndef TILES_H
#define TILES_H

#include "../../runtime/support/pool.h"
#include "../plan/plan.h"

enum { TILE = GROUP_SIZE };

struct tile {
  float at[TILE][TILE];
};

enum { LANES = 8 };
typedef float lanes __attribute__((vector_size(LANES * sizeof(float)), aligned(4), may_alias));

/* Compiles a static function both for AVX2 and for any x86-64, to be picked at run time. Neither
 * version fuses a multiply-add, so they give the same bits. */
#if defined(__x86_64__) && defined(__GLIBC__)
#define WIDEST __attribute__((target_clones("avx2", "default")))
#else
#define WIDEST
#endif

/* sum += sign * transposed(a) * b */
void add_product(struct tile *sum, const struct tile *a, const struct tile *b, float sign);

/* product = transposed(a) * b */
void set_product(struct tile *product, const struct tile *a, const struct tile *b);

/* Returns the symmetric matrix by which hadamard() multiplies a group. */
const struct tile *hadamard_tile(void);

/* The tiles of a square matrix that are on or above its diagonal. */
struct triangle {
  size_t side;
  struct tile *tiles;
};

/* Allocates a zeroed triangle that is `side` tiles wide. The caller frees `tiles`. */
struct triangle new_triangle(size_t side);

static inline struct tile *tile_at(struct triangle matrix, size_t row, size_t column) {
  return &matrix.tiles[column * (column + 1) / 2 + row];
}

/* The Cholesky factorisation: replaces a positive definite matrix with the upper triangular R for
 * which it equals transposed(R) * R. */
void factorise(struct triangle matrix, struct ng_pool *pool);

#endif
