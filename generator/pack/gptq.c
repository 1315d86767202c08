/* GPTQ rounding; hessian.c explains the mathematics.
 *
 * The rows of a matrix are independent, so 64 of them are rounded together, one in each SIMD lane.
 * A tile here is therefore indexed [column][row]. The groups of 64 columns are rounded from the
 * last to the first. Before a column is rounded, it is shifted to cancel the errors of the columns
 * that were rounded before it; that shift is its "compensation". Each group is rounded in this way
 * with several candidate step sizes, and each row keeps the one that gave it the least loss. */
#include "gptq.h"

#include "pack.h"

#include <math.h>
#include <stdlib.h>

enum { VECTORS = TILE / LANES, SCALE_BYTES = 2, BLOCKS_PER_THREAD = 2 };
enum { CANDIDATES = 16 };

typedef int32_t masks __attribute__((vector_size(sizeof(lanes))));
#define SELECT(mask, a, b) ((lanes)(((mask) & (masks)(a)) | (~(mask) & (masks)(b))))

/* Up to TILE consecutive rows of one tensor, which one thread rounds. */
struct block {
  size_t count;
  /* The index of the block's first row in `rounded`, and in the kernel's output. They differ
   * because a matrix may stack several tensors, such as q, k and v, and only the output pads
   * between them. */
  size_t first_rounded, first_output;
  struct tile *weights; /* a tile for each group, replaced by its errors once it is rounded */
};

struct job {
  const struct kernel *kernel;
  size_t bits;
  const struct hessian *hessian;
  uint8_t *rounded;
  float *errors;
  struct block *blocks;
};

/* One rounding of a group, with a step size and the resulting loss for each row. */
struct candidate {
  float steps[TILE], costs[TILE];
  struct tile levels, errors; /* level 0 is the most negative value */
};

static size_t group_bytes(size_t bits) {
  return SCALE_BYTES + TILE * bits / 8;
}

size_t rounded_bytes(const struct piece *matrix, size_t bits) {
  size_t rows = 0;
  for (size_t i = 0; i < matrix->part_count; i++)
    rows += matrix->parts[i].tensor->rows;
  return rows * matrix->kernel->stride * group_bytes(bits);
}

uint16_t read_rounded(const uint8_t *rounded, size_t bits, size_t group, uint8_t *levels) {
  uint16_t scale = 0;
  rounded += group * group_bytes(bits);
  memcpy(&scale, rounded, SCALE_BYTES);
  for (size_t first = 0; first < TILE; first += 8) {
    uint64_t eight = 0;
    memcpy(&eight, rounded + SCALE_BYTES + first / 8 * bits, bits);
    for (size_t i = 0; i < 8; i++)
      levels[first + i] = (uint8_t)(eight >> i * bits & ((1U << bits) - 1));
  }
  return scale;
}

void find_row_errors(const struct piece *matrix, const struct hessian *hessian,
                     const uint8_t *rounded, size_t row, float *errors) {
  const float zero = ((1 << LEAST_BITS) - 1) / 2.0F;
  read_centred(matrix, matrix->parts[0].tensor, row, errors);
  for (size_t at = 0, group = row * matrix->kernel->stride; at < matrix->kernel->columns;
       at += TILE, group++) {
    uint8_t levels[TILE];
    float values[TILE], step = bfloat16_value(read_rounded(rounded, LEAST_BITS, group, levels));
    for (size_t i = 0; i < TILE; i++)
      values[i] = ((float)levels[i] - zero) * step;
    hadamard(values, TILE);
    for (size_t i = at; i < smaller(at + TILE, matrix->kernel->columns); i++)
      errors[i] = values[i - at] * hessian->scales[i] - errors[i];
  }
}

static void write_rounded(uint8_t *rounded, size_t bits, const struct candidate *candidate,
                          size_t row) {
  memcpy(rounded, &(uint16_t){nearest_bfloat16(candidate->steps[row])}, SCALE_BYTES);
  for (size_t first = 0; first < TILE; first += 8) {
    uint64_t eight = 0;
    for (size_t i = 0; i < 8; i++)
      eight |= (uint64_t)(int)candidate->levels.at[first + i][row] << i * bits;
    memcpy(rounded + SCALE_BYTES + first / 8 * bits, &eight, bits);
  }
}

/* Rounds a group with the candidate's step sizes, and fills in the candidate's other fields.
 * `wanted` are the weights plus the compensation for later groups; the compensation within the
 * group is added here. `top` is the highest level. */
WIDEST static void try_steps(struct candidate *candidate, const struct tile *weights,
                             const struct tile *wanted, const struct tile *compensation,
                             const float *costs, float top) {
  const lanes *steps = (const lanes *)candidate->steps, zero = {0};
  lanes inverses[VECTORS], cost[VECTORS] = {0};
  for (size_t v = 0; v < VECTORS; v++)
    inverses[v] = 1 / steps[v];
  for (size_t j = TILE; j-- > 0;) {
    lanes target[VECTORS];
#pragma GCC unroll 8
    for (size_t v = 0; v < VECTORS; v++)
      target[v] = ((const lanes *)wanted->at[j])[v];
    for (size_t i = TILE - 1; i > j; i--)
#pragma GCC unroll 8
      for (size_t v = 0; v < VECTORS; v++)
        target[v] += ((const lanes *)candidate->errors.at[i])[v] * compensation->at[i][j];
#pragma GCC unroll 8
    for (size_t v = 0; v < VECTORS; v++) {
      lanes level = (target[v] * inverses[v] + top / 2 + ROUNDER) - ROUNDER;
      level = SELECT(level > 0, level, zero);
      level = SELECT(level < top, level, zero + top);
      lanes value = (level - top / 2) * steps[v];
      ((lanes *)candidate->levels.at[j])[v] = level;
      ((lanes *)candidate->errors.at[j])[v] = ((const lanes *)weights->at[j])[v] - value;
      cost[v] += (target[v] - value) * (target[v] - value) * costs[j];
    }
  }
  memcpy(candidate->costs, cost, sizeof cost);
}

static void find_largest(const struct tile *tile, float *largest) {
  for (size_t row = 0; row < TILE; row++)
    largest[row] = 1e-20F;
  for (size_t j = 0; j < TILE; j++)
    for (size_t row = 0; row < TILE; row++)
      largest[row] =
          fabsf(tile->at[j][row]) > largest[row] ? fabsf(tile->at[j][row]) : largest[row];
}

/* Tries CANDIDATES step sizes for each row, and leaves the best rounding in `candidate`. Each step
 * size is a little smaller than the one before, and so clips the largest weights more. */
static void round_group(const struct job *job, const struct tile *weights,
                        const struct tile *wanted, size_t group, struct candidate *candidate) {
  const struct tile *compensation = tile_at(job->hessian->compensation, group, group);
  const float *costs = job->hessian->costs + group * TILE;
  float top = (float)((1U << job->bits) - 1), largest[TILE], least[TILE], best[TILE];
  /* The candidates put a row's largest magnitude at evenly spaced points, from span / 4 steps below
   * the highest level to about 3 * span / 4 above it, so most candidates clip. */
  static const float spans[CALIBRATED_WIDTHS] = {2.4F, 3.4F, 4.8F};
  float span = spans[job->bits - LEAST_BITS];
  find_largest(wanted, largest);
  for (size_t i = 0; i < CANDIDATES; i++) {
    float steps_to_largest = top / 2 + ((float)i / CANDIDATES - 0.25F) * span;
    for (size_t row = 0; row < TILE; row++)
      candidate->steps[row] = bfloat16_value(nearest_bfloat16(largest[row] / steps_to_largest));
    try_steps(candidate, weights, wanted, compensation, costs, top);
    for (size_t row = 0; row < TILE; row++)
      if (!i || candidate->costs[row] < least[row]) {
        least[row] = candidate->costs[row];
        best[row] = candidate->steps[row];
      }
  }
  memcpy(candidate->steps, best, sizeof best);
  try_steps(candidate, weights, wanted, compensation, costs, top);
}

/* Multiplies a block's rounding errors by the held-out inputs, to give the errors of its
 * outputs. */
static void find_errors(const struct job *job, const struct block *block) {
  size_t groups = job->kernel->stride;
  for (size_t index = 0; index < job->hessian->held_out_tiles; index++) {
    struct tile errors = {0};
    for (size_t g = 0; g < groups; g++)
      add_product(&errors, &job->hessian->held_out[index * groups + g], &block->weights[g], -1);
    for (size_t t = 0; t < TILE; t++)
      memcpy(job->errors + (index * TILE + t) * job->kernel->rows + block->first_output,
             errors.at[t], block->count * sizeof(float));
  }
}

static void round_block(const struct job *job, const struct block *block) {
  size_t groups = job->kernel->stride;
  struct candidate candidate;
  for (size_t g = groups; g-- > 0;) {
    struct tile weights;
    set_product(&weights, hadamard_tile(), &block->weights[g]);
    struct tile wanted = weights;
    for (size_t later = g + 1; later < groups; later++)
      add_product(&wanted, tile_at(job->hessian->compensation, g, later), &block->weights[later],
                  1);
    round_group(job, &weights, &wanted, g, &candidate);
    block->weights[g] = candidate.errors;
    for (size_t row = 0; row < block->count; row++)
      write_rounded(job->rounded +
                        ((block->first_rounded + row) * groups + g) * group_bytes(job->bits),
                    job->bits, &candidate, row);
  }
  if (job->errors)
    find_errors(job, block);
}

static void round_blocks(const void *context, size_t first, size_t end, size_t thread) {
  const struct job *job = context;
  (void)thread;
  for (size_t i = first; i < end; i++)
    round_block(job, &job->blocks[i]);
}

/* Reads a block's weights, divided by the per-channel scales. They are also divided by TILE,
 * because the Hadamard rotations of the weights and of the inputs are not normalised, and together
 * multiply a product by TILE. */
static void read_block(const struct job *job, struct block *block, const struct piece *matrix,
                       const struct tensor *tensor, size_t first, float *row) {
  memset(block->weights, 0, job->kernel->stride * sizeof *block->weights);
  for (size_t r = 0; r < block->count; r++) {
    read_centred(matrix, tensor, first + r, row);
    for (size_t i = 0; i < tensor->columns; i++)
      block->weights[i / TILE].at[i % TILE][r] = row[i] / (job->hessian->scales[i] * TILE);
  }
}

void round_with_gptq(const struct piece *matrix, size_t bits, const struct hessian *hessian,
                     struct ng_pool *pool, uint8_t *rounded, float *errors) {
  size_t most = BLOCKS_PER_THREAD * ng_pool_threads(pool), groups = matrix->kernel->stride;
  struct tile *tiles = allocate_temporary(most * groups, sizeof *tiles);
  float *row = allocate_temporary(matrix->kernel->columns, sizeof *row);
  struct job job = {matrix->kernel, bits, hessian,
                    .blocks = allocate_temporary(most, sizeof(struct block))};
  job.rounded = rounded;
  job.errors = errors;
  size_t count = 0, done = 0;
  for (const struct part *part = matrix->parts; part < matrix->parts + matrix->part_count; part++) {
    for (size_t first = 0; first < part->tensor->rows; first += TILE) {
      struct block *block = &job.blocks[count];
      *block = (struct block){smaller(TILE, part->tensor->rows - first), done,
                              part->first_row + first, tiles + count * groups};
      read_block(&job, block, matrix, part->tensor, first, row);
      done += block->count;
      if (++count == most) {
        ng_pool_run(pool, round_blocks, &job, count, 1);
        count = 0;
      }
    }
    release_pages(part->tensor->file);
  }
  ng_pool_run(pool, round_blocks, &job, count, 1);
  free(job.blocks);
  free(row);
  free(tiles);
}
