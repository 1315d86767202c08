/* Tiling: how the kernels of one instruction set cut their work into unrolled loop bodies. It
 * changes the speed, and never a result. emit/variables.c hands these decisions to the
 * templates. */
#ifndef TILING_H
#define TILING_H

#include "plan.h"

/* A strip is one generated function that multiplies `vectors` vectors of a tile's rows by `tokens`
 * tokens, with all of the sums in registers. */
struct strip {
  size_t tokens, vectors;
  size_t chains; /* the sums that each row's dot product is split into */
  size_t lines;  /* cache lines to prefetch from each plane in one iteration of its loop */
};

/* How one matrix kernel takes a tile through a batch of tokens. */
struct matrix_tiling {
  /* Which algorithm of templates/matrix/turns.c.in takes large batches; ENCODING_PLAIN for none. */
  enum encoding encoding;
  /* The groups of columns in a panel, if templates/matrix/panels.c.in takes them; or 0. */
  size_t panel_groups;
  size_t
      least_unpacked; /* the fewest tokens that go to either algorithm, if there are strips too */
  /* The fewest tiles of a single token that are worth sending to another core. */
  size_t least_tiles;
  struct strip strips[4]; /* from the most tokens down to one */
  size_t strip_count;
};

struct attention_tiling {
  /* The keys whose scores are summed at once; a multiple of the vector width. */
  size_t keys;
  size_t queries;     /* the tokens that take turns over each block of the KV cache */
  size_t value_slice; /* dimensions of V whose sums fit the registers at once */
};

/* Returns the most tokens that a strip takes: the spec's `tiles.tokens`, or the instruction set's
 * default. */
size_t tile_tokens(const struct plan *plan, const struct isa *isa);

/* Completes the description of a strip of the given size. */
struct strip plan_strip(const struct plan *plan, const struct isa *isa, const struct kernel *kernel,
                        size_t tokens, size_t vectors);
struct matrix_tiling tile_matrix(const struct plan *plan, const struct isa *isa,
                                 const struct kernel *kernel);
struct attention_tiling tile_attention(const struct plan *plan, const struct isa *isa,
                                       size_t layer);

/* Returns how many vectors of the columns of DeltaNet's state a loop takes at once, if it has
 * `sums` sums for each. It is a power of two that divides a head. */
size_t tile_delta(const struct model *model, const struct isa *isa, size_t sums);

/* Tiles Needle's structured MLP, which transforms a vector of `model->transform` values. Needle 2
 * applies a Hadamard transform, and has a `model->factor` of 0. Needle 3 views the vector as a
 * matrix of `factor` rows, and multiplies that on each side by a small matrix, which together is a
 * Kronecker product. Only `vectors` and `tokens` are set: a loop body takes that many vectors of
 * columns, and `tokens` rows of that matrix. */
struct strip tile_transform(const struct model *model, const struct isa *isa);

#endif
