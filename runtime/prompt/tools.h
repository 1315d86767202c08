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

struct ng_call_style {
  bool snake_case;           /* of the names that the model reads */
  const char *arguments_key; /* NULL for "arguments", with no spaces */
};

/* Starts as all zero, and is freed with its arena. */
struct ng_toolset {
  struct ng_arena arena;
  struct ng_tool *tools; /* NULL until it has been read */
  size_t count;
  const char *source; /* the text that it was read from */
};

/* These return false after an error, which is in the arena. The first reads a list of tools; the
 * second makes one tool whose arguments are what a schema describes. */
bool ng_read_tools(struct ng_toolset *set, const char *text, size_t size,
                   struct ng_call_style style);
bool ng_read_extraction(struct ng_toolset *set, const char *text, size_t size);

#endif
