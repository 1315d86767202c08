/* Training's random numbers. Each follows from a key and not from any state, so a resumed run draws
 * what an uninterrupted one would have drawn. */
#ifndef TRAIN_RANDOM_H
#define TRAIN_RANDOM_H

#include "../../runtime/support/hash.h"

/* Returns the random number that has this index among those of a key. It can be a key in turn. */
static inline uint64_t random_at(uint64_t key, uint64_t index) {
  return ng_mix(ng_mix(ng_mix(key, 0), index), 0);
}

/* Returns where a random permutation of `count` items puts one of them, without storing the
 * permutation. A Feistel network permutes the next power of four, and is applied again to any
 * result that is out of range. */
static inline size_t permute(uint64_t key, size_t index, size_t count) {
  unsigned bits = 1;
  while ((uint64_t)1 << 2 * bits < count)
    bits++;
  uint64_t mask = ((uint64_t)1 << bits) - 1, at = index;
  do
    for (uint64_t round = 0; round < 6; round++)
      at = (at & mask) << bits | ((at >> bits ^ random_at(key + round, at & mask)) & mask);
  while (at >= count);
  return (size_t)at;
}

#endif
