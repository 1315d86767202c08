/* A list of tools: each as the prompt shows it, and the grammar of its arguments. */
#ifndef NG_TOOLS_H
#define NG_TOOLS_H

#include "../grammar/grammar.h"

struct ng_tool {
  const char *name;  /* the caller's */
  const char *shown; /* the name that the model reads and writes */
  const char *text;  /* compact JSON */
  const char *call;  /* how a call starts: "name":"...","arguments" */
  const struct ng_rule *arguments;
};

/* Starts as all zero, and is freed with its arena. */
struct ng_toolset {
  struct ng_arena arena;
  struct ng_tool *tools; /* NULL until it has been read */
  size_t count;
};

/* These return false after an error, which is in the arena. The first reads a list of tools; the
 * second makes one tool whose arguments are what a schema describes. */
bool ng_read_tools(struct ng_toolset *set, const char *text, size_t size, bool snake_case);
bool ng_read_extraction(struct ng_toolset *set, const char *text, size_t size);

#endif
