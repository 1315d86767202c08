/* malloc and its relatives for a microcontroller. They allocate first-fit from one static array
 * of NG_MEMORY_BYTES, so the linker reports a program that does not fit in RAM. Each block
 * starts with a header, and free blocks are joined only when an allocation looks at them. */
#include "libc.h"

struct header {
  /* The block's size in units of one header, including this one. It is 0 at the start of the
   * part of the array that has never been used. */
  _Alignas(16) size_t size;
  bool used;
};

enum { UNITS = NG_MEMORY_BYTES / sizeof(struct header) };

static struct header memory[UNITS];

/* Tries to make `block` hold `size` bytes, by joining the free blocks that follow it. On success
 * it marks the block as used, and splits off the excess. */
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
