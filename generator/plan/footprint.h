/* The memory that a session needs: the sequence's state, and the buffers of a batch. */
#ifndef FOOTPRINT_H
#define FOOTPRINT_H

#include "plan.h"

/* Returns where a set of RoPE's cosines and sines starts in a token's row of them, in floats. For
 * `rope_count` it returns the length of the row. */
size_t rope_offset(const struct model *model, size_t rope);

/* Returns how many recent positions a layer attends to, which is the shorter of its sliding window
 * and Needle's `kv_window`; 0 for all positions. */
size_t reach_of(const struct model *model, size_t layer);

/* Returns the bytes of KV cache for one position of one KV head. */
size_t position_bytes(const struct plan *plan, const struct attention *heads);

/* Returns the blocks in a layer's ring buffer, or 0 if its KV cache keeps every position. */
size_t ring_blocks(const struct plan *plan, size_t layer);

/* Returns all the blocks of one KV head of a layer: its ring buffer and attention sink, or the
 * whole context. */
size_t cache_blocks(const struct plan *plan, size_t layer);

/* Returns the rows in a convolution layer's ring buffer. */
size_t recent_rows(const struct plan *plan);

/* Returns how many of a token's projected values Needle 3's q, k and v convolution covers, with
 * padding; otherwise 0. */
size_t convolved_columns(const struct plan *plan);

/* These fill in the plan, in this order, once its weights are laid out. */
void measure_state(struct plan *plan);
void choose_buffers(struct plan *plan);
void measure_memory(struct plan *plan, size_t threads);

#endif
