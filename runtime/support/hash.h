/* A fast 64-bit hash, for telling contents apart. It is not cryptographic: collisions can be
 * made on purpose. */
#ifndef NG_HASH_H
#define NG_HASH_H

#include "libc.h"

/* Returns the hash extended by one 64-bit word. */
static inline uint64_t ng_mix(uint64_t hash, uint64_t word) {
  hash = (hash + word + 0x9E3779B97F4A7C15U) * 0xBF58476D1CE4E5B9U;
  return hash ^ hash >> 29;
}

/* Returns the hash extended by these bytes and their number. Pass the result on to hash more. */
static inline uint64_t ng_hash(uint64_t hash, const void *bytes, size_t size) {
  for (size_t at = 0; at < size; at += 8) {
    uint64_t word = 0;
    if (size - at >= 8) /* a constant size makes this one load */
      __builtin_memcpy(&word, (const char *)bytes + at, 8);
    else
      memcpy(&word, (const char *)bytes + at, size - at);
    hash = ng_mix(hash, word);
  }
  return ng_mix(hash, size);
}

#endif
