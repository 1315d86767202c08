/* The codebooks of GGUF's IQ1, IQ2 and IQ3 types, which llama.cpp calls grids. A block stores the
 * index of a point of its grid for every 8 weights, or in IQ3 for every 4. */
#ifndef TENSOR_GRIDS_H
#define TENSOR_GRIDS_H

#include <stdint.h>

/* IQ1_M has the grid of IQ1_S. */
enum grid { GRID_IQ1_S, GRID_IQ2_XXS, GRID_IQ2_XS, GRID_IQ2_S, GRID_IQ3_XXS, GRID_IQ3_S, GRIDS };

/* Returns the coordinates of the grid's points, one point after another. */
const int8_t *grid_points(enum grid grid);

#endif
