/* The arena of arena.h: a list of zeroed blocks, each of which is handed out from its end towards
 * its start, with a counter of work and one error message. */
#include "arena.h"

/* Each allocated byte is charged as a step, so MAX_WORK bounds the memory as well as the time. */
enum { BLOCK_BYTES = 2048, MAX_WORK = 200000000, MAX_TEXT_BYTES = 4 << 20 };

struct ng_arena_block {
  struct ng_arena_block *next;
  uint64_t words[];
};

__attribute__((format(printf, 4, 0))) static void record(struct ng_arena *arena,
                                                         const struct ng_json *where,
                                                         bool unsupported, const char *format,
                                                         va_list arguments) {
  if (*arena->error)
    return;
  vsnprintf(arena->error, sizeof arena->error, format, arguments);
  arena->offset = where ? where->offset : arena->offset;
  arena->unsupported = unsupported;
}

void *ng_schema_error(struct ng_arena *arena, const struct ng_json *where, const char *format,
                      ...) {
  va_list arguments;
  va_start(arguments, format);
  record(arena, where, false, format, arguments);
  va_end(arguments);
  return NULL;
}

void *ng_schema_unsupported(struct ng_arena *arena, const struct ng_json *where, const char *format,
                            ...) {
  va_list arguments;
  va_start(arguments, format);
  record(arena, where, true, format, arguments);
  va_end(arguments);
  return NULL;
}

static size_t steps_left(const struct ng_arena *arena) {
  return MAX_WORK - arena->reserve - arena->work;
}

/* What ng_begin_attempt returns if the arena has an error already, which must not be cleared. */
#define FAILED_BEFORE SIZE_MAX

size_t ng_begin_attempt(struct ng_arena *arena) {
  size_t reserve = arena->reserve;
  if (*arena->error)
    return FAILED_BEFORE;
  arena->reserve += steps_left(arena) / 2;
  return reserve;
}

bool ng_end_attempt(struct ng_arena *arena, size_t reserve) {
  if (reserve == FAILED_BEFORE)
    return false;
  arena->reserve = reserve;
  if (!*arena->error || !arena->unsupported)
    return false;
  *arena->error = 0;
  return true;
}

bool ng_arena_spend(struct ng_arena *arena, size_t steps) {
  if (steps > steps_left(arena))
    ng_schema_unsupported(arena, NULL, "the schema is too complex: it passes the limit of %d steps",
                          MAX_WORK);
  else
    arena->work += steps;
  return !*arena->error;
}

void *ng_arena_alloc(struct ng_arena *arena, size_t count, size_t size) {
  size_t words = count < MAX_WORK / size ? count * size / 8 + 1 : MAX_WORK;
  if (!ng_arena_spend(arena, 8 * words))
    return NULL;
  if (words > arena->left) {
    size_t capacity = words > BLOCK_BYTES / 8 ? words : BLOCK_BYTES / 8;
    struct ng_arena_block *block = calloc(1, sizeof *block + 8 * capacity);
    if (!block)
      return ng_schema_error(arena, NULL, "out of memory");
    block->next = arena->blocks;
    arena->blocks = block;
    arena->left = capacity;
  }
  return &arena->blocks->words[arena->left -= words];
}

void *ng_arena_keep(struct ng_arena *arena, struct ng_buffer *buffer) {
  void *copy = buffer->failed ? ng_schema_error(arena, NULL, "out of memory")
                              : ng_arena_alloc(arena, buffer->size, 1);
  if (copy && buffer->size)
    memcpy(copy, buffer->data, buffer->size);
  free(buffer->data);
  buffer->data = NULL;
  return copy;
}

struct ng_json_document ng_read_schema_text(struct ng_arena *arena, const char *text, size_t size) {
  if (size > MAX_TEXT_BYTES)
    return (struct ng_json_document){
        .root = ng_schema_error(arena, NULL, "longer than the limit of 4 MiB")};
  struct ng_json_document document = ng_json_parse(text, size);
  if (!document.root)
    ng_schema_error(arena, &(struct ng_json){.offset = document.error_offset}, "not valid JSON: %s",
                    document.error);
  return document;
}

void ng_arena_free(struct ng_arena *arena) {
  for (struct ng_arena_block *next; arena->blocks; arena->blocks = next) {
    next = arena->blocks->next;
    free(arena->blocks);
  }
  *arena = (struct ng_arena){0};
}
