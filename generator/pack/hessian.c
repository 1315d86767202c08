/* The Hessian of GPTQ (Frantar and others, 2022), in the formulation of LDLQ (Chee and others,
 * 2023).
 *
 * If rounding adds the error e to a row of weights, the squared error of that row's output over the
 * calibration tokens is e H e^T, where H = X^T X and X has a row of inputs for each token. The
 * Cholesky factorisation H = R^T R turns that loss into a sum of squares, of which the j-th
 * involves only the errors of column j and of the columns after it. So if columns are rounded from
 * the last to the first, each can be shifted beforehand to cancel the rest of its square.
 *
 * estimate_hessian accumulates H, chooses per-channel scales from it, converts H to the newly
 * scaled columns, damps it, factorises it, and turns R into the coefficients of those shifts. */
#include "gptq.h"

#include <math.h>
#include <stdlib.h>

/* Tokens are added to H in panels of this many tiles, so that H is traversed once for a panel. */
enum { PANEL_TILES = 8 };

struct job {
  const struct inputs *inputs;
  struct triangle products; /* H, and later its factor R */
  const float *weights;     /* the factor on each token's inputs */
  size_t first_token;       /* the first token of the current panel */
  struct tile *panel;       /* [group][PANEL_TILES], each [token][column] */
  struct tile *changes;     /* for each group, the change of basis from the old scales to the new */
};

static int compare_floats(const void *a, const void *b) {
  return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

/* Returns a factor for each token's inputs. A few tokens, such as the first of a text, have inputs
 * thousands of times larger than usual, and would dominate H. So inputs that are longer than the
 * median are scaled down to it. */
static float *weigh_tokens(const struct inputs *inputs) {
  float *weights = allocate_temporary(inputs->tokens, sizeof *weights);
  float *sorted = allocate_temporary(inputs->tokens, sizeof *sorted);
  const struct ng_rounded *group = inputs->groups;
  for (size_t t = 0; t < inputs->tokens; t++) {
    double squares = 1e-30;
    for (size_t g = 0; g < inputs->group_count; g++, group++) {
      int32_t sum = 0;
      for (size_t i = 0; i < TILE; i++)
        sum += group->values[i] * group->values[i];
      squares += (double)sum * group->scale * group->scale;
    }
    sorted[t] = weights[t] = (float)sqrt(squares);
  }
  qsort(sorted, inputs->tokens, sizeof *sorted, compare_floats);
  float median = sorted[inputs->tokens / 2];
  for (size_t t = 0; t < inputs->tokens; t++)
    weights[t] = 1 / fmaxf(median, weights[t]);
  free(sorted);
  return weights;
}

static void fill_panel(const void *context, size_t first, size_t end, size_t thread) {
  const struct job *job = context;
  const struct inputs *inputs = job->inputs;
  (void)thread;
  for (size_t t = first; t < end; t++)
    for (size_t g = 0, token = job->first_token + t; g < inputs->group_count; g++) {
      struct ng_rounded group = {0};
      if (token < inputs->tokens) {
        group = inputs->groups[token * inputs->group_count + g];
        group.scale *= job->weights[token];
      }
      float *row = job->panel[g * PANEL_TILES + t / TILE].at[t % TILE];
      for (size_t i = 0; i < TILE; i++)
        row[i] = (float)group.values[i] * group.scale;
    }
}

/* Only the upper triangle is stored, so its columns of tiles differ in length. Alternating long and
 * short columns gives the threads similar amounts of work. */
static size_t column_for(struct triangle matrix, size_t turn) {
  return turn % 2 ? turn / 2 : matrix.side - 1 - turn / 2;
}

static void add_panel(const void *context, size_t first, size_t end, size_t thread) {
  const struct job *job = context;
  (void)thread;
  for (size_t turn = first; turn < end; turn++)
    for (size_t column = column_for(job->products, turn), row = 0; row <= column; row++)
      for (size_t k = 0; k < PANEL_TILES; k++)
        add_product(tile_at(job->products, row, column), &job->panel[row * PANEL_TILES + k],
                    &job->panel[column * PANEL_TILES + k], 1);
}

/* tile = transposed(left) * tile * right */
static void change_basis(struct tile *tile, const struct tile *left, const struct tile *right) {
  struct tile half;
  set_product(&half, tile, left);
  set_product(tile, &half, right);
}

/* Chooses the per-channel scales. The weights of a channel with large inputs are scaled up, so that
 * they are rounded more finely at the expense of the others in their group. GPTQ's compensation has
 * much the same effect, so the fourth root of the inputs' relative magnitude is enough. The
 * magnitudes are on the diagonal of H once the Hadamard rotation is undone. */
static float *choose_scales(const struct job *job, size_t columns) {
  float *scales = allocate_temporary(job->products.side * TILE, sizeof *scales);
  double mean = 1e-30;
  for (size_t g = 0; g < job->products.side; g++) {
    struct tile plain = *tile_at(job->products, g, g);
    change_basis(&plain, hadamard_tile(), hadamard_tile());
    for (size_t i = 0; i < TILE && g * TILE + i < columns; i++)
      mean += (scales[g * TILE + i] = fmaxf(plain.at[i][i], 0)) / (double)columns;
  }
  for (size_t i = 0; i < columns; i++)
    scales[i] = job->inputs->scales[i] / (float)sqrt(sqrt(sqrt(scales[i] / mean + 0.01)));
  return scales;
}

/* Returns a matrix for each group that undoes the Hadamard rotation, replaces the old scales with
 * the new ones, and rotates again. */
static struct tile *find_changes(const struct inputs *inputs, const float *scales, size_t columns) {
  struct tile *changes = allocate_temporary(inputs->group_count, sizeof *changes);
  for (size_t i = 0; i < columns; i++)
    changes[i / TILE].at[i % TILE][i % TILE] = scales[i] / inputs->scales[i] / TILE;
  for (size_t g = 0; g < inputs->group_count; g++)
    change_basis(&changes[g], hadamard_tile(), hadamard_tile());
  return changes;
}

static void change_columns(const void *context, size_t first, size_t end, size_t thread) {
  const struct job *job = context;
  (void)thread;
  for (size_t turn = first; turn < end; turn++)
    for (size_t column = column_for(job->products, turn), row = 0; row <= column; row++)
      change_basis(tile_at(job->products, row, column), &job->changes[row], &job->changes[column]);
}

/* Adds a share of the mean diagonal to the diagonal of H. Other text will have inputs in directions
 * that the calibration text lacks, so the share grows as the tokens get fewer. */
static void damp(struct triangle products, size_t tokens) {
  size_t columns = products.side * TILE;
  double mean = 1e-20;
  for (size_t i = 0; i < columns; i++)
    mean += tile_at(products, i / TILE, i / TILE)->at[i % TILE][i % TILE] / (double)columns;
  double share = 0.01 + 0.5 * (double)columns / (double)tokens;
  for (size_t i = 0; i < columns; i++)
    tile_at(products, i / TILE, i / TILE)->at[i % TILE][i % TILE] += (float)(share * mean);
}

/* Turns the Cholesky factor R into `compensation`, by dividing each row by its diagonal element and
 * transposing each tile. Returns the squared diagonal, which is `costs`. */
static float *to_compensation(struct triangle factor) {
  float *costs = allocate_temporary(factor.side * TILE, sizeof *costs);
  for (size_t row = 0; row < factor.side; row++) {
    struct tile diagonal = *tile_at(factor, row, row);
    for (size_t column = row; column < factor.side; column++) {
      struct tile *tile = tile_at(factor, row, column), before = *tile;
      for (size_t j = 0; j < TILE; j++)
        for (size_t i = 0; i < TILE; i++)
          tile->at[i][j] = before.at[j][i] / diagonal.at[j][j];
    }
    for (size_t j = 0; j < TILE; j++)
      costs[row * TILE + j] = diagonal.at[j][j] * diagonal.at[j][j];
  }
  return costs;
}

/* Converts the held-out inputs to the new scales, and stores them in `hessian`. */
static void change_held_out(const struct job *job, struct hessian *hessian) {
  const struct inputs *inputs = job->inputs;
  size_t groups = inputs->group_count;
  hessian->held_out_tiles = round_up(inputs->held_out_tokens, TILE) / TILE;
  hessian->held_out =
      allocate_temporary(hessian->held_out_tiles * groups, sizeof *hessian->held_out);
  for (size_t index = 0; index < hessian->held_out_tiles * groups; index++) {
    struct tile before = {0};
    for (size_t first = index / groups * TILE, t = first;
         t < smaller(first + TILE, inputs->held_out_tokens); t++) {
      const struct ng_rounded *group =
          &inputs->groups[(inputs->tokens + t) * groups + index % groups];
      for (size_t i = 0; i < TILE; i++)
        before.at[i][t - first] = (float)group->values[i] * group->scale;
    }
    set_product(&hessian->held_out[index], &job->changes[index % groups], &before);
  }
}

struct hessian estimate_hessian(const struct inputs *inputs, size_t columns, struct ng_pool *pool) {
  size_t groups = inputs->group_count, panel_tokens = (size_t)PANEL_TILES * TILE;
  float *weights = weigh_tokens(inputs);
  struct job job = {inputs, new_triangle(groups), weights,
                    .panel = allocate_temporary(groups * PANEL_TILES, sizeof(struct tile))};
  for (; job.first_token < inputs->tokens; job.first_token += panel_tokens) {
    ng_pool_run(pool, fill_panel, &job, panel_tokens, TILE);
    ng_pool_run(pool, add_panel, &job, groups, 1);
  }
  struct hessian hessian = {choose_scales(&job, columns), .compensation = job.products};
  job.changes = find_changes(inputs, hessian.scales, columns);
  ng_pool_run(pool, change_columns, &job, groups, 1);
  damp(job.products, inputs->tokens);
  factorise(job.products, pool);
  hessian.costs = to_compensation(job.products);
  change_held_out(&job, &hessian);
  free(job.changes);
  free(job.panel);
  free(weights);
  return hessian;
}
