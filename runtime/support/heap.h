/* A binary min-heap of 64-bit keys. Callers pack a priority in the high half and an index in the
 * low half, so that ties go to the lower index. */
#ifndef NG_HEAP_H
#define NG_HEAP_H

#include <stddef.h>
#include <stdint.h>

struct ng_heap {
  uint64_t *keys; /* the caller allocates this, with room for all that it pushes */
  size_t count;
};

static inline void ng_heap_push(struct ng_heap *heap, uint64_t key) {
  size_t at = heap->count++;
  for (; at && heap->keys[(at - 1) / 2] > key; at = (at - 1) / 2)
    heap->keys[at] = heap->keys[(at - 1) / 2];
  heap->keys[at] = key;
}

/* Removes and returns the least key. The heap must not be empty. */
static inline uint64_t ng_heap_pop(struct ng_heap *heap) {
  uint64_t least = heap->keys[0], key = heap->keys[--heap->count];
  size_t at = 0;
  for (size_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
    child += child + 1 < heap->count && heap->keys[child + 1] < heap->keys[child];
    if (heap->keys[child] >= key)
      break;
    heap->keys[at] = heap->keys[child];
  }
  heap->keys[at] = key;
  return least;
}

#endif
