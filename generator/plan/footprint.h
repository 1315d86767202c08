/* The memory that a session takes: its state, and the buffers of a step. */
#ifndef FOOTPRINT_H
#define FOOTPRINT_H

#include "plan.h"

size_t rope_offset(const struct model *model, size_t rope);
size_t reach_of(const struct model *model, size_t layer);
size_t position_bytes(const struct plan *plan, const struct attention *heads);

/* A layer's cache: the blocks of its ring, or 0 without one, and its blocks in all. */
size_t ring_blocks(const struct plan *plan, size_t layer);
size_t cache_blocks(const struct plan *plan, size_t layer);
size_t recent_rows(const struct plan *plan); /* in the ring of a convolution layer */

/* How many of a token's projections are convolved. */
size_t convolved_columns(const struct plan *plan);

/* These fill in the plan, in this order, once its weights are laid out. */
void measure_state(struct plan *plan);
void choose_buffers(struct plan *plan);
void measure_memory(struct plan *plan, size_t threads);

#endif
