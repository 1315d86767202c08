/* An arena allocator for compiling schemas, which also meters work and holds the first error.
 *
 * Everything that is allocated from an arena is freed at once by ng_arena_free. Schemas may come
 * from untrusted sources, so each loop whose length depends on the schema charges "steps" to the
 * arena, and passing a fixed limit is an error. After the first error every allocation returns NULL
 * and every charge returns false. Code can therefore run on after a failure, and check for an error
 * once at the end. */
#ifndef NG_ARENA_H
#define NG_ARENA_H

#include "../json/json.h"

/* Zero-initialise an arena before use. */
struct ng_arena {
  struct ng_arena_block *blocks;
  size_t left, work; /* the free 8-byte words in the newest block, and the steps spent */
  size_t reserve;    /* steps that the current attempt may not spend; see ng_begin_attempt */
  /* Where the error is in the JSON text. Until there is an error, this is where the schema that is
   * being compiled starts, for errors that name no better location. */
  size_t offset;
  char error[200];  /* empty until there is an error */
  bool unsupported; /* the schema is valid, but uses an unsupported feature or passes a limit */
};

/* Returns zeroed memory for `count` items of `size` bytes, or NULL if the arena has an error. */
void *ng_arena_alloc(struct ng_arena *arena, size_t count, size_t size);

/* Copies a buffer's bytes into the arena with a NUL after them, and frees the buffer's memory.
 * Returns the copy, or NULL on an error. */
void *ng_arena_keep(struct ng_arena *arena, struct ng_buffer *buffer);

/* Charges steps of work. Returns false if the arena has an error, which includes passing the limit
 * on work. */
bool ng_arena_spend(struct ng_arena *arena, size_t steps);

/* Records that the schema is invalid, unless an error is recorded already. `where` is the JSON
 * value at fault, and may be NULL. Returns NULL, for the convenience of callers. */
void *ng_schema_error(struct ng_arena *arena, const struct ng_json *where, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Like ng_schema_error, but for a valid schema that uses an unsupported feature or passes a limit.
 * Only this kind of error can be recovered from, by ng_end_attempt. */
void *ng_schema_unsupported(struct ng_arena *arena, const struct ng_json *where, const char *format,
                            ...) __attribute__((format(printf, 3, 4)));

/* Begins work for which the caller has a fallback. The work may spend only half of the remaining
 * steps, so that the fallback has some too. Pass the result to ng_end_attempt. */
size_t ng_begin_attempt(struct ng_arena *arena);

/* Ends an attempt. If the attempt failed with ng_schema_unsupported, clears that error and returns
 * true, which means that the caller should use its fallback. */
bool ng_end_attempt(struct ng_arena *arena, size_t reserve);

/* Parses JSON text of up to 4 MiB. A failure becomes the arena's error, and the document's root is
 * then NULL. The caller frees the document. */
struct ng_json_document ng_read_schema_text(struct ng_arena *arena, const char *text, size_t size);

/* Frees all of the arena's memory and resets it, including its error. */
void ng_arena_free(struct ng_arena *arena);

#endif
