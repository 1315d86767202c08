/* Memory that is freed all at once, for compiling a schema. It also counts the work done, and keeps
 * the first error; after one, nothing more is allocated. */
#ifndef NG_ARENA_H
#define NG_ARENA_H

#include "../json/json.h"

/* Starts as all zero. */
struct ng_arena {
  struct ng_arena_block *blocks;
  size_t left, work;
  size_t reserve; /* steps of the limit that are kept for what follows an attempt */
  size_t offset;  /* in the JSON text: of the error, or until there is one, of the work in hand */
  char error[200];
  bool unsupported; /* the error is a limit of ours, and no mistake in the schema */
};

/* Zeroed, or NULL. */
void *ng_arena_alloc(struct ng_arena *arena, size_t count, size_t size);

/* A copy of the buffer's bytes with a NUL after them, or NULL. Frees the buffer. */
void *ng_arena_keep(struct ng_arena *arena, struct ng_buffer *buffer);

/* False once there is an error, which passing the limit on work is. */
bool ng_arena_spend(struct ng_arena *arena, size_t steps);

/* Records an error, and returns NULL. `where` may be NULL. */
void *ng_schema_error(struct ng_arena *arena, const struct ng_json *where, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The same, for a valid schema that asks for something unsupported or passes a limit. */
void *ng_schema_unsupported(struct ng_arena *arena, const struct ng_json *where, const char *format,
                            ...) __attribute__((format(printf, 3, 4)));

/* These enclose work that there is an alternative to. It may use half of the steps that are left,
 * so that the alternative has some too. The second takes what the first returned. If the work was
 * given up, it forgets that error and returns true. */
size_t ng_begin_attempt(struct ng_arena *arena);
bool ng_end_attempt(struct ng_arena *arena, size_t reserve);

/* Parses JSON; a failure becomes the arena's error. The caller frees the document. */
struct ng_json_document ng_read_schema_text(struct ng_arena *arena, const char *text, size_t size);

void ng_arena_free(struct ng_arena *arena);

#endif
