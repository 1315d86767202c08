/* How the kernels of one instruction set cut up their work. */
#ifndef TILING_H
#define TILING_H

#include "plan.h"

/* A function that multiplies so many vectors of a tile's rows by so many tokens, in registers. */
struct strip {
  size_t tokens, vectors;
  size_t chains; /* the sums that each row's dot product is split into */
  size_t lines;  /* to prefetch from each plane, for a group or a column */
  bool paired;   /* one instruction takes two tokens */
};

struct matrix_tiling {
  enum encoding encoding; /* of the operands that matrix/turns.c.in takes, if it is used */
  size_t least_turns;     /* the fewest tokens for which it is */
  size_t least_tiles;     /* of one token's work, that repay the trip to another core */
  struct strip strips[4]; /* from the most tokens down to one */
  size_t strip_count;
};

struct attention_tiling {
  size_t keys;
  size_t queries;     /* tokens that go over the cache together */
  size_t value_slice; /* dimensions of V whose sums fit the registers at once */
};

size_t tile_tokens(const struct plan *plan, const struct isa *isa);
struct strip plan_strip(const struct plan *plan, const struct isa *isa, const struct kernel *kernel,
                        size_t tokens, size_t vectors);
struct matrix_tiling tile_matrix(const struct plan *plan, const struct isa *isa,
                                 const struct kernel *kernel);
struct attention_tiling tile_attention(const struct plan *plan, const struct isa *isa,
                                       size_t layer);

/* For Needle's MLP, where `tokens` are the rows of a Kronecker stage. */
struct strip tile_transform(const struct model *model, const struct isa *isa);

#endif
