/* What was computed when the model was built: baked.bin. Each part is its size in eight bytes, and
 * then its bytes, padded to a multiple of eight with at least one NUL. */
#ifndef NG_BAKED_H
#define NG_BAKED_H

#include "../support/buffer.h"

enum ng_baked_part {
  NG_BAKED_SYSTEM, /* the generator writes these two, and bake.c the rest */
  NG_BAKED_TOOLS,
  NG_BAKED_HASH,        /* for the self-test */
  NG_BAKED_EMBEDDINGS,  /* of the tools */
  NG_BAKED_IDS,         /* of the prefix */
  NG_BAKED_STATE,       /* after it */
  NG_BAKED_DRAFT_STATE, /* the same for the draft model; empty without one */
  NG_BAKED_PARTS
};

extern const uint64_t ng_baked_words[];

static inline const void *ng_baked(enum ng_baked_part part, size_t *size) {
  const uint64_t *at = ng_baked_words;
  for (unsigned i = 0; i < (unsigned)part; i++)
    at += 2 + *at / 8;
  *size = (size_t)*at;
  return at + 1;
}

static inline void ng_add_baked(struct ng_buffer *file, const void *bytes, uint64_t size) {
  ng_buffer_append(file, &size, sizeof size);
  ng_buffer_append(file, bytes, (size_t)size);
  ng_buffer_append(file, &(uint64_t){0}, 8 - size % 8);
}

#endif
