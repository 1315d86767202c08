/* Matrix products and a blocked Cholesky factorisation, for the Hessians and GPTQ of
 * calibration. */
#include "tiles.h"

#include <math.h>

/* A block of sums this large fits 16 registers, beside its factors. */
enum { ROWS = 4, VECTORS = 2 };

WIDEST static void multiply(struct tile *sum, const struct tile *a, const struct tile *b,
                            float sign) {
  for (size_t column = 0; column < TILE; column += (size_t)VECTORS * LANES)
    for (size_t row = 0; row < TILE; row += ROWS) {
      lanes sums[ROWS * VECTORS] = {0};
      for (size_t k = 0; k < TILE; k++) {
        const lanes *factors = (const lanes *)&b->at[k][column];
#pragma GCC unroll 8
        for (size_t i = 0; i < COUNT(sums); i++)
          sums[i] += factors[i % VECTORS] * a->at[k][row + i / VECTORS];
      }
#pragma GCC unroll 8
      for (size_t i = 0; i < COUNT(sums); i++)
        ((lanes *)&sum->at[row + i / VECTORS][column])[i % VECTORS] += sums[i] * sign;
    }
}

void add_product(struct tile *sum, const struct tile *a, const struct tile *b, float sign) {
  multiply(sum, a, b, sign);
}

void set_product(struct tile *product, const struct tile *a, const struct tile *b) {
  *product = (struct tile){0};
  multiply(product, a, b, 1);
}

const struct tile *hadamard_tile(void) {
  static _Thread_local struct tile tile;
  for (size_t i = 0; i < TILE && tile.at[TILE - 1][0] == 0; i++) {
    tile.at[i][i] = 1;
    hadamard(tile.at[i], TILE);
  }
  return &tile;
}

struct triangle new_triangle(size_t side) {
  return (struct triangle){side, allocate_temporary(side * (side + 1) / 2, sizeof(struct tile))};
}

/* Solves for one row of a tile of R by forward substitution. `diagonal` is the tile on the diagonal
 * in the same row of tiles, and may be `tile` itself. */
static void solve_row(struct tile *tile, const struct tile *diagonal, size_t row) {
  lanes *solved = (lanes *)tile->at[row];
  for (size_t k = 0; k < row; k++)
    for (size_t v = 0; v < TILE / LANES; v++)
      solved[v] -= ((const lanes *)tile->at[k])[v] * diagonal->at[k][row];
  float pivot = diagonal->at[row][row];
  if (tile == diagonal)
    pivot = sqrtf(pivot);
  for (size_t v = 0; v < TILE / LANES; v++)
    solved[v] /= pivot;
}

struct tile_row {
  struct triangle matrix;
  size_t row, first_column;
};

static void factorise_tiles(const void *context, size_t first, size_t end, size_t thread) {
  const struct tile_row *job = context;
  (void)thread;
  for (size_t column = job->first_column + first; column < job->first_column + end; column++) {
    struct tile *tile = tile_at(job->matrix, job->row, column);
    for (size_t k = 0; k < job->row; k++)
      add_product(tile, tile_at(job->matrix, k, job->row), tile_at(job->matrix, k, column), -1);
    for (size_t row = 0; row < TILE; row++)
      solve_row(tile, tile_at(job->matrix, job->row, job->row), row);
  }
}

void factorise(struct triangle matrix, struct ng_pool *pool) {
  for (size_t row = 0; row < matrix.side; row++) {
    factorise_tiles(&(struct tile_row){matrix, row, row}, 0, 1, 0);
    ng_pool_run(pool, factorise_tiles, &(struct tile_row){matrix, row, row + 1},
                matrix.side - row - 1, 1);
  }
}
