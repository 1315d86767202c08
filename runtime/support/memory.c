/* A microcontroller's library has no heap: it allocates from this array, which the linker counts.
 */
#include "libc.h"

struct header {
  _Alignas(16) size_t size; /* in headers, itself too; 0 where the array's untouched rest starts */
  bool used;
};

enum { UNITS = NG_MEMORY_BYTES / sizeof(struct header) };

static struct header memory[UNITS];

/* Joins the free blocks after this one to it, and if that is enough, splits off what is too much.
 */
static bool fit(struct header *block, size_t size) {
  size_t units = size / sizeof *block + 2, had = block->size;
  const struct header *end = memory + UNITS;
  for (const struct header *next = block + had; next < end && !next->used;
       next = block + block->size)
    block->size += next->size ? next->size : (size_t)(end - next);
  if (block->size < units) {
    block->size = block->used ? had : block->size;
    return false;
  }
  if (block->size > units)
    block[units] = (struct header){block->size - units, false};
  *block = (struct header){units, true};
  return true;
}

void *malloc(size_t size) {
  for (struct header *block = memory; block < memory + UNITS; block += block->size)
    if (!block->used && fit(block, size))
      return block + 1;
  return NULL;
}

void *calloc(size_t count, size_t size) {
  void *block = !size || count <= SIZE_MAX / size ? malloc(count * size) : NULL;
  return block ? memset(block, 0, count * size) : NULL;
}

void *realloc(void *block, size_t size) {
  struct header *header = block ? (struct header *)block - 1 : NULL;
  if (header && fit(header, size))
    return block;
  void *moved = malloc(size);
  if (moved && header) {
    memcpy(moved, block, (header->size - 1) * sizeof *header);
    free(block);
  }
  return moved;
}

void free(void *block) {
  if (block)
    ((struct header *)block)[-1].used = false;
}
